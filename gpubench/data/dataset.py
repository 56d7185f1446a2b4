"""A data set, split and prepared, as every back end receives it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpubench.data.labels import Coded
from gpubench.data.part import Part
from gpubench.data.preparation import Preparation
from gpubench.errors import InputError
from gpubench.protocol import Array

if TYPE_CHECKING:
    from gpubench.data.tables.raw import RawRows


class InputForm(Enum):
    """How a model wants its rows."""

    NUMBERS = auto()
    """Imputed, one-hot and scaled: `x_train` and `x_test`."""
    CODES = auto()
    """A column of codes for each category, and NaN for each gap."""
    FRAME = auto()
    """A data frame of the table's own columns, for a pipeline that prepares them itself."""


@dataclass(frozen=True, eq=False)
class RawSide:
    rows: RawRows
    prepared: Array
    """What was made of them. A data set that holds another array has been changed by hand."""


@dataclass(frozen=True, eq=False)
class Unsplit:
    """All the rows that folds were made of, for a last fit on every one."""

    part: Part
    scale: str


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    x_train: Array
    """float32, C order, (rows, features). Images are flattened from (height, width, channels)."""
    y_train: Array
    """The labels as given: integers or text."""
    x_test: Array
    y_test: Array
    image_shape: tuple[int, int, int] | None = None
    """(height, width, channels), or None where the rows are not images."""
    notes: tuple[str, ...] = ()
    """What was read and how it was scaled, for the user to see before training."""
    showable_checksum: int | None = field(default=None, kw_only=True, repr=False)
    """Of the test rows that results may show. Unlike a flag, it lapses if the rows are replaced."""
    preparation: Preparation | None = field(default=None, kw_only=True, repr=False)
    raw: tuple[RawSide, RawSide] | None = field(default=None, kw_only=True, repr=False)
    """The training and the test rows of a table, as they were read."""
    training_groups: Coded | None = field(default=None, kw_only=True, repr=False)
    other_folds: tuple[Dataset, ...] = field(default=(), kw_only=True, repr=False)
    unsplit: Unsplit | None = field(default=None, kw_only=True, repr=False)

    @property
    def folds(self) -> tuple[Dataset, ...]:
        """Each division into training and test rows. This one is the first, and often the only."""
        return self, *self.other_folds

    def test_row(self, row: int) -> Array:
        """The test rows are counted through the folds, one after another."""
        for fold in self.folds:
            if row < len(fold.x_test):
                break
            row -= len(fold.x_test)
        return np.asarray(fold.x_test[row])

    def for_models(self, keep_raw: bool) -> Self:
        """Without what no model needs, and a cluster would be sent for nothing."""
        others = tuple(fold.for_models(keep_raw) for fold in self.other_folds)
        return replace(self, raw=self.raw if keep_raw else None, other_folds=others, unsplit=None)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """Of the columns of `x_train`, as `age`, `age (missing)` and `sex=female`."""
        if preparation := self._valid_preparation:
            return preparation.feature_names
        return tuple(f"x{at}" for at in range(self.x_train.shape[1]))

    def transform(self, rows: Any) -> Array:
        """Raw rows, prepared as the training rows were, for a model that was fitted on those.

        Args:
            rows: A data frame, whose columns are found by name; records; or an array.
        """
        if preparation := self._valid_preparation:
            return preparation.transform(rows)
        raise InputError(f"The rows of {self.name} are not as `load` prepared them.")

    @property
    def _valid_preparation(self) -> Preparation | None:
        preparation = self.preparation
        return preparation if preparation and preparation.describes(self.x_train) else None

    @property
    def is_encoded(self) -> bool:
        """Whether categories, dates or gaps have given it other columns than the table has."""
        preparation = self._valid_preparation
        return preparation is not None and not preparation.keeps_columns

    def categorical(self, form: InputForm) -> tuple[int, ...]:
        """The columns that hold codes of categories in this form."""
        preparation = self._valid_preparation
        return preparation.categorical if preparation and form is InputForm.CODES else ()

    def in_form(self, form: InputForm, training_rows: Array | slice) -> tuple[Any, Any]:
        """Those training rows, and the test rows. Data that is no table has only one form."""
        if form is InputForm.FRAME and self.raw:
            train, test = self.raw
            if train.prepared is not self.x_train or test.prepared is not self.x_test:
                raise InputError(
                    f"A model takes the raw rows of {self.name}, but its arrays were replaced. "
                    "Change the data frame instead, and load it again."
                )
            return train.rows.take(training_rows).frame(), test.rows.frame()
        x_train, preparation = self.x_train[training_rows], self._valid_preparation
        if form is InputForm.CODES and preparation:
            return preparation.with_codes(x_train), preparation.with_codes(self.x_test)
        return x_train, self.x_test

    def take(self, training_rows: Array | None, test_rows: Array | None) -> Self:
        """With only these rows. A side that is given None stays whole. Other folds are lost."""
        data = self
        for side, rows in enumerate((training_rows, test_rows)):
            if rows is None:
                continue
            names = ("x_test", "y_test") if side else ("x_train", "y_train")
            x, y = (getattr(self, name) for name in names)
            taken: dict[str, Any] = dict(zip(names, (x[rows], y[rows]), strict=True))
            if data.raw and data.raw[side].prepared is x:
                raw = RawSide(data.raw[side].rows.take(rows), taken[names[0]])
                taken["raw"] = (data.raw[0], raw) if side else (raw, data.raw[1])
            if data.training_groups and not side:
                taken["training_groups"] = data.training_groups.take(rows)
            data = replace(data, **taken, other_folds=(), unsplit=None)
        return data.as_showable() if self.is_showable else data

    @property
    def is_showable(self) -> bool:
        """Whether results may hold the content of its rows: they are public, or the user asked."""
        return self.showable_checksum is not None and self.showable_checksum == self._checksum()

    def as_showable(self) -> Self:
        return replace(self, showable_checksum=self._checksum())

    def _checksum(self) -> int:
        return zlib.crc32(np.ascontiguousarray(self.x_test).data)
