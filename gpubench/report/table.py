"""A table as data, which the page shows and the exports save."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

Cell = str | float | tuple[float, float] | None
"""Text, a number, an interval, or None for what was not measured."""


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
