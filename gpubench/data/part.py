"""Rows as a reader found them, before the split and the scaling."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from gpubench.errors import InputError
from gpubench.protocol import Array

ImageShape: TypeAlias = tuple[int, int, int]
Locate: TypeAlias = Callable[[int], str]
"""Says where a row is in its source, as `iris.csv, line 7`."""


@dataclass(frozen=True, eq=False)
class Part:
    origin: str
    x: Array
    """(rows, features), finite, in any numeric type."""
    y: Array
    """int64 or text."""
    image_shape: ImageShape | None = None
    pixel_names: bool = False
    """The columns are named as pixels, whether or not their number gives a shape."""
    feature_names: tuple[str, ...] | None = None
    label_column: str | None = None
    groups: Array | None = None
    notes: tuple[str, ...] = ()

    def take(self, rows: Array) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], groups=groups)


def noted(parts: Sequence[Part], note: str) -> list[Part]:
    """`parts` with one more thing to tell the user."""
    return [replace(parts[0], notes=(*parts[0].notes, note)), *parts[1:]]


def row_locator(origin: str) -> Locate:
    return lambda row: f"{origin}, row {row + 1}"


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


def listed(names: Sequence[object], most: int = 6) -> str:
    """A few of the user's names for a message, quoted so that no control character is live."""
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def spelt_shape(shape: ImageShape) -> str:
    return "x".join(map(str, shape))
