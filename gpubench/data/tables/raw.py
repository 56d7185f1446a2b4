"""A table's rows as a data frame, for a user's pipeline that does its own preparation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from gpubench.data.schema import Kind
from gpubench.data.tables.column import SourceColumn
from gpubench.protocol import Array


@dataclass(frozen=True, eq=False)
class RawRows:
    columns: Mapping[str, SourceColumn]
    """Of the whole table. No row is copied until a frame is asked for."""
    rows: Array

    def take(self, rows: Array | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def frame(self) -> Any:
        import pandas as pd

        series = {}
        for name, column in self.columns.items():
            cells = column.values[self.rows]
            if column.is_text:
                texts = np.where(column.is_gap, np.nan, column.texts.to_numpy(zero_copy_only=False))
                cells = texts[cells]
            elif cells.dtype == np.uint8:
                cells = cells.astype(np.int64)  # A user's arithmetic would wrap around at 256.
            series[name] = pd.Series(cells, dtype="category" if column.is_categorical else None)
        return pd.DataFrame(series)

    def holds(self, text: str) -> bool:
        """Whether any cell of text holds this."""
        texts = (column.texts for column in self.columns.values() if column.is_text)
        return bool(text) and any(
            pc.any(pc.match_substring(cells, text)).as_py() for cells in texts
        )


def typed(column: SourceColumn, kind: Kind, cells: Array) -> SourceColumn:
    """Numbers and dates that were read from text get their types. Words stay as written."""
    if not column.is_text or kind not in (Kind.NUMBER, Kind.DATE):
        return column
    return SourceColumn(
        cells if kind is Kind.NUMBER else np.rint(cells * 1000).astype("datetime64[ms]")
    )
