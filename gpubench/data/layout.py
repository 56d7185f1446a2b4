"""Where the table is in a text file: its separator, its header and its first row of data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from gpubench.data.labels import fold
from gpubench.errors import InputError

_DELIMITERS = "\t;,| "
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_BYTES = frozenset(map(str, range(256)))
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 50_000


@dataclass(frozen=True)
class Row:
    line: int
    """Where it starts, from 1."""
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    header: Sequence[str] | None
    first_line: int
    """Of the data."""
    title_lines: int
    """The lines with text that stand above the table."""
    byte_columns: Sequence[int]
    """The columns whose first rows are all whole numbers from 0 to 255."""


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def rows_of(content: bytes, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """The rows that are not blank. Slow, so only for the top of a file or to place an error."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            row = Row(line, [cell.strip() for cell in cells])
            if row.filled:
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _sample(content: bytes, delimiter: str) -> list[Row]:
    sample: list[Row] = []
    cells = 0
    try:
        for row in islice(rows_of(content, delimiter), _SAMPLE_ROWS):
            sample.append(row)
            cells += len(row.cells)
            if cells > _SAMPLE_CELLS and len(sample) > 20:
                break
    except csv.Error:  # With the wrong separator a wide row is one overlong cell.
        pass
    return sample


def _numbers_per_row(sample: list[Row]) -> float:
    cells = (cell for row in sample if len(row.cells) > 1 for cell in row.cells)
    return sum(map(is_number, cells)) / max(len(sample), 1)


def find_layout(content: bytes, origin: str, known_names: Collection[str]) -> Layout:
    """`known_names` are folded names that mark a row as the header, even among numbers."""
    samples = {delimiter: _sample(content, delimiter) for delimiter in _DELIMITERS}
    # The right separator is the one that sets the most numbers free.
    delimiter = max(_DELIMITERS, key=lambda choice: _numbers_per_row(samples[choice]))
    sample = samples[delimiter]
    if not _numbers_per_row(sample):
        raise InputError(
            f"{origin} has no rows of numbers. A table needs a column of labels and columns of "
            "numbers, separated by commas, semicolons or tabs."
        )
    with_numbers = [row for row in sample if any(map(is_number, row.cells))]
    width = Counter(len(row.cells) for row in reversed(with_numbers)).most_common(1)[0][0]
    body = [row for row in with_numbers if len(row.cells) == width]
    numeric = [
        at for at in range(width) if 2 * sum(is_number(row.cells[at]) for row in body) > len(body)
    ]
    complete = next((r for r in body if all(is_number(r.cells[at]) for at in numeric)), body[0])
    top = sample[: sample.index(complete) + 1]

    headers = [row for row in top if _is_header(row, width, known_names, body)]
    if not headers:
        titles = next(at for at, row in enumerate(top) if row.filled > 1 or row in with_numbers)
        return Layout(delimiter, width, None, top[titles].line, titles, _byte_columns(body, width))
    header = headers[-1]
    if rival := next((row for row in headers[:-1] if _rivals(row, header, known_names)), None):
        raise InputError(
            f"{origin}: lines {rival.line} and {header.line} both look like a header, or the "
            "second is a row without numbers. Keep one row of column names, then the data."
        )
    titles = sample.index(header)
    if titles + 1 == len(sample):
        raise InputError(f"{origin} has a header but no rows.")
    names = _column_names(header, width, sample[titles + 1 :], origin)
    byte_columns = _byte_columns([row for row in body if row.line > header.line], width)
    return Layout(delimiter, width, names, sample[titles + 1].line, titles, byte_columns)


def _byte_columns(rows: list[Row], width: int) -> list[int]:
    return [at for at in range(width) if _BYTES.issuperset(row.cells[at] for row in rows)]


def _is_header(row: Row, width: int, known_names: Collection[str], body: list[Row]) -> bool:
    if row.filled < 2 or (2 * row.filled < width and len(row.cells) != width):
        return False
    numbers = [cell for cell in row.cells if is_number(cell)]
    if not numbers:
        return True
    # A name is known from the options or from custom, and unlike a label it does not recur.
    below = [other for other in body if other.line > row.line]
    for at, cell in enumerate(row.cells[:width]):
        if fold(cell) in known_names and all(other.cells[at] != cell for other in below):
            return True
    # pandas numbers the columns that have no names.
    counted = numbers == [str(at) for at in range(len(numbers))]
    return counted and (len(numbers) > 4 or (len(numbers) > 1 and not row.cells[0]))


def _rivals(upper: Row, lower: Row, known_names: Collection[str]) -> bool:
    """Whether `upper` may be the true header, rather than a title that holds the separator."""
    knows = [any(fold(cell) in known_names for cell in row.cells) for row in (upper, lower)]
    if knows == [False, True] or upper.filled > len(lower.cells):
        return False
    # The first cell is left out, since it is empty above an index.
    return sum(map(bool, upper.cells[1:])) >= sum(map(bool, lower.cells[1:]))


def _column_names(header: Row, width: int, data: list[Row], origin: str) -> list[str]:
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]  # numpy.savetxt's mark
    if len(names) == width:
        return names
    if not any(names[width:]) and not any(any(row.cells[len(names) :]) for row in data):
        return (names + [""] * width)[:width]
    if len(names) == width - 1 and len({row.cells[0] for row in data}) == len(data):
        return ["", *names]  # R gives its row names no heading.
    raise InputError(
        f"{origin}, line {header.line}: the header has {len(names)} names but the rows have "
        f"{width} cells. Give each column one name, and quote cells that hold the separator."
    )
