"""What a column holds, judged by its cells alone."""

import numpy as np

from gpubench.data.schema import Kind
from gpubench.data.tables.column import Readings, SourceColumn
from gpubench.data.tables.dates import looks_like_a_date
from gpubench.data.tables.numbers import fitting_marks

_MANY_VALUES = 20
"""More distinct numbers than this are a measurement, not a few codes."""
_FEW_WORDS = 3
_MIN_ROWS_TO_BE_UNIQUE = 10
_WORDS_IN_A_SENTENCE = 4


def kind_of(column: SourceColumn) -> Kind:
    if not column.is_text:
        return _of_typed(column)
    if column.is_gap.all():
        return Kind.EMPTY
    if column.is_categorical:
        return Kind.CATEGORY
    if (column.is_gap | ~np.isnan(column.as_truth_values)).all():
        return Kind.BOOLEAN
    # The sample spares most columns the parsing. A third leaves room for its luck.
    cells = set(column.sample)
    numbers = {cell for cell in cells if fitting_marks(cell)}
    dates = set(filter(looks_like_a_date, cells))
    if _is_common(numbers, column.sample) and _mostly_fits(column, column.as_numbers):
        return Kind.NUMBER
    if _is_common(dates, column.sample) and _mostly_fits(column, column.as_dates):
        return Kind.DATE
    return _of_words(column)


def _of_typed(column: SourceColumn) -> Kind:
    values = column.values
    if values[0] != values[0] and np.isnan(values).all():
        return Kind.EMPTY
    if column.is_categorical:
        return Kind.CATEGORY
    return {"b": Kind.BOOLEAN, "M": Kind.DATE}.get(values.dtype.kind, Kind.NUMBER)


def _is_common(cells: set[str], sample: list[str]) -> bool:
    return 3 * sum(cell in cells for cell in sample) > len(sample)


def _mostly_fits(column: SourceColumn, readings: Readings) -> bool:
    """Whether the cells that do not fit are slips to report, unlike the `3+` beside 0, 1 and 2."""
    fits = ~np.isnan(next(iter(column.best(readings).values())))
    odd = ~fits & ~column.is_value_gap
    fitting_rows, odd_rows = column.counts[fits].sum(), column.counts[odd].sum()
    if odd_rows >= fitting_rows:
        return False
    if odd_rows <= max(1, fitting_rows / 100):
        return True
    is_measurement = fits.sum() > _MANY_VALUES
    return bool(is_measurement and (odd.sum() <= _FEW_WORDS or 9 * odd_rows <= fitting_rows))


def _of_words(column: SourceColumn) -> Kind:
    """Text that never changes, or seldom repeats, says nothing about other rows."""
    if len(column.texts) == 1:
        return Kind.EMPTY
    distinct, filled = (~column.is_gap).sum(), column.counts[~column.is_gap].sum()
    is_varied = distinct > _MANY_VALUES or distinct == filled >= _MIN_ROWS_TO_BE_UNIQUE
    if not is_varied or 2 * distinct <= filled:
        return Kind.CATEGORY
    if np.mean([len(cell.split()) for cell in column.sample]) >= _WORDS_IN_A_SENTENCE:
        return Kind.FREE_TEXT
    # A column that is mostly gaps, such as a ship's cabins, still tells which rows have a value.
    return Kind.FREE_TEXT if 2 * distinct > len(column) else Kind.CATEGORY
