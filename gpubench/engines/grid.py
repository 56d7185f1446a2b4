"""Recognises 8-bit data behind floats: at most 256 evenly spaced values, however scaled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gpubench.arrays import read_only
from gpubench.engines.jit import kernel
from gpubench.engines.threads import Team
from gpubench.protocol import Array

LEVELS = 256
_SAMPLE_SIZE = 1 << 16
_TOLERANCE = 1e-4
"""How far, in steps, a value may lie from its level. It allows for float32's rounding."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Code q stands for `values[q]`, and for no other number. That is about offset + step * q."""

    offset: float
    step: float
    values: Array

    def encode(self, rows: Array, team: Team) -> tuple[Array, Array]:
        """The uint8 codes of `rows`, and some of their values that are not on the grid, if any."""
        codes = np.empty(rows.shape, np.uint8)
        flat, flat_codes = read_only(rows.reshape(-1)), codes.reshape(-1)

        even = np.array_equal(_levels(self.offset, self.step, rows.dtype), self.values)

        def encode_share(start: int, stop: int) -> Array:
            strays = np.full(LEVELS, np.nan)
            numbers, out = flat[start:stop], flat_codes[start:stop]
            _encode(numbers, self.offset, self.step, self.values, even, out, strays)
            return np.compress(~np.isnan(strays), strays)

        return codes, np.concatenate(team.split(encode_share, flat.size, flat.size))


def fit_grid(values: Array) -> Grid | None:
    """The finest grid that holds the sorted, distinct `values`, if there is one."""
    if len(values) > LEVELS:
        return None
    offset = float(values[0])
    heights = values.astype(np.float64) - offset
    step = _finest_step(heights) if len(values) > 1 else 1.0
    if not step:
        return None
    table = _levels(offset, step, values.dtype)
    table[np.rint(heights / step).astype(np.intp)] = values
    return Grid(offset, step, table)


def find_grid(rows: Array, team: Team) -> tuple[Grid, Array] | None:
    """The grid that every value of `rows` lies on, with their uint8 codes, if there is one."""
    flat = rows.reshape(-1)
    values = np.unique(flat[:: flat.size // _SAMPLE_SIZE | 1])
    while grid := fit_grid(values):
        codes, strays = grid.encode(rows, team)
        if not len(strays):
            return grid, codes
        values = np.union1d(values, strays.astype(values.dtype))
    return None


def _levels(offset: float, step: float, dtype: DTypeLike) -> Array:
    exact = (offset + step * np.arange(LEVELS)).clip(max=np.finfo(dtype).max)
    return exact.astype(dtype).astype(np.float64)


@kernel
def _finest_step(heights: Array) -> float:
    """The smallest step that gives each height a level of its own, or 0."""
    for top in range(LEVELS - 1, 0, -1):
        step = heights[-1] / top
        previous = -1.0
        for height in heights:
            level = np.rint(height / step)
            if level == previous or not abs(height / step - level) <= _TOLERANCE:
                break
            previous = level
        else:
            return step  # type: ignore[no-any-return]
    return 0.0


@kernel
def _encode(
    flat: Array, offset: float, step: float, values: Array, even: bool, codes: Array, strays: Array
) -> None:
    """Write each number's nearest code; a number that differs from it lands in strays[code].

    If the `values` are `even`, arithmetic can stand in for looking each one up.
    """
    inverse, matched = 1 / step, even
    for index in range(len(flat)):
        code = np.int32(min(max(0.0, (flat[index] - offset) * inverse + 0.5), LEVELS - 1.0))
        codes[index] = code
        matched &= flat.dtype.type(offset + step * code) == flat[index]
    if not matched:
        for index in range(len(flat)):
            if flat[index] != values[codes[index]]:
                strays[codes[index]] = flat[index]
