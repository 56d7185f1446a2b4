"""Reads features as numbers, and refuses a cell that is wrong or could mean two things."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpubench.data.choices import TableChoices
from gpubench.data.schema import Feature, Kind
from gpubench.data.tables.column import VAGUE_GAPS, Readings, SourceColumn
from gpubench.data.tables.dates import as_seconds
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import quoted
from gpubench.errors import InputError
from gpubench.protocol import Array

_NOUNS = {Kind.NUMBER: "a finite number", Kind.DATE: "a date", Kind.BOOLEAN: "true or false"}


def levels_of(column: SourceColumn) -> list[str]:
    text = column.as_text()
    return list(pc.unique(text.plain.filter(~text.is_gap)).to_pylist())


def read_cells(
    table: SourceTable, features: Sequence[Feature], choices: TableChoices
) -> tuple[list[Feature], list[Array]]:
    """The features with the conventions that were found, and their cells as `Feature` describes."""
    given = {Kind.NUMBER: choices.decimal, Kind.DATE: choices.date_order}
    fitting = {
        feature.position: _fitting(table.columns[feature.position], feature.kind, given)
        for feature in features
        if feature.kind in given and table.columns[feature.position].is_text
    }
    shown = {kind: given[kind] or _shown(table, kind, features, fitting) for kind in given}
    settled, cells = [], []
    for feature in features:
        at, column = feature.position, table.columns[feature.position]
        convention = shown.get(feature.kind) or feature.convention
        if convention is None and feature.kind is Kind.NUMBER:
            convention = table.usual_decimal
        if feature.kind is Kind.CATEGORY:
            values = _codes(column.as_text(), feature.levels)
        elif not column.is_text:
            values = _typed(table, feature)
        elif feature.kind is Kind.BOOLEAN:
            values = _checked(table, feature, _truth_values(column))
        else:
            convention = next(iter(fitting[at])) if len(fitting[at]) == 1 else convention
            reading = fitting[at][convention] if convention else _agreed(table, at, fitting[at])
            values = _checked(table, feature, reading)
        settled.append(replace(feature, convention=convention))
        cells.append(values)
    return settled, cells


def _fitting(column: SourceColumn, kind: Kind, given: Mapping[Kind, str | None]) -> Readings:
    readings = column.as_numbers if kind is Kind.NUMBER else column.as_dates
    return {choice: readings[choice]} if (choice := given[kind]) else column.best(readings)


def _shown(
    table: SourceTable, kind: Kind, features: Sequence[Feature], fitting: Mapping[int, Readings]
) -> str | None:
    """The one convention that the table's columns of this kind leave no doubt about."""
    fits = (fitting.get(feature.position, {}) for feature in features if feature.kind is kind)
    shown = {convention for readings in fits if len(readings) == 1 for convention in readings}
    if kind is Kind.NUMBER and table.evident_decimal:
        return table.evident_decimal
    return shown.pop() if len(shown) == 1 else None


def _agreed(table: SourceTable, at: int, readings: Readings) -> Array:
    """The values on which both conventions agree, or else the question."""
    one, other = readings.values()
    column = table.columns[at]
    differs = ((one != other) & ~np.isnan(one))[column.values]
    if not differs.any():
        return one
    row = int(differs.argmax())
    code, start = column.values[row], f"{table.place(row, at)}: {quoted(column.cell(row))}"
    if "." in readings:
        raise InputError(
            f"{start} is {one[code]:.12g} with --decimal '.' and {other[code]:.12g} with "
            "--decimal ','. Nothing in the table says which, so give one."
        )
    first, second = (np.datetime64(int(v[code]), "s").astype("datetime64[D]") for v in (one, other))
    raise InputError(
        f"{start} is {first} with --date-order dmy and {second} with --date-order mdy. "
        "Nothing in the table says which, so give one."
    )


def _truth_values(column: SourceColumn) -> Array:
    words = column.as_truth_values
    if not (np.isnan(words) & ~column.is_gap).any():
        return words
    numbers = column.as_numbers["."]
    return np.where(np.isin(numbers, (0, 1)), numbers, words)


def _checked(table: SourceTable, feature: Feature, reading: Array) -> Array:
    """Each row's value, from that of each distinct text."""
    column = table.columns[feature.position]
    if (faulty := ~np.isfinite(reading)).any():
        # Where `unknown` recurs it is the table's word for a gap. Once, it may be a slip.
        slip = column.is_any_of(VAGUE_GAPS) & (column.counts == 1) & (len(column) > 1)
        faulty &= ~column.is_value_gap | slip
    if faulty.any():
        raise _bad_cell(table, feature, int(faulty[column.values].argmax()))
    # One column of floats would make a whole table of pixels eight times as large.
    is_byte = np.isin(reading, np.arange(256)).all()
    return np.asarray((reading.astype(np.uint8) if is_byte else reading)[column.values])


def _typed(table: SourceTable, feature: Feature) -> Array:
    values = table.columns[feature.position].values
    is_date = values.dtype.kind == "M"
    if is_date != (feature.kind is Kind.DATE) and not np.isnan(values).all():
        raise _bad_cell(table, feature, int(np.isnan(values).argmin()))
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise _bad_cell(table, feature, int(np.isinf(values).argmax()))
    return as_seconds(values) if is_date else values


def _bad_cell(table: SourceTable, feature: Feature, row: int) -> InputError:
    at = feature.position
    name, cell = table.names[at], table.columns[at].cell(row)
    return InputError(
        f"{table.place(row, at)}: {quoted(cell)} is not {_NOUNS[feature.kind]}, as the rest of "
        f"the column is. Correct or empty the cell, or say --categorical {name!r} or "
        f"--drop {name!r}.{table.header_hint(row)}"
    )


def _codes(column: SourceColumn, levels: Sequence[str]) -> Array:
    known = SourceColumn(np.arange(len(levels)), pa.array(levels, pa.large_string()))
    codes = np.array(pc.index_in(column.plain, known.texts).fill_null(len(levels)), np.float64)
    if len(levels) and (unseen := (codes == len(levels)) & ~column.is_gap).any():
        # A reader that guesses types makes 7 of the level `007`, and True of `TRUE`.
        by_value = {value: code for code, value in enumerate(_values(known)) if value == value}
        codes[unseen] = [by_value.get(value, len(levels)) for value in _values(column)[unseen]]
    codes[column.is_gap] = np.nan
    return np.asarray(codes[column.values])


def _values(column: SourceColumn) -> Array:
    numbers = column.as_numbers["."]
    # Truth values are kept apart from 0 and 1, and `yes` from `true`.
    truths = np.where(column.is_any_of({"true", "false"}), column.as_truth_values - 0.5, np.nan)
    return np.where(np.isnan(numbers), truths * np.inf, numbers)
