"""Columns that are named as the pixels of an image."""

import re
from collections.abc import Mapping

from gpubench.data.part import square_shape
from gpubench.data.wording import fold
from gpubench.protocol import ImageShape

_PIXEL = re.compile(r"(?:pixel|pix|px)[ _.]?(\d+)")
# 1x1 or pixel_1_1, but not 2024_01.
_GRID_PIXEL = re.compile(r"(?:pixel[ _.]?|(?=\d+x))(\d+)[x_](\d+)")


def is_pixel(name: str) -> bool:
    return bool(_PIXEL.fullmatch(fold(name)) or _GRID_PIXEL.fullmatch(fold(name)))


def pixel_order(names: Mapping[int, str]) -> tuple[list[int], ImageShape | None] | None:
    """If all the columns are named as pixels: them row by row, and the shape that they fill."""
    for pattern in (_PIXEL, _GRID_PIXEL):
        matches = [pattern.fullmatch(fold(name)) for name in names.values()]
        places = [tuple(map(int, match.groups())) for match in matches if match]
        if len(places) < len(names):
            continue
        ordered = [at for _, at in sorted(zip(places, names, strict=True))]
        if pattern is _PIXEL:
            return ordered, square_shape(len(names))
        height, width = (len(set(axis)) for axis in zip(*places, strict=True))
        return ordered, (height, width, 1) if height * width == len(names) else None
    return None
