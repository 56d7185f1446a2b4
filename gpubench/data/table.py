"""Columns of numbers or text, whether from a text file, from Parquet or from a data frame."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpubench.data.labels import fold
from gpubench.data.part import Locate
from gpubench.protocol import Array


@dataclass(frozen=True, eq=False)
class Table:
    origin: str
    names: Sequence[str]
    """A column without a name is called by its number, from 1."""
    columns: Sequence[Array]
    """Numbers with NaN for an empty cell, or objects: text, and None for an empty cell."""
    locate: Locate
    has_header: bool = True
    index: frozenset[int] = frozenset()
    """The columns that the source marks as row names."""
    notes: tuple[str, ...] = ()
    label: int | None = None
    """The column that holds the labels which were given beside a data frame."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, the only one that differs just in case."""
        if name in self.names:
            return self.names.index(name)
        alike = [at for at, other in enumerate(self.names) if fold(other) == fold(name)]
        return alike[0] if len(alike) == 1 else None


def is_text(column: Array) -> bool:
    return column.dtype.kind == "O"


def is_whole(column: Array) -> bool:
    kind = column.dtype.kind
    return kind in "iu" or (kind == "f" and bool((column == np.rint(column)).all()))


def empty_cells(column: Array) -> Array:
    if is_text(column):
        return np.array([cell is None for cell in column], bool)
    return np.isnan(column) if column.dtype.kind == "f" else np.zeros(len(column), bool)


def from_arrow(column: Any, decimal: str = ".") -> Array:
    """An Arrow column in the form of `Table.columns`. Bytes stay bytes, to spare memory."""
    import pyarrow as pa

    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    elif not any(
        test(column.type)
        for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    ):
        column = _text_or_numbers(column.cast(pa.large_string()), decimal)
    if pa.types.is_boolean(column.type) and column.null_count:
        column = column.cast(pa.uint8())
    values: Array = column.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "i" and len(values) and values.min() >= 0 and values.max() <= 255:
        return values.astype(np.uint8)
    return values


def _text_or_numbers(text: Any, decimal: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.equal(text, ""), None, text)
    plain = text
    if decimal == ",":  # Then 1.200 is not 1.2, and must stay text to be refused.
        plain = pc.replace_substring(pc.replace_substring(text, ".", " "), ",", ".")
    for numeric in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            return plain.cast(numeric)
    return text
