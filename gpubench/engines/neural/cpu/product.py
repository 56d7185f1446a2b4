"""The register-tiled matrix products behind every dense layer and convolution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.engines.machine import at, prefetch
from gpubench.engines.neural.cpu.arena import TILE_ROWS, Flag, Index
from gpubench.engines.neural.cpu.tiles import each, joined, keep_rolled, repeated, totals
from gpubench.engines.simd import LANES, REGISTERS, Vector, fma, load, store, zeros
from gpubench.protocol import Array

FEW_ROWS = 5
"""The rows of a tile for a matrix that has only a few, such as one for each class."""
FEW_VECTORS = REGISTERS // 8
"""The vectors in each of those rows, which leaves the registers room for the operands."""
_FEW_LANES = FEW_VECTORS * LANES


class Operand(NamedTuple):
    """A matrix in `scratch`: element (i, k) is at start + tables[rows + i] + tables[terms + k]."""

    start: int
    rows: int
    n_rows: Index
    terms: int
    n_terms: int


class RowSpan(NamedTuple):
    """Evenly spaced rows of a flat array."""

    start: Index
    n_rows: Index
    stride: int


@step
def _add_term(
    row: int, sums: Vector, scratch: Array, starts: tuple[int, ...], term: int, factors: Vector
) -> Vector:
    return fma(factors, at(scratch, starts[row] + term), sums)


@step
def _row_start(row: int, start: int, tables: Array, rows: int) -> int:
    offset: int = at(tables, rows + row)
    return start + offset


def _band(height: int, lanes: int) -> Callable[..., int]:
    @step
    def write(row: int, sums: Vector, scratch: Array, c_at: int, stride: int, add: Flag) -> None:
        place = c_at + row * stride
        store(scratch, place, sums + load(scratch, place, lanes) if add else sums)

    @step
    def band(
        scratch: Array,
        tables: Array,
        a: Operand,
        b: Array,
        b_at: int,
        c_at: int,
        stride: int,
        column: int,
        width: int,
        add: Flag,
    ) -> int:
        """Fill the columns from `column` on that whole tiles cover, and give the next."""
        while column + lanes <= width:
            for row in range(0, a.n_rows, height):
                starts = each(_row_start, repeated(a.start, height), (tables, a.rows + row))
                sums = repeated(zeros(scratch, lanes), height)
                for term in range(a.n_terms):
                    factors = load(b, b_at + column + term * stride, lanes)
                    rest = (scratch, starts, at(tables, a.terms + term), factors)
                    sums = each(_add_term, sums, rest)
                    keep_rolled()
                each(write, sums, (scratch, c_at + row * stride + column, stride, add))
            column += lanes
        return column

    return band


def _product(wide: Callable[..., int], narrow: Callable[..., int]) -> Callable[..., None]:
    @routine
    def multiply(
        scratch: Array,
        tables: Array,
        a: Operand,
        b: Array,
        b_at: int,
        c_at: int,
        stride: int,
        width: int,
        add: Flag,
    ) -> None:
        """C = A B, or C += A B. B is in `b` and C in `scratch`; both have `stride` and `width`.

        C's rows are written up to a multiple of a tile's.
        """
        column = wide(scratch, tables, a, b, b_at, c_at, stride, np.int64(0), width, add)
        narrow(scratch, tables, a, b, b_at, c_at, stride, column, width, add)

    return multiply


multiply = _product(_band(REGISTERS // 4, 2 * LANES), _band(TILE_ROWS, LANES))
multiply_few_rows = _product(_band(FEW_ROWS, _FEW_LANES), _band(FEW_ROWS, LANES))
multiply_one_row = _product(_band(1, 8 * LANES), _band(1, LANES))


@step
def _load_row(row: int, start: int, array: Array, stride: int) -> Vector:
    return load(array, start + row * stride, LANES)


@step
def _fetch_next_tile(row: int, start: int, array: Array, stride: int) -> None:
    prefetch(array, start + (row + FEW_VECTORS) * stride)


@step
def _add_products(
    row: int, sums: Vector, a: Array, a_at: int, stride: int, factors: Vector
) -> Vector:
    return fma(joined(repeated(_load_row(row, a_at, a, stride), FEW_VECTORS)), factors, sums)


@step
def _write_totals(row: int, sums: Vector, scratch: Array, c_at: int, stride: int) -> None:
    store(scratch, c_at + row * stride, totals(sums, FEW_VECTORS))


@routine
def multiply_transposed(
    a: Array,
    a_rows: RowSpan,
    b: Array,
    b_rows: RowSpan,
    width: int,
    c: Array,
    c_at: Index,
    c_stride: int,
) -> None:
    """C = A B', with vectors along the rows of A and B, so that no lane idles if A has few.

    B's last vector overlaps the one before it, and A has zeros there. Rows are read up to a
    multiple of FEW_ROWS in A, and of FEW_VECTORS in B.
    """
    for b_row in range(0, b_rows.n_rows, FEW_VECTORS):
        for a_row in range(0, a_rows.n_rows, FEW_ROWS):
            a_at, b_at = a_rows.start + a_row * a_rows.stride, b_rows.start + b_row * b_rows.stride
            sums = repeated(zeros(c, _FEW_LANES), FEW_ROWS)
            for column in range(0, width, LANES):
                start = repeated(b_at + min(column, width - LANES), FEW_VECTORS)
                each(_fetch_next_tile, start, (b, b_rows.stride))
                factors = joined(each(_load_row, start, (b, b_rows.stride)))
                sums = each(_add_products, sums, (a, a_at + column, a_rows.stride, factors))
                keep_rolled()
            each(_write_totals, sums, (c, c_at + a_row * c_stride + b_row, c_stride))


@step
def clear(array: Array, start: int, count: int) -> None:
    for offset in range(start, start + count, LANES):
        store(array, offset, zeros(array, LANES))
