"""Where the data starts in a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from statistics import median

import numpy as np

from gpubench.data.choices import TableChoices
from gpubench.data.tables.column import VALUE_GAPS, SourceColumn
from gpubench.data.tables.table import LABEL_NAMES, SourceTable
from gpubench.data.wording import Locate, fold
from gpubench.errors import InputError

SAMPLE_LINES = 100
_FIGURE = re.compile(r"\W{0,3}\d[\d\W]*([eET][\d\W]+)?Z?|\d\d?[ -][A-Za-z]{3,9}[ -]\d+")
"""Roughly a number or a date, which few names are."""
_VOTING_COLUMNS = 60
_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass(frozen=True)
class TextLine:
    number: int
    """Where it starts in the file, from 1."""
    cells: Sequence[str]

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Heading:
    width: int
    names: Sequence[str] | None
    body: Sequence[TextLine]
    """The lines of the sample that are data."""
    skipped_lines: int
    """Titles, units and the like."""
    is_guessed: bool
    has_index: bool = False


@dataclass(frozen=True)
class _Votes:
    """How many cells of a line are like the rest of their column, and how many are not."""

    alike: int
    words_among_figures: int
    rare_words: int

    @property
    def is_data(self) -> bool:
        unlike = self.words_among_figures + self.rare_words
        return self.alike > unlike or (self.alike == unlike > 0 and not self.words_among_figures)


class _Profile:
    """What the columns of the sample usually hold. In a wide table, those at both ends."""

    def __init__(self, body: Sequence[TextLine], width: int) -> None:
        half = _VOTING_COLUMNS // 2
        voting = {*range(min(half, width)), *range(max(0, width - half), width)}
        self._counts = {at: Counter(line.cells[at] for line in body) for at in voting}
        self._figures = set()
        for at, counts in self._counts.items():
            cells = [cell for cell in counts if cell.lower() not in VALUE_GAPS]
            figures = sum(counts[cell] for cell in cells if _FIGURE.fullmatch(cell))
            if figures and 2 * figures >= sum(counts[cell] for cell in cells):
                self._figures.add(at)

    def votes(self, line: TextLine) -> _Votes:
        alike = words = rare = 0
        for at, counts in self._counts.items():
            cell = line.cells[at] if at < len(line.cells) else ""
            if cell.lower() in VALUE_GAPS:
                continue
            if counts[cell] > 1 or (at in self._figures and _FIGURE.fullmatch(cell)):
                alike += 1
            elif at in self._figures:
                words += 1
            elif 2 * len(counts) <= counts.total():
                rare += 1
        return _Votes(alike, words, rare)


def find_heading(sample: Sequence[TextLine], origin: str, choices: TableChoices) -> Heading:
    """`sample` is the top of the table, without blank lines."""
    if len(sample) < 2:
        raise InputError(f"{origin} has no rows{' below its first' if sample else ''}.")
    wide = [line for line in sample if line.filled > 1] or sample
    width = Counter(len(line.cells) for line in reversed(wide)).most_common(1)[0][0]
    body = [line for line in wide if len(line.cells) == width]
    profile, usual = _Profile(body, width), median(line.filled for line in body)
    known = {*LABEL_NAMES, *(fold(name) for name in choices.column_names if not name.isdecimal())}

    def has_known_name(line: TextLine) -> bool:
        """Unlike a label of that spelling, a name does not recur in its column."""
        named = [at for at, cell in enumerate(line.cells[:width]) if fold(cell) in known]
        return any(sum(other.cells[at] == line.cells[at] for other in body) < 2 for at in named)

    def is_data(line: TextLine) -> bool:
        return profile.votes(line).is_data and not (has_known_name(line) or _is_numbered(line))

    def is_full(line: TextLine) -> bool:
        return 2 * line.filled > usual

    start = next((at for at, line in enumerate(sample) if is_full(line) and is_data(line)), None)
    top = sample[:2] if start is None else sample[:start]
    headers = [line for line in top if is_full(line) and line.filled >= min(2, width)]
    if not headers:
        if not choices.header:
            titles = next((at for at, line in enumerate(top) if is_data(line)), start or 0)
            return Heading(width, None, sample[titles:], titles, choices.header is None)
        headers = [sample[start or 0]]

    def rank(line: TextLine) -> tuple[int, bool, bool]:
        # The first cell is left out, since it is empty above an index.
        names = len(set(filter(None, line.cells[1:]))) if line.filled <= width else 0
        return names, has_known_name(line), not any(map(_UNIT.fullmatch, line.cells))

    header = max(headers, key=rank)
    for rival in headers:
        if rival is not header and rank(rival) == rank(header):
            if rival.number > header.number + 1:  # A blank line sets a title apart.
                header = rival
            elif profile.votes(rival).words_among_figures:
                raise InputError(
                    f"{origin}: lines {header.number} and {rival.number} both look like a "
                    "header. Keep one row of column names, then the data."
                )
    at = sample.index(header)
    if choices.header is False:
        return Heading(width, None, sample[at:], at, is_guessed=False)
    rows = list(sample[at + 1 :])
    while len(rows) > 1 and _is_units(rows[0], profile):
        del rows[0]
    if not rows:
        raise InputError(f"{origin} has a header but no rows.")
    label_names = {*LABEL_NAMES, fold(choices.label or "label")}
    has_label_name = not label_names.isdisjoint(map(fold, header.cells))
    names, has_index = _column_names(header, width, rows, origin, has_label_name)
    return Heading(width, names, rows, len(sample) - len(rows) - 1, False, has_index)


def _is_numbered(line: TextLine) -> bool:
    """Whether this is the header that pandas gives to columns without names."""
    numbers = [cell for cell in line.cells if _FIGURE.fullmatch(cell)]
    counted = numbers == [str(at) for at in range(len(numbers))]
    return counted and (len(numbers) > 4 or (len(numbers) > 1 and not line.cells[0]))


def _is_units(line: TextLine, profile: _Profile) -> bool:
    votes = profile.votes(line)
    is_void = all(cell.lower() in VALUE_GAPS for cell in line.cells)
    return is_void or (not votes.alike and votes.words_among_figures > 0)


def _column_names(
    header: TextLine, width: int, rows: Sequence[TextLine], origin: str, names_a_label: bool
) -> tuple[list[str], bool]:
    """The names, and whether a first column without a name holds row names."""
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]  # numpy.savetxt's mark
    if not any(names[width:]) and not any(any(row.cells[len(names) : width]) for row in rows):
        return (names + [""] * width)[:width], True
    # R gives its row names no heading, and people forget that of the label.
    first, last = (len({row.cells[at] for row in rows}) for at in (0, -1))
    has_row_names = first == len(rows) and (2 * last > len(rows) or "." not in rows[0].cells[0])
    if len(names) != width - 1 or (names_a_label and not has_row_names):
        raise InputError(
            f"{origin}, line {header.number}: the header has {len(names)} names but the rows have "
            f"{width} cells. Give each column one name, and quote cells that hold the separator."
        )
    if has_row_names:
        return ["", *names], True
    is_last = 2 * last <= len(rows) < 2 * first
    return ([*names, "label"] if is_last else ["label", *names]), False


def headed_table(
    origin: str, heading: Heading, columns: Sequence[SourceColumn], locate: Locate
) -> SourceTable:
    """Without the columns that have neither a name nor a value, such as a trailing separator's."""
    header = heading.names or [""] * heading.width
    kept = [at for at, name in enumerate(header) if name or not _is_void(columns[at])]
    if not kept or not len(columns[0]):
        raise InputError(f"{origin} has no rows.")
    note = f"Skipped {heading.skipped_lines} line(s) of text above the table in {origin}."
    return SourceTable(
        origin,
        names=[header[at] or _placeholder(at, heading) for at in kept],
        columns=[columns[at] for at in kept],
        locate=locate,
        has_header=heading.names is not None,
        is_header_guessed=heading.is_guessed,
        index=frozenset([0] if heading.has_index and not header[kept[0]] else []),
        notes=(note,) if heading.skipped_lines else (),
    )


def _is_void(column: SourceColumn) -> bool:
    if column.is_text:
        return bool(column.is_gap.all())
    return column.values.dtype.kind == "f" and bool(np.isnan(column.values).all())


def _placeholder(at: int, heading: Heading) -> str:
    if heading.names is None:
        return str(at + 1)
    names = (f"Unnamed: {at}" + (f".{copy}" if copy else "") for copy in count())  # As pandas does.
    return next(name for name in names if name not in heading.names)
