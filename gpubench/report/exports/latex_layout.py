"""Fits a table to the page of an A4 article: which columns stand together, and how wide.

Widths are in em. They are estimated, and err on the wide side for LaTeX's default font.
"""

import math
import re
from dataclasses import dataclass
from itertools import groupby

from gpubench.report.table import Table

LINE_WIDTH = 38.5
"""Of `\\footnotesize` text in an article, whose line holds about as much at 10, 11 and 12 pt."""
COLUMN_GAP = 0.9

_NAME_WIDTH = 11.0
"""Figures move to a further panel rather than squeeze a column of text below this."""

_CHARACTER_WIDTHS = {
    **dict.fromkeys("!,.:;[]il", 0.28),
    **dict.fromkeys(" -fj", 0.34),
    **dict.fromkeys("()Irst", 0.4),
    **dict.fromkeys("cez", 0.45),
    **dict.fromkeys("$*/0123456789?_ago{}", 0.5),
    **dict.fromkeys("\"'`Sbdhknpquvxy", 0.56),
    **dict.fromkeys("BCEFJLPTZw", 0.73),
    **dict.fromkeys("#%&+<=>@ADGHKNOQRUVXYm", 0.84),
}
_OTHER_WIDTH = 1.03


@dataclass(frozen=True)
class _Demand:
    least: float
    most: float
    """The width at which nothing wraps."""


def width(text: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(character, _OTHER_WIDTH) for character in text)


def panels(table: Table) -> list[dict[int, float]]:
    """The table as narrower ones, each as the widths of its columns by their index.

    The leading columns of text name a row, so every panel repeats them.
    """
    demands = _demands(table)
    shown = range(table.n_headings, len(table.columns))
    first_figure = next((at for at in shown if table.columns[at].number), shown.stop)
    names = list(range(shown.start, first_figure))
    found: list[list[int]] = [[]]
    # "Test, paper" and "Test, ours" are read together, so neighbours that start alike stay so.
    for _, group in groupby(
        range(first_figure, shown.stop), lambda at: table.columns[at].title.split()[0].strip(",")
    ):
        alike = list(group)
        needed = [demands[at].least for at in (*names, *found[-1], *alike)]
        if found[-1] and sum(needed) > _room(len(needed)):
            found.append([])
        found[-1] += alike
    return [_widths({at: demands[at] for at in (*names, *others)}) for others in found]


def _demands(table: Table) -> list[_Demand]:
    demands = []
    for column, *cells in zip(table.columns, *table.texts(), strict=True):
        # A title wraps between its words. Figures never wrap.
        most = max(map(width, [*column.title.split(), *cells]))
        demands.append(_Demand(most if column.number else min(most, _NAME_WIDTH), most))
    return demands


def _room(n_columns: int) -> float:
    return LINE_WIDTH - COLUMN_GAP * (n_columns - 1)


def _widths(demands: dict[int, _Demand]) -> dict[int, float]:
    """Each column gets its least, and those that would wrap share what is left or lacking."""
    spare = _room(len(demands)) - sum(demand.least for demand in demands.values())
    # The square root keeps one very long cell from taking all the room.
    wishes = {at: math.sqrt(demand.most - demand.least) for at, demand in demands.items()}
    total = sum(wishes.values()) or 1
    return {
        at: min(demand.most, demand.least + spare * wishes[at] / total)
        for at, demand in demands.items()
    }


def breakable_words(text: str, room: float) -> list[list[str]]:
    """Each word, in the pieces between which a line may break.

    TeX breaks lines at spaces, which a name such as `learning_rate_init=0.001` lacks. So a word
    that is wider than its column may break after punctuation, or failing that anywhere.
    """

    def split(word: str, pattern: str) -> list[str]:
        return [word] if width(word) <= room else re.findall(pattern, word, re.DOTALL)

    return [
        [part for piece in split(word, r".+?(?:[_/=]|$)") for part in split(piece, r".{1,4}")]
        for word in text.split(" ")
    ]


def count_lines(text: str, room: float) -> int:
    """How many lines `text` takes, if each is filled before the next begins."""
    if width(text) <= room:
        return 1
    lines, used = 1, 0.0
    for pieces in breakable_words(text, room):
        for piece in pieces:
            if used + width(piece) > room:
                lines, used = lines + 1, 0.0
            used += width(piece)
        used += width(" ")
    return lines
