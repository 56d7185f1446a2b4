"""Grows one tree, depth first. Rows are numbered in class order, and stay so in every node."""

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.choice import best_split
from gpubench.engines.forest.impurity import side_impurity, side_of
from gpubench.engines.forest.model import (
    EXACT_COUNT,
    FAINT_ROW,
    FAINT_SHARE,
    FAINT_WEIGHT,
    GINI,
    Rules,
)
from gpubench.engines.forest.partition import codes_at_cut, partition
from gpubench.engines.forest.splitter import BINS, WIDTH, Node
from gpubench.engines.forest.table import CodedRows, fetch_one
from gpubench.engines.forest.workspace import Workspace
from gpubench.engines.jit import kernel, step
from gpubench.protocol import Array


@step
def _tally_classes(table: CodedRows, space: Workspace, rows: Array, weights: Array) -> int:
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
def _lightest(weights: Array) -> float:
    lightest = simd.splat(weights[0], WIDTH)
    for at in range(0, len(weights), WIDTH):
        own = simd.iota(np.int32, WIDTH) < len(weights) - at
        lightest = simd.where(own, simd.minimum(simd.load(weights, at, WIDTH), lightest), lightest)
    return simd.smallest(lightest)  # type: ignore[no-any-return]


@step
def _describe(
    space: Workspace, criterion: int, own: Array, n_classes: int, whole: bool, least_side: float
) -> Node:
    side = side_of(criterion, space.class_weights[:n_classes])
    weight, impurity = side[0], side_impurity(criterion, side)
    exact_sums = criterion == GINI and whole and weight < EXACT_COUNT
    faint = impurity < FAINT_SHARE * weight or weight < FAINT_WEIGHT
    if not whole:
        faint |= _lightest(own) < FAINT_ROW * weight
    return Node(
        criterion,
        len(own),
        own,
        weight,
        impurity,
        faint and not exact_sums,
        n_classes,
        space.class_ends,
        space.class_weights,
        space.strides,
        space.histogram_of,
        least_side,
    )


@step
def _add_mixed_leaf(space: Workspace, node: Node, number: int) -> None:
    start = space.leaf_starts[number]
    for index in range(node.n_classes):
        space.leaf_classes[start + index] = space.present[index]
        space.leaf_shares[start + index] = space.class_weights[index] / node.weight
    space.leaf_starts[number + 1] = start + node.n_classes


@kernel
def grow(
    table: CodedRows, space: Workspace, rules: Rules, weights: Array, seed: int, stop_flag: Array
) -> tuple[int, int]:
    """Grow a tree into `space`, and give the numbers of its nodes and of its mixed leaves.

    Once `stop_flag` is set, no node splits any more.
    """
    count, total, whole = 0, 0.0, True
    for row in range(len(weights)):
        space.rows[count], space.weights[count] = row, weights[row]
        count += weights[row] > 0
        total += weights[row]
        whole &= weights[row] == np.rint(weights[row])
    for feature in range(len(space.features)):
        space.features[feature], space.importances[feature] = feature, 0
    space.random[0] = seed
    all_classes = len(table.class_ends)
    min_side_weight = rules.min_weight_fraction_leaf * total
    min_rows = max(rules.min_samples_split, 2 * rules.min_samples_leaf)

    stack, splits = space.stack, space.splits
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, count, 0
    waiting, n_nodes, n_mixed = 1, 1, 0
    while waiting:
        waiting -= 1
        task = stack[waiting]
        index, start, stop, depth = task[0], task[1], task[2], task[3]
        rows, own = space.rows[start:stop], space.weights[start:stop]
        n_classes = _tally_classes(table, space, rows, own)
        split = splits[index]
        split[0] = split[1] = split[2] = 0
        if n_classes == 1:
            split[3] = ~space.present[0]
            continue
        node = _describe(space, rules.criterion, own, n_classes, whole, min_side_weight)
        if depth < rules.max_depth and len(rows) >= min_rows:
            feature, cut, base = best_split(table, space, rules, node, rows, stop_flag)
            gain = max(node.impurity - cut.cost, 0.0)
            if feature >= 0 and gain >= rules.min_impurity_decrease * total:
                if base < 0:
                    base = 0
                    fetch_one(table, rows, feature, space.values)
                codes = space.values[base : base + len(rows)]
                split[1], split[2] = codes_at_cut(codes, cut.threshold)
                size = partition(rows, codes, cut.threshold, space.spare_rows)
                partition(own, codes, cut.threshold, space.spare_weights)
                split[0], split[3] = feature, n_nodes
                space.importances[feature] += gain
                for side in range(2):
                    task = stack[waiting + 1 - side]
                    task[0], task[3] = n_nodes + side, depth + 1
                    task[1], task[2] = (start + size, stop) if side else (start, start + size)
                waiting, n_nodes = waiting + 2, n_nodes + 2
                continue
        split[3] = ~(all_classes + n_mixed)
        _add_mixed_leaf(space, node, n_mixed)
        n_mixed += 1
    return n_nodes, n_mixed
