"""A table as LaTeX that fits an A4 article, and needs no package but booktabs."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, zip_longest

from gpubench.lines import one_line
from gpubench.report.exports.latex_layout import (
    COLUMN_GAP,
    LINE_WIDTH,
    breakable_words,
    count_lines,
    panels,
    width,
)
from gpubench.report.table import Column, Table

MAX_LINES = 42
"""Of one `tabular`, which TeX cannot break across pages. A page at 12 pt holds 49."""

_MAX_CELL_LINES = 20
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # TeX would curl these, or join one to a "!" or a "?".
        '"': r'\texttt{"}',
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        # After a line break, these two would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
    }
)

Widths = Mapping[int, float]
"""By the index of each column in a panel."""


def to_latex(table: Table) -> str:
    """One `tabular`, or several below each other where the table is too wide or too long."""
    tabulars = [
        _tabular(table.columns, widths, rows)
        for widths in panels(table)
        for rows in _pages(table, widths)
    ]
    body = "\\par\\medskip\n".join(tabulars)
    settings = rf"\footnotesize\frenchspacing\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}em}}"
    return f"\\begingroup{settings}%\n{body}\\par\\endgroup\n"


def escaped(text: str) -> str:
    # A pair of hyphens or commas would become one dash or quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", one_line(text).translate(_ESCAPES))


def _tabular(columns: Sequence[Column], widths: Widths, rows: Sequence[str]) -> str:
    shapes = "".join("r" if columns[at].number else f"p{{{em:.2f}em}}" for at, em in widths.items())
    header = " & ".join(_title(columns[at], em) for at, em in widths.items())
    lines = [
        rf"\noindent\begin{{tabular}}{{@{{}}{shapes}@{{}}}}",
        r"\toprule",
        header + r" \tabularnewline",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _title(column: Column, room: float) -> str:
    if not column.number or width(column.title) <= room:
        return _cell(column, column.title, room)
    words = r"\\".join(map(escaped, column.title.split()))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{words}\end{{tabular}}"


def _cell(column: Column, text: str, room: float) -> str:
    return escaped(text) if column.number or width(text) <= room else _wrapping(text, room)


def _wrapping(text: str, room: float) -> str:
    words = (r"\allowbreak{}".join(map(escaped, pieces)) for pieces in breakable_words(text, room))
    return r"\raggedright " + " ".join(words)


def _pages(table: Table, widths: Widths) -> Iterator[list[str]]:
    """The rows, in runs that each fit a page. Every run opens with its heading, if it has one."""
    page: list[str] = []
    used = 0.0
    for names, rows in groupby(table.texts(), lambda row: row[: table.n_headings]):
        heading, heading_lines = _heading(table.columns, names, len(widths))
        is_headed = False
        for row in (part for whole in rows for part in _continued(whole, widths)):
            lines = max(count_lines(row[at], em) for at, em in widths.items())
            if page and used + lines + (0 if is_headed else heading_lines) > MAX_LINES:
                yield page
                page, used, is_headed = [], 0, False
            if not is_headed:
                page, used, is_headed = page + heading, used + heading_lines, True
            cells = (_cell(table.columns[at], row[at], em) for at, em in widths.items())
            page.append(" & ".join(cells) + r" \tabularnewline")
            used += lines
    yield page


def _heading(columns: Sequence[Column], names: Sequence[str], span: int) -> tuple[list[str], float]:
    """A row across the table, and its height in lines. Nothing where there are no `names`."""
    if not names:
        return [], 0
    text = f"{columns[0].title} {'; '.join(names)}"
    shape, cell = f"@{{}}p{{{LINE_WIDTH}em}}@{{}}", _wrapping(text, LINE_WIDTH)
    row = rf"\multicolumn{{{span}}}{{{shape}}}{{\itshape{cell}}} \tabularnewline"
    return [r"\addlinespace[0.25em]", row], count_lines(text, LINE_WIDTH) + 0.25


def _continued(row: Sequence[str], widths: Widths) -> list[list[str]]:
    """The row, or several where a cell is so long that it may have to go on over the page."""
    cells = []
    for at, text in enumerate(row):
        lines = count_lines(text, widths.get(at, LINE_WIDTH))
        is_long = lines > _MAX_CELL_LINES
        cells.append(
            textwrap.wrap(text, len(text) * _MAX_CELL_LINES // lines) if is_long else [text]
        )
    return [list(part) for part in zip_longest(*cells, fillvalue="")]
