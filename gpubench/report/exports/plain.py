"""A table as CSV or Markdown. Text from users stays text in each."""

import csv
import io
import re

from gpubench.lines import one_line
from gpubench.report.table import Cell, Table

_FORMULA_STARTS = ("=", "+", "-", "@")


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
