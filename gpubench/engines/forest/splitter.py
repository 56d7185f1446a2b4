"""The best threshold of one feature in one node. Each lane of a vector tries one threshold.

A node's rows are sorted by class. `values` holds their codes from `base` on, padded with the
first. A threshold t sends the codes up to t left, and is allowed where low <= t < high.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.cpython.unsafe.numbers import leading_zeros

from gpubench.engines import simd
from gpubench.engines.forest.impurity import add_class, impurity, log2
from gpubench.engines.forest.model import GINI
from gpubench.engines.jit import step
from gpubench.engines.machine import lowest_bit
from gpubench.engines.simd import Vector
from gpubench.protocol import Array

WIDTH = 16
"""The same on every CPU, so that sums round alike and a seed gives the same forest."""
BINS = WIDTH * WIDTH
BLOCK = 64
"""Loops over rows may read and write this far past the last one."""
_ROWS_PER_BIN = 2

LEFT_WEIGHT, LEFT_COST, RIGHT_COST, CONTENT = range(WIDTH, 4 * BINS, BINS)
"""Where `search_bins` notes, in `edges`, the sides of each bin's upper edge, and `_content`."""
EDGES_SIZE = CONTENT + BINS


class Cut(NamedTuple):
    cost: float
    """The impurity of the two sides, or infinity if no threshold is allowed."""
    threshold: int
    lighter_side: float
    """Its weight."""


class Binning(NamedTuple):
    """Bin b ends at the code low + (b << shift), so the first holds only the codes up to `low`.

    It lies in vector b % 2**depth, lane b >> depth, so running sums need no shuffles.
    """

    low: int
    high: int
    shift: int
    depth: int


class Node(NamedTuple):
    criterion: int
    size: int
    weights: Array
    """Of the node's rows."""
    weight: float
    impurity: float
    needs_float64: bool
    n_classes: int
    """Those present in the node, to which the next four refer."""
    class_ends: Array
    class_weights: Array
    strides: Array
    """What a unit of each class's weight adds to the path of a bin: see `refinement`."""
    histogram_of: Array
    """For each row, where its class's histogram starts. The last BLOCK entries are scratch."""
    min_side_weight: float


@step
def code_range(values: Array, base: int, count: int, min_leaf: int) -> tuple[int, int]:
    """(low, high): the thresholds between them leave `min_leaf` rows on each side."""
    lows = highs = simd.load(values, base, WIDTH)
    for start in range(base + WIDTH, base + count, WIDTH):
        codes = simd.load(values, start, WIDTH)
        lows, highs = simd.minimum(lows, codes), simd.maximum(highs, codes)
    low, high = simd.smallest(lows), simd.largest(highs)
    if min_leaf > 1:
        own = values[base : base + count]
        return _nth_code(own, min_leaf, low, high), _nth_code(own, count + 1 - min_leaf, low, high)
    return low, high


@step
def _nth_code(codes: Array, rank: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        reached = 0
        for code in codes:
            reached += code <= np.int32(middle)
        low, high = (low, middle) if reached >= rank else (middle + 1, high)
    return low


@step
def _impurities(node: Node, sides: tuple[Vector, ...]) -> tuple[Vector, Vector]:
    left, left_term, right, right_term = sides
    return impurity(node.criterion, left, left_term), impurity(node.criterion, right, right_term)


@step
def _cost(node: Node, sides: tuple[Vector, ...], allowed: Vector) -> Vector:
    left, right = _impurities(node, sides)
    heavy_enough = simd.minimum(sides[0], sides[2]) >= node.min_side_weight
    return simd.where(allowed & heavy_enough, left + right, np.inf)


@step
def _add_class(
    node: Node, sides: tuple[Vector, ...], index: int, on_right: Vector
) -> tuple[Vector, ...]:
    on_left = simd.maximum(node.class_weights[index] - on_right, 0)
    left = add_class(node.criterion, sides[0], sides[1], on_left)
    return left + add_class(node.criterion, sides[2], sides[3], on_right)


@step
def _better(
    best: tuple[Vector, ...], cost: Vector, at: Vector, sides: tuple[Vector, ...]
) -> tuple[Vector, ...]:
    wins = cost < best[0]
    return (
        simd.where(wins, cost, best[0]),
        simd.where(wins, at, best[1]),
        simd.where(wins, simd.minimum(sides[0], sides[2]), best[2]),
    )


@step
def _winner(best: tuple[Vector, ...]) -> Cut:
    cost = simd.smallest(best[0])
    index = lowest_bit(simd.bits(best[0] == cost) | np.uint64(1 << WIDTH - 1))
    threshold, lighter = simd.lane(best[1], index), simd.lane(best[2], index)
    return Cut(np.float64(cost), np.intp(threshold), np.float64(lighter))  # type: ignore[arg-type]


@step
def search_rows(node: Node, values: Array, base: int, low: int, high: int) -> Cut:
    """Compare all rows with each row's own code: quadratic, but with nothing to set up."""
    zero = simd.zeros(node.weights, WIDTH)
    best = zero + np.inf, simd.zeros(values, WIDTH), zero
    for start in range(base, base + node.size, WIDTH):
        thresholds = simd.load(values, start, WIDTH)
        sides, row = (zero, zero, zero, zero), np.uintp(0)
        for index in range(node.n_classes):
            on_right = zero
            while row < node.class_ends[index]:
                goes_right = thresholds < values[np.uintp(base) + row]
                on_right = simd.where(goes_right, on_right + node.weights[row], on_right)
                row += np.uintp(1)
            sides = _add_class(node, sides, index, on_right)
        cost = _cost(node, sides, (thresholds >= low) & (thresholds < high))
        best = _better(best, cost, thresholds, sides)
    return _winner(best)


@step
def choose_binning(node: Node, low: int, high: int) -> Binning:
    """A bin for each code where BINS are enough, and else a bin for every few rows."""
    span = high - low
    if span < BINS:
        return Binning(low, high, 0, max(60 - leading_zeros(span), 0))
    depth = min(64 - leading_zeros(node.size // (_ROWS_PER_BIN * WIDTH)), 4)
    shift = 60 - leading_zeros(span) - depth
    # Rounded up, the span may need one bin more than there are.
    return Binning(low, high, shift + ((span - 1 >> shift) + 1 >= WIDTH << depth), depth)


@step
def _fill_histograms(node: Node, values: Array, base: int, binning: Binning, out: Array) -> None:
    """Count the rows outside the first bin, which often holds most and is never needed."""
    low, high, shift, depth = binning
    origin = low - (1 << shift) + 1
    for start in range(0, node.size, BLOCK):
        bins = (simd.minimum(simd.load(values, base + start, BLOCK), high) - origin) >> shift
        cells = (bins & (1 << depth) - 1) * WIDTH + (bins >> depth)
        cells += simd.load(node.histogram_of, start, BLOCK)
        counted = simd.bits(bins > 0) & ~np.uint64(0) >> np.uint64(
            max(start + BLOCK - node.size, 0)
        )
        simd.store(node.histogram_of, len(node.histogram_of) - BLOCK, cells)
        block, weights = node.histogram_of[-BLOCK:], node.weights[start:]
        while counted:
            row = np.uintp(lowest_bit(counted))
            out[np.uint32(block[row])] += weights[row]
            counted &= counted - np.uint64(1)


@step
def _content(node: Node, histograms: Array, running: Array, vector: int) -> Vector:
    """What `refinement` must know of the rows in a vector of bins; zero only if there are none.

    For Gini that is their path's length, and for entropy the least that they add to either side.
    `running` holds each class's weight to the right of the bins.
    """
    content = right = inside = simd.zeros(histograms, WIDTH)
    if node.criterion == GINI:
        for index in range(node.n_classes):
            in_bin = simd.load(histograms, index * BINS + vector * WIDTH, WIDTH)
            content = simd.fma(in_bin, node.strides[index], content)
        return content
    for index in range(node.n_classes):
        inside += simd.load(histograms, index * BINS + vector * WIDTH, WIDTH)
        right += simd.load(running, index * WIDTH, WIDTH)
    per_left, per_right = 1 / simd.maximum(node.weight - right - inside, 0), 1 / right
    for index in range(node.n_classes):
        in_bin = simd.load(histograms, index * BINS + vector * WIDTH, WIDTH)
        on_right = simd.load(running, index * WIDTH, WIDTH)
        left_share = (node.class_weights[index] - on_right) * per_left
        share = simd.maximum(left_share, (on_right + in_bin) * per_right)
        # A share can only be too high, or NaN beside an empty side. Either way it counts as 1.
        known = (left_share < 1) & (share < 1)
        content = simd.fma(in_bin, simd.where(known, 0 - log2(share), 1e-9), content)
    return content


@step
def search_bins(
    node: Node,
    values: Array,
    base: int,
    binning: Binning,
    histograms: Array,
    running: Array,
    edges: Array,
) -> Cut:
    """Try the upper edge of each bin. `histograms` is all zero before and after."""
    low, high, shift, depth = binning
    _fill_histograms(node, values, base, binning, histograms)

    zero = simd.zeros(histograms, WIDTH)
    for index in range(node.n_classes):
        by_lane = zero
        for vector in range(1 << depth):
            by_lane += simd.load(histograms, index * BINS + vector * WIDTH, WIDTH)
        simd.store(running, index * WIDTH, _sums_above(by_lane))

    best = zero + np.inf, simd.zeros(values, WIDTH), zero
    for vector in range((1 << depth) - 1, -1, -1):
        if shift:
            simd.store(edges, CONTENT + vector * WIDTH, _content(node, histograms, running, vector))
        sides = zero, zero, zero, zero
        for index in range(node.n_classes):
            at = index * BINS + vector * WIDTH
            on_right = simd.load(running, index * WIDTH, WIDTH)
            simd.store(running, index * WIDTH, on_right + simd.load(histograms, at, WIDTH))
            simd.store(histograms, at, zero)
            sides = _add_class(node, sides, index, on_right)
        thresholds = ((simd.iota(np.int32, WIDTH) << depth) + vector << shift) + low
        best = _better(best, _cost(node, sides, thresholds < high), thresholds, sides)
        if shift:
            left_cost, right_cost = _impurities(node, sides)
            simd.store(edges, LEFT_WEIGHT + vector * WIDTH, sides[0])
            simd.store(edges, LEFT_COST + vector * WIDTH, left_cost)
            simd.store(edges, RIGHT_COST + vector * WIDTH, right_cost)
    return _winner(best)


@step
def _sums_above(lanes: Vector) -> Vector:
    """For each lane, the sum of the higher ones."""
    sums = _lowered(lanes, 1)
    sums += _lowered(sums, 1)
    sums += _lowered(sums, 2)
    sums += _lowered(sums, 4)
    return sums + _lowered(sums, 8)


@simd.operation
def _lowered(_: Any, vector: Any, count: Any) -> Any:
    """Each lane moved `count` places toward lane 0, with zeros behind."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = ir.VectorType(ir.IntType(32), WIDTH)(
            [i + count.literal_value for i in range(WIDTH)]
        )
        return builder.shuffle_vector(values[0], values[0].type(None), order)

    return vector(vector, count), emit
