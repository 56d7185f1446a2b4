"""What each column of a table is: the label, a group, a row number, a pixel or another feature."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from gpubench.data.labels import fold
from gpubench.data.layout import is_number
from gpubench.data.part import ImageShape, listed, square_shape
from gpubench.data.table import Table, is_text, is_whole
from gpubench.errors import InputError
from gpubench.protocol import Array

LABEL_NAMES = ("label", "labels", "class", "target")
# These name the label only at an end of the table: `y` is also a coordinate.
_END_LABEL_NAMES = ("y", "outcome", "category", "digit")
_INDEX_NAME = re.compile(r"id|unnamed: 0(\.\d+)?|__index_level_\d+__")
_COUNTER_NAME = re.compile(r"index|idx|level_0|#|n[or]\.?|row[ _.]?(id|names?|no|num|number)?")
_ID_SUFFIX = re.compile(r".*([ _.-][iI][dD]|[a-z]I[dD])")
_PIXEL = re.compile(r"(?:pixel|pix|px)[ _.]?(\d+)")
# 1x1 or pixel_1_1, but not 2024_01.
_GRID_PIXEL = re.compile(r"(?:pixel[ _.]?|(?=\d+x))(\d+)[x_](\d+)")
_MIN_ROWS_TO_COUNT = 10
_MAX_GUESSED_CLASSES = 100


@dataclass(frozen=True)
class ColumnOptions:
    label: str | None = None
    drop: Sequence[str] = ()
    group: str | None = None


@dataclass(frozen=True)
class Roles:
    label: int
    group: int | None
    features: Sequence[int]
    """Pixels stand in the order of their names."""
    pixel_names: bool
    image_shape: ImageShape | None
    notes: Sequence[str]


def assign_roles(table: Table, options: ColumnOptions) -> Roles:
    check_unique_names(table)
    dropped = {_column(table, name, "--drop") for name in options.drop}
    group = None if options.group is None else _column(table, options.group, "--group")
    label = table.label
    if label is None and options.label is not None and not _is_end_word(table, options.label):
        label = _column(table, options.label, "--label")
    if label is not None and label in {*dropped, group}:
        raise InputError(f"{table.names[label]!r} is the label, so not for --drop or --group.")
    free = [at for at in range(len(table.names)) if at not in {*dropped, group, label}]
    ids = [at for at in free if _numbers_the_rows(table, at)]
    free = [at for at in free if at not in ids]
    if label is None and free:
        ends = {"first": free[0], "last": free[-1]}
        label = ends[fold(options.label)] if options.label else _find_label(table, free)
        free.remove(label)
    if label is None or not free:
        raise InputError(f"{table.origin} needs a column of labels and at least one of features.")

    notes = []
    if ids:
        notes.append(f"Not features, as they number the rows: {_named(table, ids)}.")
    if dropped:
        notes.append(f"Dropped: {_named(table, sorted(dropped))}.")
    if keys := [at for at in free if _ID_SUFFIX.fullmatch(table.names[at])]:
        notes.append(f"Features named like keys (see --group and --drop): {_named(table, keys)}.")
    pixels = _pixel_order(table, free)
    features, shape = pixels or (free, None)
    return Roles(label, group, features, pixels is not None, shape, notes)


def _named(table: Table, columns: Sequence[int]) -> str:
    return listed([table.names[at] for at in columns])


def check_unique_names(table: Table) -> None:
    seen = set()
    for name in table.names:
        if name in seen:
            raise InputError(f"{table.origin} has two columns named {name!r}. Rename one.")
        seen.add(name)


def _is_end_word(table: Table, name: str) -> bool:
    return fold(name) in ("first", "last") and table.find(name) is None


def _column(table: Table, name: str, option: str) -> int:
    """By name, or else by number from 1."""
    if (at := table.find(name)) is not None:
        return at
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    if not table.has_header:
        raise InputError(
            f"{table.origin} has no header, so {option} takes a column's number, "
            f"from 1 to {len(table.names)}, not {name!r}."
        )
    nearest = get_close_matches(name, table.names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {listed(table.names)}."
    raise InputError(f"{option}: {table.origin} has no column {name!r}. {hint}")


def _distinct(column: Array) -> int:
    return len(set(column)) if is_text(column) else len(np.unique(column))


def _numbers_the_rows(table: Table, at: int) -> bool:
    name, column = table.names[at], table.columns[at]
    if fold(name) in LABEL_NAMES:
        return False
    if at in table.index or _INDEX_NAME.fullmatch(fold(name)):
        return True
    if _COUNTER_NAME.fullmatch(fold(name)) or _ID_SUFFIX.fullmatch(name):
        return (is_text(column) or is_whole(column)) and _distinct(column) == table.rows
    if column.dtype.kind not in "iuf" or table.rows < _MIN_ROWS_TO_COUNT or _is_pixel(name):
        return False
    spans_rows = float(column.max()) - float(column.min()) == table.rows - 1
    return spans_rows and is_whole(column) and _distinct(column) == table.rows


def _is_pixel(name: str) -> bool:
    return bool(_PIXEL.fullmatch(fold(name)) or _GRID_PIXEL.fullmatch(fold(name)))


def _pixel_order(table: Table, columns: list[int]) -> tuple[list[int], ImageShape | None] | None:
    """If all the columns are named as pixels: them row by row, and the shape that they fill."""
    for pattern in (_PIXEL, _GRID_PIXEL):
        matches = [pattern.fullmatch(fold(table.names[at])) for at in columns]
        places = [tuple(map(int, match.groups())) for match in matches if match]
        if len(places) < len(columns):
            continue
        ordered = [at for _, at in sorted(zip(places, columns, strict=True))]
        if pattern is _PIXEL:
            return ordered, square_shape(len(columns))
        height, width = (len(set(axis)) for axis in zip(*places, strict=True))
        return ordered, (height, width, 1) if height * width == len(columns) else None
    return None


def _find_label(table: Table, free: list[int]) -> int:
    candidates = _label_candidates(table, free)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{table.origin}: the label could be column {_named(table, candidates)}. "
            "Choose with --label NAME, a column's number, first or last."
        )
    raise InputError(
        f"{table.origin} seems to have no label column. If it has one, name it with --label. "
        "A file without labels, such as Kaggle's test.csv, cannot be scored: give the labelled "
        "file to --data, and it is split."
    )


def _label_candidates(table: Table, free: list[int]) -> list[int]:
    if named := [at for at in free if fold(table.names[at]) in LABEL_NAMES]:
        return named
    others = [at for at in free if not _is_pixel(table.names[at])]
    if 2 * len(others) < len(free):
        return others
    ends = sorted({free[0], free[-1]})
    worded = [at for at in free if _holds_class_names(table.columns[at])]
    counted = [at for at in ends if at not in worded and _holds_class_numbers(table.columns[at])]
    plausible = sorted(counted + worded)
    if named := [
        at for at in plausible if at in ends and fold(table.names[at]) in _END_LABEL_NAMES
    ]:
        return named
    inner = [table.columns[at] for at in free[1:-1]]
    if _are_bytes(inner):
        if square_shape(len(free)) and not worded:
            return []
        if square_shape(len(free) - 1) or square_shape((len(free) - 1) // 3):
            return worded or [at for at in counted if not _is_margin(table.columns[at])] or counted
    if len(worded) == 1 and worded[0] in ends and inner:
        # Words cannot be features, so only a column unlike the features is a rival to them.
        usual = np.median([_distinct(column) for column in inner[:: 1 + len(inner) // 50]])
        return sorted(worded + [at for at in counted if 2 * _distinct(table.columns[at]) < usual])
    return plausible


def _holds_class_numbers(column: Array) -> bool:
    if column.dtype == bool:
        return True
    if is_text(column):  # Numbers with a bad cell, which is reported once the label is known.
        column = np.array([float(cell) for cell in column if cell and cell.isdecimal()])
    known = column[~np.isnan(column)]
    most = min(_MAX_GUESSED_CLASSES, max(2, len(column) / 2))
    return is_whole(known) and 2 <= _distinct(known) <= most


def _holds_class_names(column: Array) -> bool:
    if not is_text(column):
        return False
    values = set(column) - {None}
    words = sum(not is_number(value) for value in values)
    return 2 <= len(values) <= min(5 * words, max(10, len(column) / 2))


def _are_bytes(columns: Sequence[Array]) -> bool:
    """Whether the columns could be 8-bit pixels: whole numbers that span 0 to 255."""
    if len(columns) < 7 or not all(map(is_whole, columns)):
        return False
    return bool(min(c.min() for c in columns) == 0 and max(c.max() for c in columns) == 255)


def _is_margin(column: Array) -> bool:
    """Whether the column behaves like the corner of an image: mostly background, or bright."""
    if is_text(column):
        return False
    return bool(np.mean(column == 0) > 0.9 or column.max() > _MAX_GUESSED_CLASSES)
