"""From cells to what models are given. All that it knows, it learned from the training rows.

The prepared columns are, in order: the numbers, imputed and scaled; a flag for each of them that
has gaps; and the one-hot columns of each category.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpubench.data import limits
from gpubench.data.encoders import DATE_PARTS, OneHot, medians, varying_parts
from gpubench.data.part import Matrix, Part, dense, in_threads, runs_of_rows
from gpubench.data.scaling import Scaler, fit_scaler
from gpubench.data.schema import Kind, Schema
from gpubench.errors import InputError
from gpubench.protocol import Array


@dataclass(frozen=True, eq=False)
class Preparation:
    schema: Schema | None
    """With only the levels that have a column. None where the source was no table."""
    cell_columns: int
    numbers: Sequence[tuple[int, str | None]]
    """The column of cells that each number comes from and, for a part of a date, which."""
    categories: Mapping[int, OneHot]
    flagged: Sequence[int]
    """The numbers whose gaps get a flag."""
    medians: Array
    scaler: Scaler

    @classmethod
    def fit(cls, train: Part, scale: str, is_image: bool) -> Self:
        x, features = train.x, train.schema.features if train.schema else ()
        categories = {
            at: OneHot.fit(x[:, at], feature.levels)
            for at, feature in enumerate(features)
            if feature.kind is Kind.CATEGORY
        }
        numbers: list[tuple[int, str | None]] = []
        for at in range(x.shape[1]):
            is_date = bool(features) and features[at].kind is Kind.DATE
            parts = [None, *varying_parts(x[:, at])] if is_date else [None]
            numbers += [] if at in categories else [(at, part) for part in parts]
        values = _numbers(x, numbers)
        has_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        gaps = np.flatnonzero(np.isnan(values) if has_floats else [])
        gapped = np.flatnonzero(np.bincount(gaps % max(1, len(numbers))))
        middle = medians(values, gapped)
        if len(gapped):
            values = values.copy() if values is x else values
            values.put(gaps, middle[gaps % len(numbers)])
        schema = train.schema
        if schema:
            known = [
                replace(feature, levels=categories[at].levels) if at in categories else feature
                for at, feature in enumerate(features)
            ]
            schema = replace(schema, features=known)
        flagged = [] if is_image else [int(at) for at in gapped if numbers[at][1] is None]
        scaler = fit_scaler(values, scale)
        return cls(schema, x.shape[1], numbers, categories, flagged, middle, scaler)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        names = [f"x{at}" for at in range(self.cell_columns)]
        names = self.schema.feature_names if self.schema else names
        numbers = [f"{names[at]} ({part})" if part else names[at] for at, part in self.numbers]
        flags = [f"{numbers[at]} (missing)" for at in self.flagged]
        levels = [f"{names[at]}={name}" for at, c in self.categories.items() for name in c.names]
        return (*numbers, *flags, *levels)

    def transform(self, rows: Any) -> Array:
        """Raw rows, prepared as the training rows were."""
        from gpubench.data.sources import read_new_rows

        return self.prepared(read_new_rows(rows, self.schema, self.cell_columns), self.schema)

    def prepared(self, x: Matrix, schema: Schema | None) -> Array:
        """`schema` gives the levels that the codes in `x` stand for."""
        count, width = len(self.numbers), len(self.feature_names)
        limits.check_shape(x.shape[0], width, "The data, with a column for each category,")
        out = np.zeros((x.shape[0], width), np.float32)
        places = {
            at: category.places(schema.features[at].levels if schema else ())
            for at, category in self.categories.items()
        }

        def fill(rows: slice) -> None:
            block, cells = out[rows], dense(x[rows])
            values = _numbers(cells, self.numbers)
            if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
                values = np.where(gaps, self.medians, values)
                block[:, count : count + len(self.flagged)] = gaps[:, self.flagged]
            self.scaler.apply(values, out=block[:, :count])
            if values.dtype.kind == "f" and not np.isfinite(block[:, :count]).all():
                raise self._too_large(int(np.isfinite(block[:, :count]).all(axis=0).argmin()))
            starts = np.arange(len(block)) * width
            for at, columns in self._one_hot_columns.items():
                codes = cells[:, at]
                place = places[at][np.where(codes == codes, codes, -1).astype(np.intp)]
                block.reshape(-1)[(starts + columns.start + place)[place >= 0]] = 1

        in_threads(fill, runs_of_rows(x))
        return out

    def _too_large(self, at: int) -> InputError:
        name = f" ({self.feature_names[at]!r})" if self.schema else ""
        return InputError(f"Feature {at + 1} is too large for float32{name}. Rescale or drop it.")

    @cached_property
    def _one_hot_columns(self) -> dict[int, slice]:
        start, columns = len(self.numbers) + len(self.flagged), {}
        for at, category in self.categories.items():
            columns[at] = slice(start, start := start + len(category.names))
        return columns

    def describes(self, x: Array) -> bool:
        """Whether `x` can still be what `prepared` gave. A user may have replaced it."""
        flags = x[:100, len(self.numbers) :]
        return x.shape[1] == len(self.feature_names) and bool(np.isin(flags, (0, 1)).all())

    @property
    def keeps_columns(self) -> bool:
        return not self.categories and len(self.feature_names) == self.cell_columns

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns of `with_codes` that hold categories."""
        return tuple(range(len(self.numbers), len(self.numbers) + len(self.categories)))

    def with_codes(self, prepared: Array) -> Array:
        """Prepared rows with NaN in their gaps again, and one column of codes for a category."""
        if not self.categories and not self.flagged:
            return prepared
        count = len(self.numbers)
        x = np.empty((len(prepared), count + len(self.categories)), np.float32)
        x[:, :count] = prepared[:, :count]
        for flag, at in enumerate(self.flagged, start=count):
            parts = [n for n, number in enumerate(self.numbers) if number[0] == self.numbers[at][0]]
            x[np.ix_(prepared[:, flag] == 1, parts)] = np.nan
        for column, (at, category) in enumerate(self.categories.items(), start=count):
            x[:, column] = category.codes(prepared[:, self._one_hot_columns[at]])
        return x


def _numbers(x: Matrix, numbers: Sequence[tuple[int, str | None]]) -> Matrix:
    parts = [(column, part) for column, (_, part) in enumerate(numbers) if part]
    if len(numbers) == x.shape[1] and not parts:
        return x
    values = x.take([at for at, _ in numbers], axis=1)
    for column, part in parts:
        values[:, column] = DATE_PARTS[part](values[:, column])
    return values
