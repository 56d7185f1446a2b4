"""From tables to features and labels, with the test table's columns matched by name."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpubench.data import limits
from gpubench.data.labels import check_strays, clean_labels, fold
from gpubench.data.layout import is_number
from gpubench.data.part import Part, listed
from gpubench.data.roles import ColumnOptions, Roles, assign_roles
from gpubench.data.table import Table, empty_cells, is_text
from gpubench.errors import InputError
from gpubench.protocol import Array

_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "mean", "average"}


def from_tables(tables: Sequence[Table], options: ColumnOptions) -> list[Part]:
    """The first table decides what each column is."""
    train, *tests = tables
    roles = assign_roles(train, options)
    parts = [_extract(train, roles)]
    _check_first_row(train, parts[0].y)
    return parts + [_extract(test, _matched(test, train, roles)) for test in tests]


def _matched(test: Table, train: Table, roles: Roles) -> Roles:
    if not (test.has_header and train.has_header):
        if len(test.names) != len(train.names):
            raise InputError(
                f"{test.origin} has {len(test.names):,} columns and {train.origin} has "
                f"{len(train.names):,}. Without a header they must be the same, label included."
            )
        return replace(roles, notes=())
    exact = {name: at for at, name in enumerate(test.names)}
    if len(exact) < len(test.names):
        raise InputError(f"{test.origin} has two columns of one name. Rename one.")
    folded = {fold(name): exact[name] for name in exact.keys() - set(train.names)}
    found = {at: exact.get(name, folded.get(fold(name))) for at, name in enumerate(train.names)}
    place = {at: there for at, there in found.items() if there is not None}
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
    extra = [test.names[at] for at in sorted(set(exact.values()) - set(place.values()))]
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
    label = table.names[roles.label]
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
        label_column=repr(label) if table.has_header else label,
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
