"""Tries every threshold in a range of codes, by sorting the rows that lie inside it.

It costs more for each row than the vector searches of `splitter`, but no more for each class. It
works in float64 and builds each side up from its own end, so a light row counts beside heavy ones.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from gpubench.engines import simd
from gpubench.engines.forest.impurity import add_weight, side_impurity, side_of
from gpubench.engines.forest.model import GAIN_RATIO
from gpubench.engines.forest.splitter import BINS, WIDTH, Cut, Node
from gpubench.engines.jit import routine, step
from gpubench.engines.machine import at, lowest_bit
from gpubench.protocol import Array

_DIGIT_BITS = 11
_POSITION = 0xFFFFFFFF
"""A key holds a row's position in the node in these bits, and its code above them."""


class SortSpace(NamedTuple):
    keys: Array
    spare_keys: Array
    digit_counts: Array
    on_left: Array
    """Each class's weight on that side of a threshold, as is `on_right`."""
    on_right: Array
    right_sides: Array
    """(thresholds, 2): the weight and the impurity to the right of each."""


def make_sort_space(count: int, n_classes: int) -> SortSpace:
    return SortSpace(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(1 << _DIGIT_BITS, np.int32),
        np.empty(n_classes),
        np.empty(n_classes),
        np.empty((count + 1, 2)),
    )


@step
def _collect(node: Node, codes: Array, low: int, high: int, space: SortSpace) -> int:
    """List and count the rows with low < code < high, and weigh the rows on either side."""
    count = start = 0
    for index in range(node.n_classes):
        end: int = np.intp(node.class_ends[index])  # type: ignore[assignment]
        below = above = simd.splat(0.0, WIDTH)
        for first in range(start, end, WIDTH):
            in_class = simd.iota(np.int32, WIDTH) < end - first
            own = simd.load(codes, first, WIDTH)
            weights = simd.where(in_class, simd.load(node.weights, first, WIDTH), 0)
            below += simd.convert(simd.where(own <= low, weights, 0), np.float64)
            above += simd.convert(simd.where(own >= high, weights, 0), np.float64)
            inside = simd.bits(in_class & (own > low) & (own < high))
            while inside:
                row = first + lowest_bit(inside)
                space.keys[np.uintp(count)] = (at(codes, row) - low) << 32 | row
                count, inside = count + 1, inside & inside - np.uint64(1)
        space.on_left[index] = simd.total(below)
        space.on_right[index] = simd.total(above)
        start = end
    return count


@step
def _sort(space: SortSpace, count: int, code_bits: int) -> bool:
    """A radix sort by code, with about a counter a key. Says if it ended in the spare keys."""
    widest = min(max(65 - leading_zeros(count), 4), _DIGIT_BITS)
    passes = -(-code_bits // widest)
    bits = -(-code_bits // passes)
    keys, spare, counts = space.keys[:count], space.spare_keys[:count], space.digit_counts
    mask = (1 << bits) - 1
    for shift in range(32, 32 + passes * bits, bits):
        for digit in range(mask + 1):
            counts[digit] = 0
        for key in keys:
            counts[np.uintp(key >> shift & mask)] += 1
        before = 0
        for digit in range(mask + 1):
            counts[digit], before = before, before + counts[digit]
        for key in keys:
            place = np.uintp(key >> shift & mask)
            spare[np.uint32(counts[place])] = key
            counts[place] += 1
        keys, spare = spare, keys
    return passes % 2 == 1


@step
def _add_row(
    node: Node, side: tuple[float, float], by_class: Array, key: int
) -> tuple[float, float]:
    row = key & _POSITION
    index, weight = np.uint32(at(node.histogram_of, row)) // np.uint32(BINS), at(node.weights, row)
    before = by_class[index]
    by_class[index] = before + weight
    return add_weight(node.criterion, side, before, weight)


@routine
def search_sorted(node: Node, codes: Array, low: int, high: int, space: SortSpace) -> Cut:
    """The best threshold t with low <= t < high. `codes` are the node's, with their padding."""
    count = _collect(node, codes, low, high, space)
    keys = space.spare_keys if _sort(space, count, 64 - leading_zeros(high - low)) else space.keys

    side = side_of(node.criterion, space.on_right[: node.n_classes])
    for taken in range(count, -1, -1):
        right = space.right_sides[np.uintp(taken)]
        right[0], right[1] = side[0], side_impurity(node.criterion, side)
        if taken:
            side = _add_row(node, side, space.on_right, at(keys, taken - 1))

    correction = 0.0
    if node.needs_float64 or node.criterion == GAIN_RATIO:
        # Here a tiny gain matters. It must not drown in the difference between these sums and the
        # float32 ones that the node's own impurity came from.
        for index in range(node.n_classes):
            space.on_right[index] += space.on_left[index]
        whole = side_of(node.criterion, space.on_right[: node.n_classes])
        correction = node.impurity - side_impurity(node.criterion, whole)

    side = side_of(node.criterion, space.on_left[: node.n_classes])
    best_cost, best_code, best_lighter, code = np.inf, 0, 0.0, 0
    for taken in range(count + 1):
        right = space.right_sides[np.uintp(taken)]
        following = at(keys, taken) >> 32 if taken < count else high - low
        cost = side_impurity(node.criterion, side) + right[1]
        lighter = min(side[0], right[0])
        if (following > code) & (lighter >= node.min_side_weight) & (cost < best_cost):
            best_cost, best_code, best_lighter = cost, code, lighter
        if taken < count:
            side, code = _add_row(node, side, space.on_left, at(keys, taken)), following
    return Cut(best_cost + correction, low + best_code, best_lighter)
