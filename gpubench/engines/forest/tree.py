"""Grows one tree, depth first. Rows are numbered in class order, and stay so in every node."""

from typing import NamedTuple

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.impurity import add_class, impurity, times_log2
from gpubench.engines.forest.model import GAIN_RATIO, Rules
from gpubench.engines.forest.partition import codes_at_cut, partition
from gpubench.engines.forest.splitter import (
    BINS,
    BLOCK,
    WIDTH,
    Node,
    code_range,
    search_bins,
    search_rows,
)
from gpubench.engines.forest.table import Table, fetch
from gpubench.engines.jit import kernel, step
from gpubench.protocol import Array


class Workspace(NamedTuple):
    """One thread's arrays, which serve for tree after tree."""

    rows: Array
    weights: Array
    spare_rows: Array
    spare_weights: Array
    values: Array
    features: Array
    chosen: Array
    stack: Array
    present: Array
    class_ends: Array
    class_weights: Array
    histogram_of: Array
    histograms: Array
    running: Array
    random: Array
    # The tree:
    splits: Array
    """(nodes, 4): the feature, the last code on the left, the first on the right, the child."""
    share_cells: Array
    """Where in the flat table of leaves each of `shares` belongs, for the mixed leaves."""
    shares: Array
    importances: Array


_BATCH_VALUES = 1 << 18
"""The codes of as many features as fit in this many are fetched in one pass over the rows."""


def make_workspace(count: int, features: int, n_classes: int) -> Workspace:
    def floats(size: int) -> Array:
        return simd.aligned_empty((size,), np.float32)

    def integers(size: int) -> Array:
        return simd.aligned_empty((size,), np.int32)

    padded = count + 2 * BLOCK
    space = Workspace(
        rows=np.empty(padded, np.uint32),
        weights=floats(padded),
        spare_rows=np.empty(padded, np.uint32),
        spare_weights=floats(padded),
        values=integers(max(padded, _BATCH_VALUES) + BLOCK),
        features=np.empty(features, np.uint32),
        chosen=np.empty(1, np.uint32),
        stack=np.empty((count + 1, 4), np.int64),
        present=np.empty(n_classes, np.int64),
        class_ends=np.empty(n_classes, np.uintp),
        class_weights=floats(n_classes),
        histogram_of=integers(padded),
        histograms=floats(n_classes * BINS),
        running=floats(n_classes * WIDTH),
        random=np.empty(1, np.uint64),
        splits=np.empty((2 * count, 4), np.int32),
        share_cells=np.empty(count, np.int64),
        shares=floats(count),
        importances=np.empty(features),
    )
    space.histograms[:] = 0
    return space


@step
def _random_below(state: Array, bound: int) -> int:
    """A draw from a 64-bit linear congruential generator, whose high bits are the good ones."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state[0] >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))  # type: ignore[return-value]


@step
def _tally_classes(table: Table, space: Workspace, rows: Array, weights: Array) -> int:
    """Describe the classes present among `rows` in the workspace, and count them."""
    start = n_classes = 0
    while start < len(rows):
        label = table.labels[rows[start]]
        end, beyond = start + 1, len(rows)
        while end < beyond:
            middle = (end + beyond) >> 1
            inside = rows[np.uintp(middle)] < table.class_ends[label]
            end, beyond = (middle + 1 if inside else end), (beyond if inside else middle)
        total = simd.zeros(weights, WIDTH)
        for at in range(start, end, WIDTH):
            own = simd.iota(np.int32, WIDTH) < end - at
            total += simd.where(own, simd.load(weights, at, WIDTH), 0)
            simd.store(space.histogram_of, at, simd.splat(np.int32(n_classes * BINS), WIDTH))
        space.present[n_classes], space.class_ends[n_classes] = label, end
        space.class_weights[n_classes] = simd.total(simd.convert(total, np.float64))
        start, n_classes = end, n_classes + 1
    return n_classes


@step
def _weight_and_impurity(node: Node) -> tuple[float, float]:
    weight = term = simd.splat(np.float32(0), 1)
    for index in range(node.n_classes):
        own = simd.splat(node.class_weights[index], 1)
        weight, term = add_class(node.criterion, weight, term, own)
    return simd.lane(weight, 0), simd.lane(impurity(node.criterion, weight, term), 0)


@step
def _split_information(left: float, weight: float) -> float:
    sides = simd.where(simd.iota(np.int32, 2) == 0, simd.splat(left, 2), weight - left) / weight
    return -weight * simd.total(times_log2(simd.maximum(sides, 0)))  # type: ignore[no-any-return]


@step
def _best_split(
    table: Table, space: Workspace, rules: Rules, node: Node, rows: Array
) -> tuple[int, int, float, int]:
    """The feature (or -1), the threshold and the decrease in impurity.

    Also where the feature's codes start in `space.values`, or -1 if others have replaced them.
    """
    features, count = space.features, node.size
    weight, before = _weight_and_impurity(node)
    # An odd number of cache lines apart, the features of a batch fall in different cache sets.
    stride = ((count + 2 * WIDTH - 1) // WIDTH | 1) * WIDTH
    small = -(-count // WIDTH) * (count + 6 * node.n_classes) < 200 + 80 * node.n_classes
    best_feature, best_threshold, best_gain, best_merit = -1, 0, 0.0, -np.inf
    drawn, varied, best_base = 0, False, -1
    while drawn < len(features) and (drawn < rules.max_features or not varied):
        wanted = rules.max_features - drawn if drawn < rules.max_features else 8
        batch = features[drawn : drawn + max(1, min(wanted, _BATCH_VALUES // stride))]
        for index in range(drawn, drawn + len(batch)):
            other = np.uintp(index + _random_below(space.random, len(features) - index))
            features[index], features[other] = features[other], features[index]
        fetch(table, rows, batch, stride, space.values)
        best_base = -1
        for index in range(len(batch)):
            if drawn >= rules.max_features and varied:
                break
            drawn += 1
            base = index * stride
            low, high = code_range(space.values, base, count, 1)
            if low == high:
                continue
            varied = True
            if rules.min_samples_leaf > 1:
                low, high = code_range(space.values, base, count, rules.min_samples_leaf)
                if low >= high:
                    continue
            if small:
                after, threshold, left = search_rows(node, space.values, base, low, high)
            else:
                after, threshold, left = search_bins(
                    node, space.values, base, low, high, space.histograms, space.running
                )
            merit = gain = np.float64(before) - after
            if rules.criterion == GAIN_RATIO:
                merit = gain / max(_split_information(left, weight), 1e-30)
            if merit > best_merit:
                best_feature, best_threshold, best_base = batch[index], threshold, base
                best_gain, best_merit = max(gain, 0.0), merit
                if after <= 0:  # Nothing beats pure sides.
                    return best_feature, best_threshold, best_gain, best_base
    return best_feature, best_threshold, best_gain, best_base


@kernel
def grow(
    table: Table, space: Workspace, rules: Rules, weights: Array, seed: int
) -> tuple[int, int, int]:
    """Grow a tree into `space`, and give the numbers of its nodes, mixed leaves and shares."""
    count, total = 0, 0.0
    for row in range(len(weights)):
        space.rows[count], space.weights[count] = row, weights[row]
        count += weights[row] > 0
        total += weights[row]
    for feature in range(len(space.features)):
        space.features[feature], space.importances[feature] = feature, 0
    space.random[0] = seed
    all_classes = len(table.class_ends)
    min_side_weight = rules.min_weight_fraction_leaf * total
    min_rows = max(rules.min_samples_split, 2 * rules.min_samples_leaf)

    stack, splits = space.stack, space.splits
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, count, 0
    waiting, n_nodes, n_mixed, n_shares = 1, 1, 0, 0
    while waiting:
        waiting -= 1
        task = stack[waiting]
        index, start, stop, depth = task[0], task[1], task[2], task[3]
        rows, own = space.rows[start:stop], space.weights[start:stop]
        n_classes = _tally_classes(table, space, rows, own)
        node = Node(
            rules.criterion,
            len(rows),
            own,
            n_classes,
            space.class_ends,
            space.class_weights,
            space.histogram_of,
            min_side_weight,
        )
        feature, threshold, gain, base = -1, 0, 0.0, -1
        if n_classes > 1 and depth < rules.max_depth and len(rows) >= min_rows:
            feature, threshold, gain, base = _best_split(table, space, rules, node, rows)

        split = splits[index]
        if feature >= 0 and gain >= rules.min_impurity_decrease * total:
            if base < 0:
                space.chosen[0], base = feature, 0
                fetch(table, rows, space.chosen, len(rows), space.values)
            codes = space.values[base : base + len(rows)]
            split[1], split[2] = codes_at_cut(codes, threshold)
            size = partition(rows, codes, threshold, space.spare_rows)
            partition(own, codes, threshold, space.spare_weights)
            split[0], split[3] = feature, n_nodes
            space.importances[feature] += gain
            for side in range(2):
                task = stack[waiting + 1 - side]
                task[0], task[3] = n_nodes + side, depth + 1
                task[1], task[2] = (start + size, stop) if side else (start, start + size)
            waiting, n_nodes = waiting + 2, n_nodes + 2
            continue
        split[0] = split[1] = split[2] = 0
        split[3] = ~(space.present[0] if n_classes == 1 else all_classes + n_mixed)
        if n_classes > 1:
            for present in range(n_classes):
                cell = (all_classes + n_mixed) * all_classes + space.present[present]
                space.share_cells[n_shares] = cell
                space.shares[n_shares] = space.class_weights[present]
                n_shares += 1
            n_mixed += 1
    return n_nodes, n_mixed, n_shares
