"""The parts that a layout is made of: ranges of flat arrays, and records that describe them."""

from typing import Any, TypeAlias

import numpy as np

from gpubench.engines.padding import round_up
from gpubench.engines.simd import LINE, aligned_zeros
from gpubench.protocol import Array

Struct: TypeAlias = Any
Flag: TypeAlias = bool | np.bool_
Index: TypeAlias = int | np.int64
"""Constants are passed as NumPy scalars: numba compiles a callee anew for each plain literal."""

TILE_ROWS = 8
"""A product works on up to this many rows at once, so tables and buffers leave room for them."""


class Arena:
    """Hands out ranges of a float32 array that start on a cache line."""

    def __init__(self) -> None:
        self.size = 0

    def take(self, count: int) -> int:
        start, self.size = self.size, self.size + round_up(count, LINE)
        return start

    def zeros(self) -> Array:
        return aligned_zeros((self.size,), np.float32)


class Tables:
    """Lists of offsets, end to end."""

    def __init__(self) -> None:
        self._parts: list[Array] = []

    def add(self, offsets: Array) -> int:
        start = sum(len(part) for part in self._parts)
        self._parts += [offsets.ravel().astype(np.int64), np.zeros(TILE_ROWS, np.int64)]
        return start

    def joined(self) -> Array:
        return np.concatenate(self._parts)


def records(fields: tuple[str, ...], count: int) -> Array:
    return np.zeros(count, np.dtype([(name, np.int64) for name in fields], align=True))


def row_stride(width: int) -> int:
    """An odd number of lines, which spreads a column over all of the cache's sets."""
    return (round_up(width, LINE) // LINE | 1) * LINE
