"""Rows below a table that are not data: totals, and remarks."""

from dataclasses import replace

import numpy as np

from gpubench.data.tables.column import SourceColumn
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import fold

SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "mean", "average"}
MOST_FOOTERS = 10


def without_footers(table: SourceTable) -> SourceTable:
    rows = table.rows
    while table.rows > max(2, rows - MOST_FOOTERS) and _ends_in_a_footer(table):
        table = replace(table, columns=[column.take(slice(-1)) for column in table.columns])
    if table.rows == rows:
        return table
    note = f"Skipped {rows - table.rows} row(s) of totals or remarks below {table.origin}'s table."
    return replace(table, notes=(*table.notes, note))


def is_summary_word(cell: str) -> bool:
    return fold(cell).rstrip(":") in SUMMARY_WORDS


def _ends_in_a_footer(table: SourceTable) -> bool:
    filled = [column for column in table.columns if column.cell(-1) not in ("", "nan", "NaT")]
    words = [c for c in filled if c.is_text and c.counts[c.values[-1]] == 1]
    if len(filled) == 1 and len(table.columns) > 2:
        return words == [table.columns[0]] and bool(np.isnan(words[0].rough_numbers[-1]))
    if not (titles := [column for column in words if is_summary_word(column.cell(-1))]):
        return False
    opens_a_row_with_holes = titles[0] is filled[0] and len(filled) < len(table.columns)
    return opens_a_row_with_holes or any(map(_ends_in_its_sum, filled))


def _ends_in_its_sum(column: SourceColumn) -> bool:
    numbers = column.rough_numbers
    if numbers.dtype.kind not in "iuf" or not numbers[-1]:
        return False
    return bool(np.isclose(np.nansum(numbers[:-1], dtype=np.float64), numbers[-1], rtol=1e-4))
