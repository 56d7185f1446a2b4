"""8-bit data read as bytes. Each epoch streams all rows from memory, so a quarter of that pays."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.grid import find_grid
from gpubench.engines.jit import routine
from gpubench.engines.machine import prefetch
from gpubench.engines.simd import LANES, convert, fma, load, store
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_MIN_BYTES = 1 << 24
"""Less stays in the cache anyway."""
_MIN_EPOCHS = 4
"""Fewer do not repay the encoding."""


class Codes(NamedTuple):
    """A value is offset + step * code, to float32's rounding."""

    rows: Array
    offset: float
    step: float


NO_CODES = Codes(np.zeros((0, 0), np.uint8), 0.0, 0.0)


def find_codes(x: Array, epochs: int, team: Team) -> Codes:
    pays = x.nbytes >= _MIN_BYTES and epochs >= _MIN_EPOCHS and x.shape[1] >= LANES
    found = find_grid(x, team) if pays else None
    return Codes(found[1], found[0].offset, found[0].step) if found else NO_CODES


@routine
def decode_row(codes: Codes, row: int, later: int, scratch: Array, target: int) -> None:
    """Write a row's values into the input buffer, while a `later` one is fetched."""
    features = codes.rows.shape[1]
    for line in range(0, features + 63, 64):
        prefetch(codes.rows, later * features + line)
    for start in range(0, features, LANES):
        column = min(start, features - LANES)  # The last vector overlaps the one before it.
        levels = convert(load(codes.rows, row * features + column, LANES), np.float32)
        store(scratch, target + column, fma(levels, codes.step, codes.offset))
