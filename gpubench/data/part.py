"""Rows as a reader found them, before the split and the preparation."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np

from gpubench import devices
from gpubench.data.labels import Coded
from gpubench.data.schema import Schema
from gpubench.errors import InputError
from gpubench.protocol import Array, ImageShape

if TYPE_CHECKING:
    from gpubench.data.tables.raw import RawRows

Matrix: TypeAlias = Any
"""A NumPy array, or a SciPy matrix in CSR form, of any numeric type; or `Unstacked`."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLOCK_VALUES = 2**17
_MOST_THREADS = 8
_STACKED_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Part:
    origin: str
    x: Matrix
    """(rows, features), with NaN for a gap. The `schema` says what a table's numbers stand for."""
    y: Coded
    image_shape: ImageShape | None = None
    pixel_names: bool = False
    """The columns are named as pixels, whether or not their number gives a shape."""
    schema: Schema | None = None
    raw: RawRows | None = None
    label_column: str | None = None
    groups: Coded | None = None
    notes: tuple[str, ...] = ()

    def take(self, rows: Array | slice) -> Self:
        return replace(
            self,
            x=self.x[rows],
            y=self.y.take(rows),
            raw=self.raw and self.raw.take(rows),
            groups=self.groups and self.groups.take(rows),
        )


class Unstacked:
    """A table's columns, which become a matrix when rows are taken. That spares a whole copy."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self._columns = columns
        self.shape = len(columns[0]), len(columns)

    def __getitem__(self, rows: Array | slice) -> Array:
        numbers = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        dtype = np.result_type(np.uint8, *{column.dtype for column in self._columns})
        x = np.empty((len(numbers), self.shape[1]), dtype)

        # A few rows at a time, since turning a whole table misses the cache.
        def fill(start: int) -> None:
            some = numbers[start : start + _STACKED_ROWS]
            turned = np.array([column.take(some) for column in self._columns], dtype)
            x[start : start + _STACKED_ROWS] = turned.T

        in_threads(fill, range(0, len(x), _STACKED_ROWS))
        return x


def noted(parts: Sequence[Part], note: str) -> list[Part]:
    """`parts` with one more thing to tell the user."""
    return [replace(parts[0], notes=(*parts[0].notes, note)), *parts[1:]]


def dense(x: Matrix) -> Array:
    return x if isinstance(x, np.ndarray) else np.asarray(x.toarray())


def runs_of_rows(x: Matrix, values: int = _BLOCK_VALUES) -> list[slice]:
    """Each so short that even its float64 copy stays in the cache."""
    step = max(1, values // max(1, x.shape[1]))
    return [slice(start, start + step) for start in range(0, x.shape[0], step)]


def blocks(x: Matrix, values: int = _BLOCK_VALUES) -> Iterator[tuple[slice, Array]]:
    return ((rows, dense(x[rows])) for rows in runs_of_rows(x, values))


@cache
def _threads() -> int:
    return min(devices.usable_cores(), _MOST_THREADS)


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that is spent in NumPy or Arrow, which let other threads run meanwhile."""
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(_threads()) as pool:
        return list(pool.map(work, items))


def is_whole(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "iu" or (kind == "f" and bool((values == np.rint(values)).all()))


def square_shape(features: int) -> ImageShape | None:
    side = math.isqrt(features)
    return (side, side, 1) if side > 1 and side * side == features else None


def parse_image_shape(shape: str | Sequence[int]) -> ImageShape:
    """From `28x28`, `32x32x3` or the same numbers in a sequence."""
    text = shape if isinstance(shape, str) else "x".join(map(str, shape))
    sizes = re.split(r"\s*[xX,]\s*", text.strip())
    if len(sizes) not in (2, 3) or not all(size.isdecimal() and int(size) for size in sizes):
        raise InputError(f"--image-shape is HxW or HxWxC, as 28x28 or 32x32x3, not {text!r}.")
    height, width, channels = [*map(int, sizes), 1][:3]
    return height, width, channels


def spelt_shape(shape: ImageShape) -> str:
    return "x".join(map(str, shape))
