"""Finds the bins that could hide a better threshold than the best edge, and looks inside them.

Each bin gets a floor: a cost that no threshold inside it can undercut. Adding rows to a side never
lowers its weighted impurity, so one floor is what the two sides cost without the bin's rows. Each
criterion can raise it.

Entropy: a row adds at least -log2 of its class's share on its side, for each unit of weight. That
share is at most the class's weight with all of the bin, over the side's weight with none of it.

Gini: with class shares p in a node of weight W, a left side of weight w and class weights l gains
|d|^2 / q, where d = l - w p and q = w (W - w) / W. As the threshold crosses a bin, each row of
class k moves d by its weight times |e_k - p|. A path of known length between two known ends cannot
stray further from zero than half the sum of that length and the two ends' distances.
"""

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.model import GINI
from gpubench.engines.forest.sorting import SortSpace, search_sorted
from gpubench.engines.forest.splitter import (
    CONTENT,
    LEFT_COST,
    LEFT_WEIGHT,
    RIGHT_COST,
    WIDTH,
    Binning,
    Cut,
    Node,
)
from gpubench.engines.jit import routine, step
from gpubench.engines.machine import at
from gpubench.engines.simd import Vector
from gpubench.protocol import Array

_BRIDGED_BINS = 6
"""Sorting the rows of so few bins costs less than a second pass over the node."""


@step
def measure_strides(node: Node) -> None:
    """Fill in `node.strides`: |e_k - p| for each class k."""
    squares = 0.0
    for index in range(node.n_classes):
        squares += (node.class_weights[index] / node.weight) ** 2
    for index in range(node.n_classes):
        square = 1 - 2 * node.class_weights[index] / node.weight + squares
        node.strides[index] = np.sqrt(max(square, 0.0))


@step
def _distance_and_q(node: Node, edges: Array, edge: int) -> tuple[Vector, Vector]:
    left = simd.load(edges, LEFT_WEIGHT + edge, WIDTH)
    cost = simd.load(edges, LEFT_COST + edge, WIDTH) + simd.load(edges, RIGHT_COST + edge, WIDTH)
    q = simd.maximum(left * (node.weight - left) * (1 / node.weight), 0)
    return simd.sqrt(simd.maximum(node.impurity - cost, 0) * q), q


@step
def find_floors(node: Node, binning: Binning, edges: Array, floors: Array) -> float:
    """Write each bin's floor, in the layout of the histograms, and give the lowest."""
    # A bin's lower edge is in the vector before; for the first, in the last vector's lane before.
    lower = ((1 << binning.depth) - 1) * WIDTH - 1
    lower_distance, lower_q = _distance_and_q(node, edges, lower)
    lowest = simd.splat(np.float32(np.inf), WIDTH)
    for upper in range(0, WIDTH << binning.depth, WIDTH):
        floor = simd.load(edges, LEFT_COST + lower, WIDTH)
        floor += simd.load(edges, RIGHT_COST + upper, WIDTH)
        content = simd.load(edges, CONTENT + upper, WIDTH)
        if node.criterion == GINI:
            distance, q = _distance_and_q(node, edges, upper)
            furthest = (lower_distance + distance + content) * 0.5
            most_gain = furthest * furthest / simd.minimum(lower_q, q)
            floor = simd.maximum(node.impurity - most_gain, floor)
            lower_distance, lower_q = distance, q
        else:
            floor += content
        # Bins without rows hide nothing. The first bin, of one code, counts as one of them.
        floor = simd.where(content > 0, floor, np.inf)
        simd.store(floors, upper, floor)
        lowest, lower = simd.minimum(floor, lowest), upper
    return simd.smallest(lowest)  # type: ignore[no-any-return]


@routine
def refine(
    node: Node, codes: Array, binning: Binning, floors: Array, best: Cut, space: SortSpace
) -> Cut:
    """The best threshold inside the bins, if that costs less than `best`, and else `best`."""
    low, high, shift, depth = binning
    last_bin = (high - low + (1 << shift) - 1) >> shift
    first = last = 0
    for index in range(1, last_bin + 1):
        if at(floors, (index & (1 << depth) - 1) * WIDTH + (index >> depth)) < best.cost:
            first, last = first or index, index
        if first and (index == last_bin or index - last > _BRIDGED_BINS):
            stop = min(low + (last << shift), high)
            found = search_sorted(node, codes, low + (first - 1 << shift), stop, space)
            best, first = found if found.cost < best.cost else best, 0
    return best
