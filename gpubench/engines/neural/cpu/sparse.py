"""A first dense layer that skips zero inputs, for data that is mostly zeros."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import kernel, routine, step
from gpubench.engines.machine import at, prefetch
from gpubench.engines.neural.cpu.layout import LINE, Record
from gpubench.engines.neural.cpu.product import WIDE
from gpubench.engines.simd import LANES, fma, load, store, zeros
from gpubench.protocol import Array

_MAX_DENSITY = 0.3
_MIN_FEATURES = 64
_GROUP = 4
"""Blocks are padded with zeros to a multiple, which saves each loop a mispredicted remainder."""
_SUM_LANES = 2 * WIDE
_SCATTER_LANES = 4 * WIDE


class SparseRows(NamedTuple):
    """Each row's non-zero values, and a 1 in the column after its last, which carries the biases.

    Block b of row r, a range of columns, is the entries from `starts[r * blocks + b]` to the next.
    """

    starts: Array
    columns: Array
    values: Array
    blocks: int


NOT_SPARSE = SparseRows(np.zeros(0, np.int64), np.zeros(0, np.uint16), np.zeros(0, np.float32), 0)


def is_sparse(x: Array) -> bool:
    """Whether skipping zeros pays, judged on evenly spaced rows."""
    sample = x[:: max(1, len(x) // 256)]
    fits = _MIN_FEATURES <= x.shape[1] <= np.iinfo(np.uint16).max
    return bool(fits and np.count_nonzero(sample) <= _MAX_DENSITY * sample.size)


def compress(x: Array, block: int) -> SparseRows:
    blocks = x.shape[1] // block + 1
    # Integers are counted much faster than floats. A negative zero only leaves a spare entry.
    capacity = np.count_nonzero(x.view(np.int32)) + _GROUP * (len(x) * blocks + 1)
    starts = np.empty(len(x) * blocks + 1, np.int64)
    rows = SparseRows(starts, np.empty(capacity, np.uint16), np.empty(capacity, np.float32), blocks)
    _compress(x, block, rows)
    return rows


@kernel
def _compress(x: Array, block: int, rows: SparseRows) -> None:
    n_rows, n_features = x.shape
    entry = np.uint64(0)
    for row in range(n_rows):
        for part in range(rows.blocks):
            rows.starts[row * rows.blocks + part] = entry
            for column in range(part * block, min((part + 1) * block, n_features)):
                # Written either way, which is cheaper than a branch that cannot be predicted.
                value = x[row, np.uint64(column)]
                rows.columns[entry], rows.values[entry] = column, value
                entry += np.uint64(value != 0)
            if part == rows.blocks - 1:
                rows.columns[entry], rows.values[entry] = n_features, 1
                entry += np.uint64(1)
            for spare in range(_GROUP - 1):
                place = entry + np.uint64(spare)
                rows.columns[place], rows.values[place] = min(part * block + spare, n_features), 0
            entry += np.uint64(-np.int64(entry) % _GROUP)
    rows.starts[-1] = entry


def _row_sum(lanes: int) -> Callable[..., None]:
    @step
    def row_sum(
        rows: SparseRows, row: int, weights: Array, w_at: int, stride: int, out: Array, out_at: int
    ) -> None:
        entry, stop = at(rows.starts, row * rows.blocks), at(rows.starts, (row + 1) * rows.blocks)
        columns, values = rows.columns, rows.values
        # Four sums, so that no addition waits for the one before it.
        a = b = c = d = zeros(out, lanes)
        while entry < stop:
            w0, w1 = w_at + at(columns, entry) * stride, w_at + at(columns, entry + 1) * stride
            w2, w3 = w_at + at(columns, entry + 2) * stride, w_at + at(columns, entry + 3) * stride
            a = fma(load(weights, w0, lanes), at(values, entry), a)
            b = fma(load(weights, w1, lanes), at(values, entry + 1), b)
            c = fma(load(weights, w2, lanes), at(values, entry + 2), c)
            d = fma(load(weights, w3, lanes), at(values, entry + 3), d)
            entry += _GROUP
        store(out, out_at, (a + b) + (c + d))

    return row_sum


def _row_scatter(lanes: int) -> Callable[..., None]:
    @step
    def row_scatter(
        rows: SparseRows, part: int, scratch: Array, delta_at: int, g_at: int, stride: int
    ) -> None:
        delta = load(scratch, delta_at, lanes)
        entry, stop = at(rows.starts, part), at(rows.starts, part + 1)
        while entry < stop:
            for member in range(_GROUP):
                place = g_at + at(rows.columns, entry + member) * stride
                value = at(rows.values, entry + member)
                store(scratch, place, fma(delta, value, load(scratch, place, lanes)))
            entry += _GROUP

    return row_scatter


_wide_sum, _narrow_sum = _row_sum(_SUM_LANES), _row_sum(LANES)
_wide_scatter, _narrow_scatter = _row_scatter(_SCATTER_LANES), _row_scatter(LANES)


@step
def _prefetch_row(rows: SparseRows, order: Array, place: int, batch_rows: int) -> None:
    """Rows come in random order, so fetch the one a batch after `order[place]` from memory."""
    last = len(order) - 1
    prefetch(rows.starts, at(order, min(place + 2 * batch_rows, last)) * rows.blocks)
    ahead = at(order, min(place + batch_rows, last)) * rows.blocks
    entry, stop = at(rows.starts, ahead), at(rows.starts, ahead + rows.blocks)
    while entry < stop + LINE:
        prefetch(rows.values, entry)
        prefetch(rows.values, entry + LINE)
        prefetch(rows.columns, entry)
        entry += 2 * LINE


@routine
def multiply_sparse(
    rows: SparseRows,
    order: Array,
    first: int,
    count: int,
    batch_rows: int,
    weights: Array,
    layer: Record,
    scratch: Array,
    out_at: int,
) -> None:
    """The layer's outputs for the rows `order[first : first + count]`."""
    width, stride = layer.width, layer.stride
    wide = width - width % _SUM_LANES
    for index in range(count):
        if rows.blocks > 1:
            _prefetch_row(rows, order, first + index, batch_rows)
        row, out = at(order, first + index), out_at + index * stride
        for column in range(0, wide, _SUM_LANES):
            _wide_sum(rows, row, weights, layer.weights + column, stride, scratch, out + column)
        for column in range(wide, width, LANES):
            _narrow_sum(rows, row, weights, layer.weights + column, stride, scratch, out + column)


@routine
def add_sparse_gradient(
    rows: SparseRows,
    order: Array,
    first: int,
    count: int,
    batch_rows: int,
    block: int | np.int64,
    layer: Record,
    scratch: Array,
    deltas: int,
    g_at: int,
) -> None:
    """Add one block of some rows' gradient to the matrix whose row 0 would be at `g_at`."""
    width, stride = layer.width, layer.stride
    wide = width - width % _SCATTER_LANES
    for index in range(count):
        if rows.blocks > 1:
            # Another core may hold the entries.
            ahead = at(order, first + min(index + 4, count - 1)) * rows.blocks + block
            prefetch(rows.values, at(rows.starts, ahead))
            prefetch(rows.columns, at(rows.starts, ahead))
        else:
            _prefetch_row(rows, order, first + index, batch_rows)
        part, delta = at(order, first + index) * rows.blocks + block, deltas + index * stride
        for column in range(0, wide, _SCATTER_LANES):
            _wide_scatter(rows, part, scratch, delta + column, g_at + column, stride)
        for column in range(wide, width, LANES):
            _narrow_scatter(rows, part, scratch, delta + column, g_at + column, stride)
