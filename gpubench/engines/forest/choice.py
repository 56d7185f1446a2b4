"""Chooses a node's split: the best threshold of the best of some randomly drawn features.

The result is that of trying every threshold. Small nodes do just that. Large ones first try only
the edges of bins, for all drawn features, and then look inside the few bins that could still win.
"""

from typing import NamedTuple

import numpy as np

from gpubench.engines.forest.impurity import split_information
from gpubench.engines.forest.model import FAINT_SHARE, GAIN_RATIO, Rules
from gpubench.engines.forest.refinement import find_floors, measure_strides, refine
from gpubench.engines.forest.sorting import search_sorted
from gpubench.engines.forest.splitter import (
    WIDTH,
    Binning,
    Cut,
    Node,
    choose_binning,
    code_range,
    search_bins,
    search_rows,
)
from gpubench.engines.forest.table import CodedRows, fetch, fetch_one
from gpubench.engines.forest.workspace import BATCH_VALUES, Workspace
from gpubench.engines.jit import section, step
from gpubench.engines.machine import atomic_read
from gpubench.protocol import Array


class NodeSplit(NamedTuple):
    feature: int
    """-1 where the node has no split."""
    cut: Cut
    base: int
    """Where the feature's codes start in `space.values`, or -1 if others have replaced them."""


@step
def _random_below(state: Array, bound: int) -> int:
    """A draw from a 64-bit linear congruential generator, whose high bits are the good ones."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state[0] >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))  # type: ignore[return-value]


@step
def _draw(space: Workspace, drawn: int, count: int) -> None:
    """Settle the next `count` places of a random order of `space.features`."""
    features = space.features
    for index in range(drawn, drawn + count):
        other = np.uintp(index + _random_below(space.random, len(features) - index))
        features[index], features[other] = features[other], features[index]


@step
def _is_small(node: Node) -> bool:
    """Whether comparing all rows with all is the fastest search. The constants are measured."""
    steps = node.size + 6 * node.n_classes
    return -(-node.size // WIDTH) * steps < 200 + 80 * node.n_classes and steps < 400


@section
def best_split(
    table: CodedRows, space: Workspace, rules: Rules, node: Node, rows: Array, stop_flag: Array
) -> NodeSplit:
    count, small = node.size, _is_small(node)
    if not small:
        measure_strides(node)
    # An odd number of cache lines apart, the features of a batch fall in different cache sets.
    stride = ((count + 2 * WIDTH - 1) // WIDTH | 1) * WIDTH
    best, best_merit = NodeSplit(-1, Cut(np.inf, 0, 0.0), -1), -np.inf
    drawn = batch_start = n_deferred = 0
    varied = False
    while drawn < len(space.features) and (drawn < rules.max_features or not varied):
        if atomic_read(stop_flag, 0):
            return NodeSplit(-1, best.cut, -1)
        wanted = rules.max_features - drawn if drawn < rules.max_features else 8
        batch = space.features[drawn : drawn + max(1, min(wanted, BATCH_VALUES // stride))]
        _draw(space, drawn, len(batch))
        fetch(table, rows, batch, stride, space.values)
        best, batch_start = NodeSplit(best.feature, best.cut, -1), drawn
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

            binning = choose_binning(node, low, high)
            if small and not node.needs_float64:
                cut = search_rows(node, space.values, base, low, high)
            elif node.needs_float64 or node.n_classes << binning.depth > 2 * count:
                # The second: so many classes that their histograms would be nearly empty.
                cut = search_sorted(node, space.values[base:], low, high, space.sort)
            else:
                cut = search_bins(
                    node, space.values, base, binning, space.histograms, space.running, space.edges
                )
                if binning.shift:
                    floors = space.floors[n_deferred]
                    floor = find_floors(node, binning, space.edges, floors)
                    if rules.criterion == GAIN_RATIO:
                        # A feature's ratio is known only with its own best threshold.
                        cut = refine(node, space.values[base:], binning, floors, cut, space.sort)
                    elif floor < min(cut.cost, best.cut.cost):
                        _defer(space, n_deferred, drawn - 1, binning, floor)
                        n_deferred += 1

            merit = node.impurity - cut.cost
            if rules.criterion == GAIN_RATIO:
                if cut.lighter_side < FAINT_SHARE * node.weight and not node.needs_float64:
                    cut = search_sorted(node, space.values[base:], low, high, space.sort)
                merit = (node.impurity - cut.cost) / split_information(
                    cut.lighter_side, node.weight
                )
            if merit > best_merit:
                best, best_merit = NodeSplit(batch[index], cut, base), merit
                if cut.cost <= 0:  # Nothing beats pure sides.
                    return best

    # Backwards, so that the last batch is used before a fetch replaces it.
    for slot in range(n_deferred - 1, -1, -1):
        if space.lowest_floors[slot] >= best.cut.cost or atomic_read(stop_flag, 0):
            continue
        place, low, high, shift, depth = space.deferred[slot]
        feature, base = space.features[place], (place - batch_start) * stride
        if base < 0:
            best, base = NodeSplit(best.feature, best.cut, -1), 0
            fetch_one(table, rows, feature, space.values)
        binning, floors = Binning(low, high, shift, depth), space.floors[slot]
        cut = refine(node, space.values[base:], binning, floors, best.cut, space.sort)
        if cut.cost < best.cut.cost:
            best = NodeSplit(feature, cut, base)
    return best


@step
def _defer(space: Workspace, slot: int, place: int, binning: Binning, floor: float) -> None:
    entry = space.deferred[slot]
    entry[0] = place
    entry[1], entry[2], entry[3], entry[4] = binning
    space.lowest_floors[slot] = floor
