"""The register-tiled matrix product behind every dense layer and convolution."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.engines.machine import at
from gpubench.engines.neural.cpu.layout import TILE_ROWS
from gpubench.engines.simd import LANES, REGISTERS, fma, load, store, zeros
from gpubench.protocol import Array

Flag: TypeAlias = bool | np.bool_
"""Constants are passed as NumPy scalars: numba compiles a callee anew for each plain literal."""

WIDE = LANES * REGISTERS // 16
"""The widest row of a tile; the tile then fills half of the registers."""


class Operand(NamedTuple):
    """A matrix in `scratch`: element (i, k) is at start + tables[rows + i] + tables[terms + k]."""

    start: int
    rows: int
    n_rows: int
    terms: int
    n_terms: int


def _tile(lanes: int) -> Callable[..., None]:
    @step
    def tile(
        scratch: Array,
        tables: Array,
        a: Operand,
        row: int,
        b: Array,
        b_at: int,
        c_at: int,
        stride: int,
        add: Flag,
    ) -> None:
        rows = a.rows + row
        a0, a1 = a.start + at(tables, rows), a.start + at(tables, rows + 1)
        a2, a3 = a.start + at(tables, rows + 2), a.start + at(tables, rows + 3)
        a4, a5 = a.start + at(tables, rows + 4), a.start + at(tables, rows + 5)
        a6, a7 = a.start + at(tables, rows + 6), a.start + at(tables, rows + 7)
        c0 = c1 = c2 = c3 = c4 = c5 = c6 = c7 = zeros(scratch, lanes)
        for term in range(a.n_terms):
            k, factors = at(tables, a.terms + term), load(b, b_at + term * stride, lanes)
            c0, c1 = fma(factors, at(scratch, a0 + k), c0), fma(factors, at(scratch, a1 + k), c1)
            c2, c3 = fma(factors, at(scratch, a2 + k), c2), fma(factors, at(scratch, a3 + k), c3)
            c4, c5 = fma(factors, at(scratch, a4 + k), c4), fma(factors, at(scratch, a5 + k), c5)
            c6, c7 = fma(factors, at(scratch, a6 + k), c6), fma(factors, at(scratch, a7 + k), c7)
        for sums in (c0, c1, c2, c3, c4, c5, c6, c7):
            store(scratch, c_at, sums + load(scratch, c_at, lanes) if add else sums)
            c_at += stride

    return tile


_wide_tile = _tile(WIDE)
_narrow_tile = _tile(LANES) if WIDE > LANES else _wide_tile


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
    """C = A B, or C += A B. B is in `b` and C in `scratch`; both have this `stride` and `width`.

    C's rows are written up to a multiple of TILE_ROWS.
    """
    for column in range(0, width, WIDE):
        for row in range(0, a.n_rows, TILE_ROWS):
            out = c_at + row * stride + column
            if column + WIDE <= width:
                _wide_tile(scratch, tables, a, row, b, b_at + column, out, stride, add)
            else:
                _narrow_tile(scratch, tables, a, row, b, b_at + column, out, stride, add)


@step
def clear(array: Array, start: int, count: int) -> None:
    for offset in range(start, start + count, LANES):
        store(array, offset, zeros(array, LANES))
