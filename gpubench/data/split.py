"""The ways to divide rows into training and test rows, and the checks for leaks across them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gpubench.data.labels import spelt_like
from gpubench.data.part import Part, listed, spelt_shape
from gpubench.data.subsets import shuffle_within_classes
from gpubench.errors import InputError
from gpubench.protocol import Array

FOLDS = 5
"""One row in this many is a test row."""


class Split(Protocol):
    """A way to divide what was read into training and test rows."""

    @property
    def note(self) -> str:
        """How it divides, for the end of the sentence that gives the numbers of rows."""

    def divide(self, parts: Sequence[Part]) -> list[tuple[Part, Part]]:
        """The training and the test rows of each fold. Every class has a training row."""


@dataclass(frozen=True)
class GivenSides:
    """The data came with a test set of its own."""

    note = ""

    def divide(self, parts: Sequence[Part]) -> list[tuple[Part, Part]]:
        train, test = _aligned(*parts)
        _check_groups_apart(train, test)
        return [(train, test)]


@dataclass(frozen=True)
class Holdout:
    """A seeded, stratified fifth of the rows is tested, in whole groups if there is a `group`."""

    seed: int
    group: str | None = None

    @property
    def note(self) -> str:
        by_group = "" if self.group is None else f", whole groups of {self.group!r}"
        return f" (stratified split{by_group}, seed {self.seed})"

    def divide(self, parts: Sequence[Part]) -> list[tuple[Part, Part]]:
        (part,) = parts
        is_test = np.zeros(len(part.y), bool)
        if part.groups is None:
            shuffled, rank, size = shuffle_within_classes(part.y, self.seed)
            is_test[shuffled] = (size > 1) & (rank < np.maximum(1, np.rint(size / FOLDS)))
        else:
            is_test[_test_rows_by_group(part, part.groups, self.seed)] = True
        if not is_test.any():
            raise InputError(f"{part.origin} has too few rows to split. Give more, or --test-data.")
        return [(part.take(~is_test), part.take(is_test))]


def choose_split(parts: Sequence[Part], group: str | None, seed: int) -> Split:
    return Holdout(seed, group) if len(parts) == 1 else GivenSides()


def _aligned(train: Part, test: Part) -> tuple[Part, Part]:
    """Both sides with the same features and the same type of label."""
    if train.image_shape and test.image_shape and train.image_shape != test.image_shape:
        raise InputError(
            f"The training images are {spelt_shape(train.image_shape)} and the test images "
            f"{spelt_shape(test.image_shape)}. For image files, choose one with --image-shape."
        )
    if train.x.shape[1] != test.x.shape[1]:
        raise InputError(
            f"The training data has {train.x.shape[1]:,} features and the test data "
            f"({test.origin}) has {test.x.shape[1]:,}."
        )
    if train.y.dtype.kind != test.y.dtype.kind:
        y_train, y_test = spelt_like(train.y, test.y), spelt_like(test.y, train.y)
        train, test = replace(train, y=y_train), replace(test, y=y_test)
    if not np.isin(np.unique(test.y), train.y).any():
        raise InputError(
            f"No label of the test data ({test.origin}) occurs in the training data: one has "
            f"{str(test.y[0])!r}, the other {str(train.y[0])!r}. Write the classes alike."
        )
    return train, test


def _test_rows_by_group(part: Part, groups: Array, seed: int) -> Array:
    from sklearn.model_selection import StratifiedGroupKFold

    classes, counts = np.unique(part.y, return_counts=True)
    names, codes = np.unique(groups, return_inverse=True)
    folds = min(FOLDS, len(names), int(counts.max()))
    if folds > 1:
        # Before 1.8, scikit-learn's own shuffle loses the stratification.
        shuffled = np.random.default_rng(seed).permutation(len(names))[codes]
        with warnings.catch_warnings(action="ignore"):  # Of rare classes, which the notes name.
            splits = list(StratifiedGroupKFold(folds).split(part.x, part.y, shuffled))
        for train, test in splits[seed % folds :] + splits[: seed % folds]:
            if len(test) and len(np.unique(part.y[train])) == len(classes):
                return np.asarray(test)
    raise InputError(
        f"The {len(names):,} group(s) of {part.origin} cannot be split so that every class has "
        "training rows. Each class needs rows from two groups or more."
    )


def _check_groups_apart(train: Part, test: Part) -> None:
    if train.groups is None or test.groups is None:
        return
    if shared := np.intersect1d(train.groups, test.groups).tolist():
        raise InputError(
            f"Groups {listed(shared)} have both training and test rows. Remove them from one "
            "side, or put all rows in one table and leave out --test-data."
        )


def count_repeated(x_train: Array, x_test: Array) -> int:
    """How many test rows also occur among the training rows."""
    dtype = np.result_type(x_train, x_test)
    # Adding zero gives both sides one type, and makes -0.0 the same bytes as 0.0.
    zero = np.zeros(1, dtype)
    as_bytes = np.ndarray.tobytes if dtype == np.uint8 else lambda row: (row + zero).tobytes()
    trained = {hash(as_bytes(row)) for row in x_train}
    return sum(hash(as_bytes(row)) in trained for row in x_test)
