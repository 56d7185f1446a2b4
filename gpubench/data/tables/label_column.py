"""Finds the label of a table where nobody has named it, and asks where two columns would do."""

from collections.abc import Sequence

import numpy as np

from gpubench.data.limits import MAX_CLASSES
from gpubench.data.part import is_whole, square_shape
from gpubench.data.schema import Kind
from gpubench.data.tables.column import SourceColumn
from gpubench.data.tables.pixels import is_pixel
from gpubench.data.tables.table import LABEL_NAMES, SourceTable
from gpubench.data.wording import fold, listed
from gpubench.errors import InputError

# These name the label only at an end of the table: `y` is also a coordinate.
_END_LABEL_NAMES = ("y", "outcome", "category", "digit")
_OUTCOME_NAMES = {
    *("y", "outcome", "result", "response", "diagnosis", "survived", "survival", "died"),
    *("alive", "churn", "churned", "default", "fraud", "satisfaction"),
}
_MAX_GUESSED_CLASSES = 100


def find_label(table: SourceTable, free: Sequence[int], kinds: Sequence[Kind]) -> int:
    """`free` are the columns that have no other use."""
    if table.usual_label in free:
        assert table.usual_label is not None
        return table.usual_label
    candidates = _candidates(table, free, kinds)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{table.origin}: the label could be column "
            f"{listed([table.names[at] for at in candidates], most=12)}. "
            "Choose with --label NAME, a column's number, first or last."
        )
    raise InputError(
        f"{table.origin} seems to have no label column. If it has one, name it with --label. "
        "A file without labels, such as Kaggle's test.csv, cannot be scored: give the labelled "
        "file to --data, and it is split."
    )


def _candidates(table: SourceTable, free: Sequence[int], kinds: Sequence[Kind]) -> list[int]:
    def holds_classes(at: int) -> bool:
        return _holds_classes(table.columns[at], kinds[at])

    names, ends = [fold(name) for name in table.names], sorted({free[0], free[-1]})
    others = [at for at in free if not is_pixel(table.names[at])]
    are_pixels = 2 * len(others) < len(free)
    if named := [at for at in free if names[at] in LABEL_NAMES]:
        if are_pixels or [names[at] for at in named] != ["class"]:
            return named
        # A `class` may be of travel, or at school. Only as the last column is it beyond rivals.
        rivals = [at for at in free if names[at] in _OUTCOME_NAMES]
        rivals += [] if named == [free[-1]] else ends
        return sorted({*named, *filter(holds_classes, rivals)})
    if are_pixels:
        return others
    worded = [at for at in free if kinds[at] is not Kind.NUMBER and holds_classes(at)]
    # Flags in the middle of a table are features far more often than not.
    worded = [at for at in worded if at in ends or kinds[at] is not Kind.BOOLEAN]
    counted = [at for at in ends if kinds[at] is Kind.NUMBER and holds_classes(at)]
    if named := [at for at in counted + worded if at in ends and names[at] in _END_LABEL_NAMES]:
        return sorted(named)
    if _are_bytes([table.columns[at] for at in free[1:-1]]):
        if square_shape(len(free)) and not worded:
            return []
        if square_shape(len(free) - 1) or square_shape((len(free) - 1) // 3):
            return worded or [at for at in counted if not _is_margin(table.columns[at])] or counted
    if len(worded) == 1 and worded[0] in ends and len(free) > 2:
        counted = [at for at in counted if _rivals_the_words(table, at, worded[0], free)]
    outcomes = [at for at in free if names[at] in _OUTCOME_NAMES - {"y"} and holds_classes(at)]
    return sorted({*counted, *worded, *outcomes})


def _rivals_the_words(table: SourceTable, numbers: int, words: int, free: Sequence[int]) -> bool:
    """With a table's only words at one end, numbers at the other may be just one more feature."""

    def distinct(at: int) -> int:
        return len(np.unique(table.columns[at].values))

    usual = np.median([distinct(at) for at in free[1 : -1 : 1 + len(free) // 50]])
    # A first column of a few words is as likely a category, such as a person's sex.
    may_be_a_category = words < numbers and distinct(words) <= max(10, distinct(numbers))
    return bool(2 * distinct(numbers) < usual) or may_be_a_category


def _holds_classes(column: SourceColumn, kind: Kind) -> bool:
    if kind in (Kind.BOOLEAN, Kind.CATEGORY):
        return kind is Kind.BOOLEAN or 2 <= len(column.as_text().texts) <= max(10, len(column) / 2)
    if kind is not Kind.NUMBER:
        return False
    numbers = column.rough_numbers  # A bad cell is reported once the label is known.
    values = np.unique(numbers[numbers == numbers]).astype(np.float64)
    if not is_whole(values) or not 2 <= len(values) <= max(2, len(column) / 2):
        return False
    # Many classes are numbered with few holes, unlike amounts.
    are_codes = len(values) <= MAX_CLASSES and values[-1] - values[0] < 2 * len(values)
    return bool(len(values) <= _MAX_GUESSED_CLASSES or are_codes)


def _are_bytes(columns: Sequence[SourceColumn]) -> bool:
    """Whether the columns could be 8-bit pixels: whole numbers that span 0 to 255."""
    numbers = [column.rough_numbers for column in columns]
    if len(numbers) < 7 or not all(map(is_whole, numbers)):
        return False
    return bool(min(n.min() for n in numbers) == 0 and max(n.max() for n in numbers) == 255)


def _is_margin(column: SourceColumn) -> bool:
    """Whether the column behaves like the corner of an image: mostly background, or bright."""
    numbers = column.rough_numbers
    return bool(np.mean(numbers == 0) > 0.9 or numbers.max() > _MAX_GUESSED_CLASSES)
