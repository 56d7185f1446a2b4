"""Tables whose columns have types: Parquet files and data frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpubench.data import limits
from gpubench.data.readers.arrays import check_lengths, label_vector
from gpubench.data.readers.files import reading
from gpubench.data.tables.column import SourceColumn, from_arrow
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import row_locator
from gpubench.errors import InputError


def read_parquet(path: Path) -> SourceTable:
    from pyarrow import parquet

    with reading(path):
        limits.check_file(path)
        with parquet.ParquetFile(path) as file:
            limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, str(path))
            return _from_arrow_table(file.read(), str(path))


def from_frame(frame: Any, origin: str) -> SourceTable:
    """From pandas, or any frame that offers its columns to Arrow, such as Polars'."""
    import pandas as pd

    with reading(origin):
        if isinstance(frame, pd.DataFrame):
            # Arrow refuses a column that mixes text and numbers; as text, its odd cell is named.
            mixed = frame.columns[frame.dtypes == np.dtype(object)]
            frame = frame.astype(dict.fromkeys(mixed, "string")).rename(columns=str)
            frame = frame.astype(_storable_types(frame))
        try:
            return _from_arrow_table(pa.table(frame), origin)
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"Cannot read {origin}: {error}") from error


def _storable_types(frame: Any) -> dict[str, Any]:
    """For the columns that Arrow would refuse or store as nested, such as those of `pd.cut`."""
    import pandas as pd

    types = {}
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.SparseDtype):
            types[name] = dtype.subtype
        elif isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
            types[name] = "string"
        elif isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind == "O":
            frame[name] = frame[name].astype("string").astype("category")
    return types


def from_rows(rows: Any, origin: str) -> SourceTable:
    """From a frame, or from what pandas makes one of: records, an array, or a single row."""
    import pandas as pd

    if not hasattr(rows, "columns"):
        is_one_record = isinstance(rows, pd.Series) or (
            isinstance(rows, dict) and not any(map(np.ndim, rows.values()))
        )
        if isinstance(rows, np.ndarray) and rows.ndim > 2:
            rows = rows.reshape(len(rows), -1)
        with reading(origin):
            rows = pd.DataFrame([rows] if is_one_record else rows).infer_objects()
    is_numbered = isinstance(rows, pd.DataFrame) and rows.columns.dtype.kind == "i"
    if isinstance(rows, pd.DataFrame):
        rows = rows.reset_index(drop=True)
    return replace(from_frame(rows, origin), has_header=not is_numbered)


def with_labels(table: SourceTable, labels: Any) -> SourceTable:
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
    column = from_frame(pd.DataFrame({name: y}), table.origin).columns[0]
    return replace(
        table, names=[*table.names, name], columns=[*table.columns, column], label=len(table.names)
    )


def _from_arrow_table(arrow: Any, origin: str) -> SourceTable:
    if not arrow.num_rows or not arrow.num_columns:
        raise InputError(f"{origin} has no rows.")
    names = [name.strip() for name in arrow.column_names]
    described = arrow.schema.pandas_metadata or {}
    # Parquet keeps categories that are numbers as plain numbers, and says so only here.
    declared = {
        column["field_name"]
        for column in described.get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    columns, notes = [], []
    for name, cells in zip(arrow.column_names, arrow.columns, strict=True):
        try:
            column = from_arrow(cells)
        except pa.ArrowException:
            column = SourceColumn(np.full(len(cells), np.nan))
            notes.append(f"Lists, structs and binary data are read as gaps: {name!r}.")
        is_categorical = name in declared or pa.types.is_dictionary(cells.type)
        columns.append(replace(column, is_categorical=is_categorical))
    index = described.get("index_columns", [])
    marked = frozenset(at for at, name in enumerate(arrow.column_names) if name in index)
    return SourceTable(
        origin, names, columns, row_locator(origin), index=marked, notes=tuple(notes)
    )
