"""CSV and other delimited text, parsed by Arrow."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gpubench.data import limits
from gpubench.data.choices import TableChoices
from gpubench.data.part import in_threads
from gpubench.data.readers.dialect import as_delimited, as_utf8, lines_of, sample_lines
from gpubench.data.readers.heading import Heading, TextLine, find_heading, headed_table
from gpubench.data.tables.column import from_arrow
from gpubench.data.tables.footers import MOST_FOOTERS, without_footers
from gpubench.data.tables.numbers import evident_mark
from gpubench.data.tables.table import LABEL_NAMES, SourceTable
from gpubench.data.wording import fold
from gpubench.errors import InputError

_LINE_END = re.compile(rb"\r\n|\r|\n")
_LEADING_ZERO = re.compile(r"0\d+")
_BYTES = frozenset(map(str, range(256)))
_MIN_BLOCK_BYTES = 2**20
_BLOCK_BYTES_PER_COLUMN = 10_000
_COMMONEST_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?"]
"""Arrow reads these among numbers at full speed. `SourceColumn` knows the rarer spellings."""
_TEXT = pa.dictionary(pa.int32(), pa.string())
_NO_MARK = "\x01"
"""As the decimal mark, it leaves each column with a point or a comma as text, for a closer look."""


def read_delimited(content: bytes, origin: str, choices: TableChoices) -> SourceTable:
    content, notes = as_utf8(content, origin, choices.encoding)
    try:
        content, delimiter = as_delimited(content, choices.delimiter)
        heading = find_heading(sample_lines(content, delimiter), origin, choices)
        limits.check_shape(1, heading.width - 1, origin)
        lines = partial(_data_lines, content, delimiter, heading)
        evident = evident_mark(cell for line in heading.body for cell in line.cells)
        # Where commas divide the cells, the decimal mark is a point.
        usual = "." if delimiter == "," else None
        decimal = choices.decimal or evident or usual or _NO_MARK
        parse = partial(_parse, heading=heading, choices=choices, decimal=decimal)
        arrow, start = None, _data_offset(content, heading)
        has_quotes = content.find(b'"', start) >= 0
        # Arrow takes a quotation mark after a space for text.
        if not (has_quotes and f'{delimiter} "'.encode() in content):
            with suppress(pa.ArrowInvalid):
                arrow = parse(pa.py_buffer(content)[start:], delimiter, has_quotes)
        if arrow is None:
            arrow = parse(_tidied(lines(), heading.width, delimiter, origin), ",", True)
        columns = in_threads(from_arrow, _without_blank_rows(arrow).columns)
        if has_quotes and any(_breaks_lines(column.texts) for column in columns):
            sum(1 for _ in lines(strict=True))  # An unclosed quote swallows the rows below it.
    except csv.Error as error:
        raise InputError(f"{origin}, {error}. Close the quotation mark in that row.") from None
    except pa.ArrowInvalid as error:
        raise InputError(f"Cannot read {origin}: {str(error)[:200]}") from None
    table = headed_table(origin, heading, columns, partial(_locate, lines, origin))
    notes += table.notes
    return without_footers(
        replace(table, notes=tuple(notes), evident_decimal=evident, usual_decimal=usual)
    )


def _data_offset(content: bytes, heading: Heading) -> int:
    ends = list(islice(_LINE_END.finditer(content), heading.body[0].number - 1))
    return ends[-1].end() if ends else 0


def _parse(
    rows: Any,
    delimiter: str,
    has_quotes: bool,
    heading: Heading,
    choices: TableChoices,
    decimal: str,
) -> Any:
    def read(types: dict[int, Any]) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(rows),
            arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(heading.width)],
                block_size=min(
                    2**30, max(_MIN_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * heading.width)
                ),
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            arrow_csv.ConvertOptions(
                column_types={str(at): kind for at, kind in types.items()},
                null_values=_COMMONEST_GAPS,
                decimal_point=decimal,
                auto_dict_encode=True,
                auto_dict_max_cardinality=1000,
                check_utf8=False,
            ),
        )

    blank = f' \t"{delimiter}'
    sample = [line.cells for line in heading.body if len(line.cells) == heading.width]
    by_column = [set(cells) for cells in zip(*sample, strict=True)]
    as_written = dict.fromkeys(_possible_labels(heading, by_column, len(sample), choices), _TEXT)
    # Pixels parsed straight to bytes take an eighth of the memory. A later row may not fit.
    as_bytes = {at: pa.uint8() for at, cells in enumerate(by_column) if cells <= _BYTES}
    if 2 * len(as_bytes) > heading.width:
        with suppress(pa.ArrowInvalid):
            return read(as_bytes | as_written)
    return read(as_written)


def _possible_labels(
    heading: Heading, by_column: Sequence[set[str]], rows: int, choices: TableChoices
) -> Iterator[int]:
    """The columns whose spelling may matter, since `01` and `1` are different classes."""
    named = {*LABEL_NAMES, *map(fold, choices.column_names)}
    for at, cells in enumerate(by_column):
        is_named = not named.isdisjoint(
            {str(at + 1), fold(heading.names[at]) if heading.names else ""}
        )
        is_at_an_end = at < 2 or at >= heading.width - 2
        has_zeros = not cells <= _BYTES and any(map(_LEADING_ZERO.fullmatch, cells))
        if is_named or has_zeros or (is_at_an_end and 2 * len(cells) <= rows):
            yield at


def _tidied(lines: Iterator[TextLine], width: int, delimiter: str, origin: str) -> bytes:
    """The lines as plain CSV, each with `width` cells."""
    text = io.StringIO()
    writer, remarks = csv.writer(text), list[TextLine]()
    for line in lines:
        cells = list(line.cells)
        if len(cells) == 1 < width and len(remarks) < MOST_FOOTERS:
            remarks.append(line)
            cells += [""] * (width - 1)
        elif remarks:  # It was not below the table, but within it.
            raise _ragged(remarks[0], width, origin)
        elif len(cells) > width and delimiter == "\t" and line.filled == width:
            cells = list(filter(None, cells))  # Tabs were doubled to line the columns up.
        elif len(cells) < width or any(cells[width:]):
            raise _ragged(line, width, origin)
        writer.writerow(cells[:width])
    return text.getvalue().encode()


def _ragged(line: TextLine, width: int, origin: str) -> InputError:
    return InputError(
        f"{origin}, line {line.number}: {len(line.cells)} cell(s) where the other rows have "
        f"{width}. Complete or remove the line, and quote cells that hold the separator. If the "
        "separator was mistaken, give --delimiter."
    )


def _without_blank_rows(arrow: Any) -> Any:
    """Spreadsheets save an empty row as bare separators."""
    blank = np.ones(arrow.num_rows, bool)
    for cells in sorted(arrow.columns, key=lambda cells: cells.type == _TEXT or cells.null_count):
        rows = cells.filter(blank) if not blank.all() else cells
        if cells.type in (_TEXT, pa.string()):
            empty = pc.equal(pc.utf8_trim_whitespace(rows.cast(pa.string())), "")
        else:
            empty = rows.is_null()
        blank[blank] = empty.to_numpy()
        if not blank.any():
            return arrow
    return arrow.filter(~blank)


def _breaks_lines(texts: Any) -> bool:
    return texts is not None and bool(pc.any(pc.match_substring_regex(texts, "[\r\n]")).as_py())


def _data_lines(
    content: bytes, delimiter: str, heading: Heading, strict: bool = False
) -> Iterator[TextLine]:
    lines = lines_of(content, delimiter, strict)
    return (line for line in lines if line.number >= heading.body[0].number)


def _locate(lines: partial[Iterator[TextLine]], origin: str, row: int) -> str:
    try:
        return f"{origin}, line {next(islice(lines(), row, None)).number}"
    except (csv.Error, StopIteration):
        return f"{origin}, row {row + 1}"
