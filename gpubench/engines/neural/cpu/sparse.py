"""A first dense layer that skips zero inputs, for data that is mostly zeros."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import kernel, routine, step
from gpubench.engines.machine import at, lowest_bit, prefetch
from gpubench.engines.neural.cpu.arena import Index, Struct
from gpubench.engines.neural.cpu.job import ROWS_AHEAD
from gpubench.engines.neural.cpu.product import clear
from gpubench.engines.neural.cpu.tiles import keep_rolled
from gpubench.engines.simd import LANES, LINE, REGISTERS, bits, fma, load, store, zeros
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_WORD = 64
_GROUP = 4
"""Blocks are padded with zeros to a multiple, which saves each loop a mispredicted remainder."""
_WIDE = LANES * REGISTERS // 8


class NonZeroRows(NamedTuple):
    """Each row's non-zero values, and a 1 in the column after its last, which carries the biases.

    Block b of row r, a range of columns, is the entries from `starts[r * blocks + b]` to the next.
    """

    starts: Array
    columns: Array
    values: Array
    blocks: int


NOT_SPARSE = NonZeroRows(np.zeros(0, np.int64), np.zeros(0, np.uint16), np.zeros(0, np.float32), 0)


def density(x: Array) -> float:
    """The share of values that skipping zeros would leave, judged on evenly spaced rows."""
    if not _WORD <= x.shape[1] <= np.iinfo(np.uint16).max:
        return 1.0
    sample = x[:: max(1, len(x) // 256)]
    return float(np.count_nonzero(sample != 0) / sample.size)


def compress(x: Array, stops: Array, team: Team) -> NonZeroRows:
    """`stops` end the blocks; the last lies past the column of ones."""
    stops, n_rows = np.ascontiguousarray(stops), len(x)
    starts = np.zeros(n_rows * len(stops) + 1, np.int64)
    team.split(lambda start, stop: _count(x, stops, starts[1:], start, stop), n_rows, x.size)
    total = np.cumsum(starts, out=starts)[-1]
    rows = NonZeroRows(starts, np.empty(total, np.uint16), np.empty(total, np.float32), len(stops))
    team.split(lambda start, stop: _fill(x, stops, rows, start, stop), n_rows, x.size)
    return rows


@kernel
def _count(x: Array, stops: Array, counts: Array, first: int, last: int) -> None:
    for row in range(first, last):
        start = 0
        for block, stop in enumerate(stops):
            count = np.int32(stop > x.shape[1])
            for column in range(start, min(stop, x.shape[1])):
                count = np.int32(count + (x[row, np.uint64(column)] != 0))
            counts[row * len(stops) + block], start = count + -count % _GROUP, stop


@kernel
def _fill(x: Array, stops: Array, rows: NonZeroRows, first: int, last: int) -> None:
    features = x.shape[1]
    for row in range(first, last):
        start = 0
        for block, stop in enumerate(stops):
            part, real_stop = row * len(stops) + block, min(stop, features)
            entry = np.uint64(rows.starts[part])
            for column in range(start, real_stop, _WORD):
                # The last word overlaps the one before it.
                origin = min(column, features - _WORD)
                found = bits(load(x, row * features + origin, _WORD) != 0) >> np.uint64(
                    column - origin
                )
                found &= ~np.uint64(0) >> np.uint64(max(column + _WORD - real_stop, 0))
                while found:
                    place = column + lowest_bit(found)
                    rows.columns[entry], rows.values[entry] = place, x[row, np.uint64(place)]
                    entry, found = entry + np.uint64(1), found & (found - np.uint64(1))
            if stop > features:
                rows.columns[entry], rows.values[entry] = features, 1
                entry += np.uint64(1)
            for spare in range(np.int64(entry), rows.starts[part + 1]):
                rows.columns[spare], rows.values[spare] = min(start + spare % _GROUP, stop - 1), 0
            start = stop


class Selection(NamedTuple):
    """Blocks `block` to `stop_block` of the `n_rows` rows from `order[first]` on."""

    order: Array
    first: int
    n_rows: int
    block: Index
    stop_block: int


@step
def _entries(rows: NonZeroRows, chosen: Selection, index: int) -> tuple[int, int]:
    """Those of a chosen row, or of one that follows them in the order."""
    part = at(chosen.order, min(chosen.first + index, len(chosen.order) - 1)) * rows.blocks
    return at(rows.starts, part + chosen.block), at(rows.starts, part + chosen.stop_block)


@step
def _fetch_ahead(rows: NonZeroRows, chosen: Selection, index: int) -> None:
    """Fetch a later row, and the place of one later still."""
    later = at(chosen.order, min(chosen.first + index + 2 * ROWS_AHEAD, len(chosen.order) - 1))
    prefetch(rows.starts, later * rows.blocks + chosen.block)
    entry, stop = _entries(rows, chosen, index + ROWS_AHEAD)
    while entry < stop + LINE:
        prefetch(rows.values, entry)
        prefetch(rows.values, entry + LINE)
        prefetch(rows.columns, entry)
        entry += 2 * LINE


def _sums(lanes: int) -> Callable[..., int]:
    @step
    def sums(
        rows: NonZeroRows,
        chosen: Selection,
        weights: Array,
        w_at: int,
        scratch: Array,
        out_at: int,
        stride: int,
        column: int,
        width: int,
    ) -> int:
        columns, values = rows.columns, rows.values
        while column + lanes <= width:
            for index in range(chosen.n_rows):
                if column == 0:
                    _fetch_ahead(rows, chosen, index)
                (entry, stop), out = _entries(rows, chosen, index), out_at + index * stride + column
                # Four sums, so that no addition waits for the one before it.
                a = b = c = d = zeros(scratch, lanes)
                if chosen.block:
                    a = load(scratch, out, lanes)
                w = w_at + column
                while entry < stop:
                    w0, w1 = w + at(columns, entry) * stride, w + at(columns, entry + 1) * stride
                    w2, w3 = (
                        w + at(columns, entry + 2) * stride,
                        w + at(columns, entry + 3) * stride,
                    )
                    a = fma(load(weights, w0, lanes), at(values, entry), a)
                    b = fma(load(weights, w1, lanes), at(values, entry + 1), b)
                    c = fma(load(weights, w2, lanes), at(values, entry + 2), c)
                    d = fma(load(weights, w3, lanes), at(values, entry + 3), d)
                    entry += _GROUP
                    keep_rolled()
                store(scratch, out, (a + b) + (c + d))
            column += lanes
        return column

    return sums


def _scatter(lanes: int) -> Callable[..., int]:
    @step
    def scatter(
        rows: NonZeroRows,
        chosen: Selection,
        scratch: Array,
        deltas: int,
        g_at: int,
        stride: int,
        column: int,
        width: int,
    ) -> int:
        while column + lanes <= width:
            for index in range(chosen.n_rows):
                # Another core may hold the entries.
                ahead, _ = _entries(rows, chosen, index + _GROUP)
                prefetch(rows.values, ahead)
                prefetch(rows.columns, ahead)
                delta = load(scratch, deltas + index * stride + column, lanes)
                entry, stop = _entries(rows, chosen, index)
                while entry < stop:
                    for member in range(_GROUP):
                        place = g_at + column + at(rows.columns, entry + member) * stride
                        value = at(rows.values, entry + member)
                        store(scratch, place, fma(delta, value, load(scratch, place, lanes)))
                    entry += _GROUP
                    keep_rolled()
            column += lanes
        return column

    return scatter


_wide_sums, _narrow_sums = _sums(_WIDE), _sums(LANES)
_wide_scatter, _narrow_scatter = _scatter(_WIDE), _scatter(LANES)


@routine
def multiply_sparse(
    rows: NonZeroRows,
    chosen: Selection,
    weights: Array,
    w_at: int,
    scratch: Array,
    out_at: int,
    stride: int,
    width: int,
) -> None:
    """The chosen rows times the weights. Blocks after the first add to what is there."""
    operands = (rows, chosen, weights, w_at, scratch, out_at, stride)
    _narrow_sums(*operands, _wide_sums(*operands, np.int64(0), width), width)


@routine
def sparse_gradient(
    rows: NonZeroRows,
    chosen: Selection,
    block: Struct,
    scratch: Array,
    deltas: int,
    out_at: int,
    stride: int,
    width: int,
) -> None:
    """The gradient of the chosen `block`'s weights."""
    clear(scratch, out_at, block.count * stride)
    operands = (rows, chosen, scratch, deltas, out_at - block.start * stride, stride)
    _narrow_scatter(*operands, _wide_scatter(*operands, np.int64(0), width), width)
