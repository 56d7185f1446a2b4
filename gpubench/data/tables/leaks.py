"""Columns that would give the answer away: identifiers, and the label under another name."""

import re

import numpy as np

from gpubench.data.labels import Coded
from gpubench.data.part import is_whole
from gpubench.data.schema import Kind
from gpubench.data.tables.table import LABEL_NAMES, SourceTable
from gpubench.data.wording import fold
from gpubench.protocol import Array

_INDEX_NAME = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__")
_COUNTER_NAME = re.compile(
    r"index|idx|level_0|#|row[ _.]?(id|names?)?|sample|serial|record|case"
    r"|(.*[ _.-]|s|sl|sr|row)?(no|nr|num|number)\.?"
)
_KEY_NAME = re.compile(r".*([ _.-][iI][dD]|[a-z]I[dD])")
_MIN_ROWS_TO_COUNT = 10
_GLANCE_ROWS = 256
_MAX_CODES = 10
"""A column of numbers with no more values than this may be a code for something."""
_MIN_EVIDENCE_ROWS = 10


def is_named_like_a_key(name: str) -> bool:
    return _KEY_NAME.fullmatch(name) is not None


def is_identifier(table: SourceTable, at: int, kind: Kind) -> bool:
    """Whether a column names or counts the rows. In a sorted file it gives the class away."""
    name, column = table.names[at], table.columns[at]
    if fold(name) in LABEL_NAMES:
        return False
    if at in table.index or _INDEX_NAME.fullmatch(fold(name)):
        return True
    is_named_so = is_named_like_a_key(name) or _COUNTER_NAME.fullmatch(fold(name)) is not None
    if kind is not Kind.NUMBER:
        is_unique = column.is_text and len(column.texts) == len(column)
        return fold(name) == "id" or (is_named_so and is_unique)
    numbers = column.rough_numbers
    glance = numbers[:: 1 + len(numbers) // _GLANCE_ROWS]
    glance = glance[glance == glance]
    if not is_whole(glance):
        return False  # `ID` is also an inner diameter.
    if fold(name) == "id":
        return True
    if len(np.unique(glance)) < 0.9 * len(glance):
        return False
    return _counts_rows(numbers[numbers == numbers].astype(np.float64), is_named_so, at == 0)


def _counts_rows(numbers: Array, is_named_so: bool, is_first: bool) -> bool:
    rows, span = len(numbers), numbers.max() - numbers.min()
    repeats = np.count_nonzero(np.diff(np.sort(numbers)) == 0)
    if not is_whole(numbers) or repeats > rows / 10:
        return False
    if is_named_so and repeats <= rows / 100:
        return True
    if rows < _MIN_ROWS_TO_COUNT:
        return False
    steps = np.diff(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    if (in_order and (is_first or span < 2 * rows)) or (span == rows - 1 and not repeats):
        return True
    # Measurements that lie this close together would often coincide, as birthdays do.
    repeats_by_chance = rows**2 / (2 * span)
    return bool(repeats_by_chance > 10 + 4 * repeats)


class LabelCopies:
    """Finds the columns from which the label can be looked up."""

    def __init__(self, y: Coded) -> None:
        self._y, self._classes = y.codes, len(y.names)
        # Most columns are cleared by a few rows, half of them from outside the largest class.
        is_common = y.codes == y.counts.argmax()
        sides = (np.flatnonzero(is_common), np.flatnonzero(~is_common))
        self._glance = np.concatenate([rows[:: 1 + len(rows) // _GLANCE_ROWS] for rows in sides])

    def restates(self, cells: Array, are_names: bool) -> bool:
        """By its values or its gaps. A measurement that separates the classes is no copy."""
        most = len(cells) // 2 if are_names else max(_MAX_CODES, self._classes)
        glance, y = cells[self._glance], self._y[self._glance]
        if _may_tell(glance, y, most) and _tells(cells, self._y, most):
            return True
        if cells.dtype.kind != "f" or not (gaps := np.isnan(glance)).any():
            return False
        return _may_tell(gaps, y, 2) and _tells(np.isnan(cells), self._y, 2)


def _look_up(cells: Array, y: Array, most: int) -> tuple[int, int, int] | None:
    """Guess each row's class by its cell: (mistakes, distinct cells, rows with a cell)."""
    filled = cells == cells
    values, codes = np.unique(cells[filled], return_inverse=True)
    if not 0 < len(values) <= most:
        return None
    classes = int(y.max()) + 1
    pairs, counts = np.unique(codes * classes + y[filled], return_counts=True)
    commonest = np.zeros(len(values), np.int64)
    np.maximum.at(commonest, pairs // classes, counts)
    return len(codes) - int(commonest.sum()), len(values), len(codes)


def _may_tell(cells: Array, y: Array, most: int) -> bool:
    found = _look_up(cells, y, most)
    return found is not None and found[0] <= len(cells) / 20


def _tells(cells: Array, y: Array, most: int) -> bool:
    if (found := _look_up(cells, y, most)) is None:
        return False
    mistakes, values, rows = found
    rarer_rows = rows - int(np.bincount(y[cells == cells]).max())
    # Each value explains one row by itself, so only the rest are evidence.
    is_evident = rarer_rows - values >= _MIN_EVIDENCE_ROWS and 2 * rows > len(cells)
    return is_evident and mistakes <= rarer_rows / 100
