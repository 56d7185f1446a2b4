"""Tables whose columns have types: Parquet files and data frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpubench.data import limits
from gpubench.data.arrays import check_lengths, label_vector
from gpubench.data.files import reading
from gpubench.data.part import row_locator
from gpubench.data.table import Table, from_arrow
from gpubench.errors import InputError


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with reading(path):
        limits.check_file(path)
        with parquet.ParquetFile(path) as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, str(path))
            return _from_arrow_table(file.read(), str(path))


def from_frame(frame: Any, origin: str) -> Table:
    """From pandas, or any frame that offers its columns to Arrow, such as Polars'."""
    import pandas as pd

    with reading(origin):
        if isinstance(frame, pd.DataFrame):
            # Arrow refuses a column that mixes text and numbers; as text, its odd cell is named.
            mixed = frame.columns[frame.dtypes == np.dtype(object)]
            frame = frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str)
        try:
            return _from_arrow_table(pa.table(frame), origin)
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"Cannot read {origin}: {error}") from error


def with_labels(table: Table, labels: Any) -> Table:
    """The table with `labels` as one more column."""
    import pandas as pd

    named = labels.to_frame() if isinstance(labels, pd.Series) else labels
    for name in named.columns if isinstance(named, pd.DataFrame) else ():
        if name in table.names:
            raise InputError(
                f"The labels {name!r} are also a column of the features. Give the frame alone, "
                f"with label={name!r}."
            )
    y = label_vector(labels, table.origin)
    check_lengths(table.rows, len(y), table.origin)
    name = "y"
    while table.find(name) is not None:
        name += "_"
    return replace(
        table, names=[*table.names, name], columns=[*table.columns, y], label=len(table.names)
    )


def _from_arrow_table(arrow: Any, origin: str) -> Table:
    if not arrow.num_rows or not arrow.num_columns:
        raise InputError(f"{origin} has no rows.")
    names = [name.strip() for name in arrow.column_names]
    index = (arrow.schema.pandas_metadata or {}).get("index_columns", [])
    columns = []
    for column in arrow.columns:
        try:
            columns.append(from_arrow(column))
        except pa.ArrowException:  # Lists, structs and binary data: fine if they are dropped.
            columns.append(np.full(len(column), f"<{column.type}>", object))
    marked = frozenset(at for at, name in enumerate(arrow.column_names) if name in index)
    return Table(origin, names, columns, row_locator(origin), index=marked)
