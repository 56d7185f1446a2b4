"""Tables, and their CSV and Markdown. Text from users stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gpubench.lines import one_line

Cell = str | float | tuple[float, float] | None
"""Text, a number, an interval, or None for what was not measured."""

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Column:
    title: str
    number: Callable[[float], str] | None = None
    """Formats its numbers for reading. None for a column of text."""
    unit: str = ""
    """Of the bare numbers, for the header of a CSV file."""

    def text(self, cell: Cell) -> str:
        if cell is None or isinstance(cell, str):
            return cell or ""
        number = self.number or str
        return " to ".join(map(number, cell)) if isinstance(cell, tuple) else number(cell)


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its file name."""
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    n_headings: int = 0
    """Leading columns that runs of rows share. LaTeX, short of width, sets them above each run."""

    def without_empty_columns(self) -> "Table":
        kept = [
            index
            for index in range(len(self.columns))
            if any(row[index] not in (None, "") for row in self.rows)
        ]
        return replace(
            self,
            columns=[self.columns[index] for index in kept],
            rows=[[row[index] for index in kept] for row in self.rows],
        )

    def texts(self) -> list[list[str]]:
        """The rows, formatted for reading."""
        return [
            [column.text(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.rows
        ]


def to_csv(table: Table) -> str:
    """Numbers keep their full precision, and an interval takes two columns."""
    columns: list[list[Cell]] = []
    for index, column in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        title = f"{column.title} ({column.unit})" if column.unit else column.title
        if any(isinstance(cell, tuple) for cell in cells):
            columns += [
                [f"{title} {end}", *(c[side] if isinstance(c, tuple) else c for c in cells)]
                for side, end in enumerate(("low", "high"))
            ]
        else:
            columns.append([title, *cells])
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        map(_no_formula, row) for row in zip(*columns, strict=True)
    )
    return output.getvalue()


def _no_formula(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$@#!])", r"\\\1", one_line(text))


def to_markdown(table: Table) -> str:
    titles = [column.title for column in table.columns]
    header, *body = ([markdown_text(text) for text in row] for row in (titles, *table.texts()))
    rule = ["--:" if column.number else ":--" for column in table.columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
