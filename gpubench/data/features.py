"""From tables to features and labels, with the test table's columns matched by name."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpubench.data import limits
from gpubench.data.labels import check_strays, clean_labels, fold
from gpubench.data.layout import is_number
from gpubench.data.part import Part, listed
from gpubench.data.roles import ColumnOptions, Roles, assign_roles, check_unique_names
from gpubench.data.table import Table, empty_cells, is_text
from gpubench.errors import InputError
from gpubench.protocol import Array

_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "mean", "average"}


def from_tables(tables: Sequence[Table], options: ColumnOptions) -> list[Part]:
    """The first table decides what each column is."""
    if options.label is not None and all(table.label is not None for table in tables):
        raise InputError("The labels are given beside the frame, so leave out `label`.")
    train, *tests = tables
    roles = assign_roles(train, options)
    parts = [_extract(train, roles)]
    _check_first_row(train, parts[0].y)
    return parts + [_extract(test, _matched(test, train, roles, options)) for test in tests]


def _places(test: Table, train: Table, roles: Roles, options: ColumnOptions) -> dict[int, int]:
    """Where each column of `train` stands in `test`, if it is there."""
    place = {}
    # Labels that came beside a frame have no name or position that the other side shares.
    if test.label is not None:
        place[roles.label] = test.label
    elif train.label is not None:
        place[roles.label] = assign_roles(test, options).label
    here = [at for at in range(len(train.names)) if at not in place]
    there = [at for at in range(len(test.names)) if at not in place.values()]
    if not (test.has_header and train.has_header):
        if len(here) != len(there):
            raise InputError(
                f"{test.origin} has {len(test.names):,} columns and {train.origin} has "
                f"{len(train.names):,}. Without a header they must be the same, label included."
            )
        return place | dict(zip(here, there, strict=True))
    check_unique_names(test)
    wanted = {train.names[at]: at for at in here}
    exact = {test.names[at]: at for at in there}
    folded = {fold(name): at for name, at in exact.items() if name not in wanted}
    found = {at: exact.get(name, folded.get(fold(name))) for name, at in wanted.items()}
    return place | {at: other for at, other in found.items() if other is not None}


def _matched(test: Table, train: Table, roles: Roles, options: ColumnOptions) -> Roles:
    place = _places(test, train, roles, options)
    if roles.label not in place:
        raise InputError(
            f"{test.origin} has no label column {train.names[roles.label]!r}. A file without "
            "labels, such as Kaggle's test.csv, cannot be scored: leave out --test-data, and "
            "the training file is split."
        )
    needed = [*roles.features, *([] if roles.group is None else [roles.group])]
    if missing := [train.names[at] for at in needed if at not in place]:
        raise InputError(
            f"{test.origin} lacks columns of {train.origin}: {listed(missing)}. "
            "Add them, or leave them out with --drop."
        )
    extra = [test.names[at] for at in sorted(set(range(len(test.names))) - set(place.values()))]
    return replace(
        roles,
        label=place[roles.label],
        group=None if roles.group is None else place[roles.group],
        features=[place[at] for at in roles.features],
        notes=[f"Only in the test data, so not used: {listed(extra)}."] if extra else [],
    )


def _extract(table: Table, roles: Roles) -> Part:
    limits.check_shape(table.rows, len(roles.features), table.origin)
    y = _labels(table, roles.label)
    label = repr(table.names[roles.label]) if table.has_header else table.names[roles.label]
    by_feature = np.stack([_numbers(table, at) for at in roles.features])
    names = tuple(table.names[at] for at in roles.features)
    return Part(
        table.origin,
        np.ascontiguousarray(by_feature.T, np.uint8 if by_feature.dtype == bool else None),
        y,
        image_shape=roles.image_shape,
        pixel_names=roles.pixel_names,
        # Numbers for names, as pandas writes them for an array, say no more than no header.
        feature_names=None if all(name.isdecimal() for name in names) else names,
        label_column=label if table.label is None else None,
        groups=None if roles.group is None else _groups(table, roles.group),
        notes=(*table.notes, *roles.notes),
    )


def _labels(table: Table, at: int) -> Array:
    def locate(row: int) -> str:
        return f"{table.locate(row)}, column {table.names[at]!r}"

    y = clean_labels(table.columns[at], locate)
    if fold(str(y[-1])).rstrip(":") in _SUMMARY_WORDS and (y == y[-1]).sum() == 1:
        raise InputError(f"{table.locate(len(y) - 1)} is a row of {str(y[-1])!r}. Remove it.")
    check_strays(y, locate)
    return y


def _numbers(table: Table, at: int) -> Array:
    column = table.columns[at]
    if column.dtype.kind in "biu" or (not is_text(column) and np.isfinite(column).all()):
        return column
    # The odd one out is the first bad cell under the decimal mark that fits the column best.
    faults = [[r for r, cell in enumerate(column) if not _is_finite(cell, mark)] for mark in ".,"]
    row = min(filter(None, faults), key=len, default=[0])[0]
    cell = column[row]
    if empty_cells(column[row : row + 1])[0]:
        problem, fix = "the cell is empty or NaN", "Fill it in"
    else:
        problem, fix = f"{listed([cell])} is not a finite number", "Write a plain number"
        if "," in str(cell) or "." in str(cell):
            fix += " (no thousands separator, and one kind of decimal mark in the file)"
    name = table.names[at]
    raise InputError(
        f"{table.locate(row)}, column {name!r}: {problem}. {fix}, remove the row, "
        f"or leave the column out with --drop {name!r}."
    )


def _is_finite(cell: object, decimal: str) -> bool:
    text = str(cell)
    other = "," if decimal == "." else "."
    return is_number(text) and other not in text and math.isfinite(float(text.replace(",", ".")))


def _groups(table: Table, at: int) -> Array:
    column = table.columns[at]
    if (empty := empty_cells(column)).any():
        raise InputError(
            f"{table.locate(int(empty.argmax()))}, column {table.names[at]!r}: the group is "
            "missing. Fill it in or remove the row."
        )
    return np.array([fold(cell) for cell in column]) if is_text(column) else column


def _check_first_row(table: Table, y: Array) -> None:
    """A header such as `species,400,410` passes for data, but its label never recurs."""
    if table.has_header or y.dtype.kind != "U":
        return
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) > 2 and classes[counts == 1].tolist() == [y[0]]:
        raise InputError(
            f"{table.locate(0)} is either a header or the only row of class {str(y[0])!r}. "
            f"If it is a header, say --label {str(y[0])!r}; if not, add a header."
        )
