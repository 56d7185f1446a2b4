"""A data set, split and scaled, as every back end receives it."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gpubench.protocol import Array


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    x_train: Array
    """float32, C order, (rows, features). Images are flattened from (height, width, channels)."""
    y_train: Array
    """The labels as given: integers or text."""
    x_test: Array
    y_test: Array
    image_shape: tuple[int, int, int] | None = None
    """(height, width, channels), or None where the rows are not images."""
    notes: tuple[str, ...] = ()
    """What was read and how it was scaled, for the user to see before training."""
    showable_checksum: int | None = field(default=None, kw_only=True, repr=False)
    """Of the test rows that results may show. Unlike a flag, it lapses if the rows are replaced."""

    @property
    def is_showable(self) -> bool:
        """Whether results may hold the content of its rows: they are public, or the user asked."""
        return self.showable_checksum is not None and self.showable_checksum == self._checksum()

    def as_showable(self) -> Self:
        return replace(self, showable_checksum=self._checksum())

    def _checksum(self) -> int:
        return zlib.crc32(np.ascontiguousarray(self.x_test).data)
