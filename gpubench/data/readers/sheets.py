"""Spreadsheets: xlsx, xls and ods, read by calamine."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from gpubench.data import limits
from gpubench.data.choices import TableChoices
from gpubench.data.readers.files import reading
from gpubench.data.readers.frames import from_frame
from gpubench.data.readers.heading import SAMPLE_LINES, TextLine, find_heading, headed_table
from gpubench.data.tables.footers import without_footers
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import fold, listed
from gpubench.errors import InputError, unknown

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_BYTES_PER_CELL = 64
_MIN_RIVAL_ROWS = 10


def read_sheet(path: Path, choices: TableChoices) -> SourceTable:
    with reading(path):
        limits.check_file(path)
        _check_size(path)
        try:
            with CalamineWorkbook.from_path(path) as book:
                name, rivals = _chosen(book, path, choices.sheet)
                rows = _sheet(book, name).to_python(skip_empty_area=False)
        except CalamineError as error:
            raise InputError(f"Cannot read {path}: {error}") from error
    origin = f"{path}, sheet {name!r}" if rivals else str(path)
    filled = {number: row for number, row in enumerate(rows, 1) if any(c != "" for c in row)}
    top = list(filled)[:SAMPLE_LINES]
    sample = [TextLine(n, [str(_plain(cell)).strip() for cell in filled[n]]) for n in top]
    heading = find_heading(sample, origin, choices)
    numbers = [number for number in filled if number >= heading.body[0].number]
    by_column = zip(*(filled[number] for number in numbers), strict=True)
    frame = pd.DataFrame(dict(enumerate(map(_series, by_column))))
    columns = from_frame(frame, origin).columns
    table = headed_table(origin, heading, columns, lambda row: f"{origin}, row {numbers[row]}")
    if rivals:
        table = replace(table, notes=(*table.notes, f"Read the sheet {name!r}; see --sheet."))
    return without_footers(table)


def _check_size(path: Path) -> None:
    """calamine holds every cell up to the last one, however few are filled."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        limits.check_bytes(sum(item.file_size for item in archive.infolist()), str(path))
        for item in archive.infolist():
            with archive.open(item) as member:
                if last := _LAST_CELL.search(member.read(4096)):
                    letters = enumerate(reversed(last[1]))
                    width = sum(26**power * (letter - ord("A") + 1) for power, letter in letters)
                    what = f"{path}, up to its cell {(last[1] + last[2]).decode()},"
                    limits.check_bytes(_BYTES_PER_CELL * width * int(last[2]), what)


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _chosen(book: Any, path: Path, wanted: str | None) -> tuple[str, bool]:
    """The sheet with the table, and whether there are others."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for name in names:
            if fold(name) == fold(wanted):
                return name, len(names) > 1
        raise InputError(f"{path}: {unknown('sheet', wanted, names)}")
    if len(names) == 1:
        return names[0], False
    sheets = sorted((_sheet(book, name) for name in names), key=lambda s: -s.height * s.width)
    least = max(_MIN_RIVAL_ROWS, sheets[0].height / 10)
    tables = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height >= least]
    if len(tables) > 1:
        raise InputError(f"{path} has tables on the sheets {listed(tables)}. Choose with --sheet.")
    return (tables or [sheets[0].name])[0], True


def _plain(cell: Any) -> Any:
    """A sheet has only floats, but among words its 2.0 was typed as 2."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )


def _series(cells: Sequence[Any]) -> Any:
    values = [None if cell == "" else cell for cell in cells]
    if {type(value) for value in values} <= {int, float, type(None)}:
        return pd.Series(values, dtype=float)
    return pd.Series([_plain(value) for value in values], dtype=object)
