"""How the kernels read the data's rows: as they are, as 8-bit codes, or without their zeros."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.grid import LEVELS, find_grid
from gpubench.engines.jit import step
from gpubench.engines.machine import prefetch
from gpubench.engines.neural.cpu.sparse import NOT_SPARSE, NonZeroRows
from gpubench.engines.simd import LANES, LINE_BYTES, convert, fma, load, store, total, zeros
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_ROUNDING = 2.0**-22


class Source(NamedTuple):
    """If there are `codes`, code q stands for offset + step * q, which is x's value.

    If `sparse` has blocks, it is read instead.
    """

    x: Array
    codes: Array
    offset: float
    step: float
    sparse: NonZeroRows


def as_floats(x: Array, sparse: NonZeroRows = NOT_SPARSE) -> Source:
    return Source(x, np.empty((0, 0), np.uint8), 0.0, 0.0, sparse)


def smallest_source(x: Array, team: Team) -> Source:
    """A small network waits for memory, and 8-bit data needs only a quarter of it."""
    if x.shape[1] < LINE_BYTES or (found := find_grid(x, team)) is None:
        return as_floats(x)
    grid, codes = found
    offset, step = float(np.float32(grid.offset)), float(np.float32(grid.step))
    if np.allclose(offset + step * np.arange(LEVELS), grid.values, rtol=_ROUNDING, atol=0):
        return Source(x, codes, offset, step, NOT_SPARSE)
    return as_floats(x)


@step
def read_row(
    source: Source, row: int, following: int, first: int, count: int, scratch: Array, target: int
) -> None:
    """As `copy_row`. Codes need a `count` of a vector or more."""
    codes = source.codes
    if not len(codes):
        copy_row(source.x, row, following, first, count, scratch, target)
        return
    start, ahead = row * codes.shape[1] + first, following * codes.shape[1] + first
    for column in range(0, count, LINE_BYTES):
        prefetch(codes, ahead + column)
    prefetch(codes, ahead + count - 1)
    for unclipped in range(0, count, LANES):
        column = min(unclipped, count - LANES)
        levels = convert(convert(load(codes, start + column, LANES), np.int32), np.float32)
        store(scratch, target + column, fma(levels, source.step, source.offset))


@step
def copy_row(
    x: Array, row: int, following: int, first: int, count: int, scratch: Array, target: int
) -> float:
    """Copy `count` values of a row from column `first` on, while the `following` one is fetched.

    Gives 0, or NaN if a value is not finite. That saves the caller a pass over the data.
    """
    source, ahead = row * x.shape[1] + first, following * x.shape[1] + first
    taint = zeros(x, LANES)
    prefetch(x, ahead)
    if count < LANES:
        for column in range(count):
            value = x[np.uint64(row), np.uint64(first + column)]
            scratch[np.uint64(target + column)] = value
            taint += value * 0
        return total(taint)  # type: ignore[no-any-return]
    for start in range(0, count, LANES):
        column = min(start, count - LANES)  # The last vector overlaps the one before it.
        prefetch(x, ahead + column + LANES - 1)
        values = load(x, source + column, LANES)
        store(scratch, target + column, values)
        taint += values * 0
    return total(taint)  # type: ignore[no-any-return]
