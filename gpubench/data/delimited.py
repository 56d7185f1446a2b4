"""CSV and TSV, parsed by Arrow."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpubench.data import limits
from gpubench.data.layout import Layout, Row, find_layout, rows_of
from gpubench.data.table import Table, empty_cells, from_arrow, is_text
from gpubench.errors import InputError
from gpubench.protocol import Array

_LINE_END = re.compile(rb"\r\n|\r|\n")
_MIN_BLOCK_BYTES = 2**23


def read_delimited(content: bytes, origin: str, known_names: Collection[str]) -> Table:
    _check_utf8(content, origin)
    layout = find_layout(content, origin, known_names)
    limits.check_shape(1, layout.width - 1, origin)
    start = _data_offset(content, layout)
    decimal = "," if _has_decimal_commas(content, start, layout.delimiter) else "."
    try:
        arrow = _parse(pa.py_buffer(content)[start:], layout, b'"' in content, decimal)
    except pa.ArrowInvalid as error:
        _check_rows(content, layout, origin)
        raise InputError(f"Cannot read {origin}: {str(error)[:200]}") from None
    columns = _columns(arrow, decimal)
    texts = (cell for column in columns if is_text(column) for cell in column if cell)
    if b'"' in content and any("\n" in cell or "\r" in cell for cell in texts):
        _check_rows(content, layout, origin)  # An unclosed quote swallows the rows below it.

    header = layout.header or [""] * layout.width
    kept = [at for at, name in enumerate(header) if name or not empty_cells(columns[at]).all()]
    has_index = layout.header is not None and not header[0] and kept[0] == 0
    note = f"Skipped {layout.title_lines} line(s) of text above the table in {origin}."
    return Table(
        origin,
        names=[header[at] or _placeholder(at, layout) for at in kept],
        columns=[columns[at] for at in kept],
        locate=partial(_locate, content, layout, origin),
        has_header=layout.header is not None,
        index=frozenset([0] if has_index else []),
        notes=(note,) if layout.title_lines else (),
    )


def _placeholder(at: int, layout: Layout) -> str:
    if layout.header is None:
        return str(at + 1)
    names = (f"Unnamed: {at}" + (f".{copy}" if copy else "") for copy in count())  # As pandas does.
    return next(name for name in names if name not in layout.header)


def _check_utf8(content: bytes, origin: str) -> None:
    try:
        if not content.isascii():
            content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{origin}, line {line}: this is not UTF-8 text. Save the table as CSV UTF-8. The "
            "other formats are Parquet, npz, LIBSVM, IDX and folders of images."
        ) from None


def _data_offset(content: bytes, layout: Layout) -> int:
    start = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
    for line_end in islice(_LINE_END.finditer(content), layout.first_line - 1):
        start = line_end.end()
    return start


def _parse(rows: Any, layout: Layout, has_quotes: bool, decimal: str) -> Any:
    # Pixels parsed straight to bytes take an eighth of the memory. A later row may not fit.
    if 2 * len(layout.byte_columns) > layout.width:
        with suppress(pa.ArrowInvalid):
            types = {str(at): pa.uint8() for at in layout.byte_columns}
            return _parse_as(types, rows, layout, has_quotes, decimal)
    return _parse_as({}, rows, layout, has_quotes, decimal)


def _parse_as(
    types: dict[str, Any], rows: Any, layout: Layout, has_quotes: bool, decimal: str
) -> Any:
    blank = f' \t"{layout.delimiter}'
    return arrow_csv.read_csv(
        pa.BufferReader(rows),
        arrow_csv.ReadOptions(
            column_names=[str(at) for at in range(layout.width)],
            block_size=max(_MIN_BLOCK_BYTES, 100 * layout.width),
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=has_quotes,
            invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
        ),
        arrow_csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, decimal_point=decimal
        ),
    )


def _has_decimal_commas(content: bytes, start: int, delimiter: str) -> bool:
    """Outside semicolon files `1,200` may mean twelve hundred, so it is no evidence."""
    if delimiter == ",":
        # Only a quoted cell can hold a comma, and a search that starts at quotes is quick.
        quoted = rb'"[+-]?(?:0,\d+|\d+,(?:\d\d?|\d{4,}))(?:[eE][+-]?\d+)?"'
        return re.compile(quoted).search(content, start) is not None
    digits = r"\d+" if delimiter == ";" else r"(?:(?<=\D0,)\d+|\d\d?|\d{4,})"
    end = rf'"? *(?:[{delimiter}\r\n]|$)'
    pattern = re.compile(rf",(?<=\d,){digits}(?:[eE][+-]?\d+)?{end}".encode())
    return pattern.search(content, start) is not None


def _columns(arrow: Any, decimal: str) -> list[Array]:
    """Without the empty rows, which spreadsheets save as bare separators."""
    columns = [from_arrow(column, decimal) for column in arrow.columns]
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank &= empty_cells(column)
        if not blank.any():
            return columns
    # Converted anew, since the gaps turned whole numbers and truth values into floats.
    return [from_arrow(column, decimal) for column in arrow.filter(~blank).columns]


def _data_rows(content: bytes, layout: Layout, strict: bool = False) -> Iterator[Row]:
    rows = rows_of(content, layout.delimiter, strict)
    return (row for row in rows if row.line >= layout.first_line)


def _locate(content: bytes, layout: Layout, origin: str, row: int) -> str:
    try:
        return f"{origin}, line {next(islice(_data_rows(content, layout), row, None)).line}"
    except (csv.Error, StopIteration):
        return f"{origin}, row {row + 1}"


def _check_rows(content: bytes, layout: Layout, origin: str) -> None:
    try:
        for row in _data_rows(content, layout, strict=True):
            if len(row.cells) != layout.width:
                raise InputError(
                    f"{origin}, line {row.line}: {len(row.cells)} cell(s) where the other rows "
                    f"have {layout.width}. Complete or remove the line, and quote cells that "
                    "hold the separator."
                )
    except csv.Error as error:
        raise InputError(f"{origin}, {error}. Close the quotation mark in that row.") from None
