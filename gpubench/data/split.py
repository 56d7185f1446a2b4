"""The ways to divide rows into training and test rows, and the checks for leaks across them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gpubench.data.folds import fold_numbers, folds_of_groups
from gpubench.data.labels import Coded, spelt_like
from gpubench.data.part import Matrix, Part, blocks, spelt_shape
from gpubench.data.subsets import shuffle_within_classes
from gpubench.data.wording import listed
from gpubench.errors import InputError
from gpubench.protocol import Array

FOLDS = 5
"""One row in this many is a test row."""
MAX_FOLDS = 100


class Split(Protocol):
    """A way to divide what was read into training and test rows."""

    @property
    def note(self) -> str:
        """How it divides, for the end of the sentence that gives the numbers of rows."""

    def divide(self, parts: Sequence[Part]) -> Iterable[tuple[Part, Part]]:
        """The training and the test rows of each fold. Every class has a training row."""


@dataclass(frozen=True)
class GivenSides:
    """The data came with a test set of its own."""

    note = ""

    def divide(self, parts: Sequence[Part]) -> list[tuple[Part, Part]]:
        train, test = _aligned(*parts)
        _check_groups_apart(train, test)
        return [(train.take(slice(None)), test.take(slice(None)))]


@dataclass(frozen=True)
class Holdout:
    """A seeded, stratified fifth of the rows is tested, in whole groups if there is a `group`."""

    seed: int
    group: str | None = None

    @property
    def note(self) -> str:
        return _note("stratified split", self.group, self.seed)

    def divide(self, parts: Sequence[Part]) -> list[tuple[Part, Part]]:
        (part,) = parts
        is_test = np.zeros(len(part.y.codes), bool)
        if part.groups is None:
            shuffled, rank, size = shuffle_within_classes(part.y.codes, self.seed)
            is_test[shuffled] = (size > 1) & (rank < np.maximum(1, np.rint(size / FOLDS)))
        else:
            is_test[_test_rows_by_group(part, part.groups, self.seed)] = True
        if not is_test.any():
            raise InputError(f"{part.origin} has too few rows to split. Give more, or --test-data.")
        return [(part.take(np.flatnonzero(~is_test)), part.take(np.flatnonzero(is_test)))]


@dataclass(frozen=True)
class CrossValidation:
    """Each of `folds` stratified shares of the rows is tested in turn."""

    folds: int
    seed: int
    group: str | None = None

    @property
    def note(self) -> str:
        return _note(f"each of {self.folds} stratified folds", self.group, self.seed)

    def divide(self, parts: Sequence[Part]) -> Iterator[tuple[Part, Part]]:
        """One fold at a time, to spare memory. A test set that the data has takes no part."""
        part = parts[0]
        fold_of_row = fold_numbers(part.y, part.groups, self.folds, self.seed)
        if not np.isin(np.arange(self.folds), fold_of_row).all():
            units = "rows" if part.groups is None else "groups"
            raise InputError(f"{part.origin} has too few {units} for {self.folds} folds.")
        for fold in range(self.folds):
            is_test = fold_of_row == fold
            yield part.take(np.flatnonzero(~is_test)), part.take(np.flatnonzero(is_test))


def _note(manner: str, group: str | None, seed: int) -> str:
    by_group = "" if group is None else f", whole groups of {group!r}"
    return f" ({manner}{by_group}, seed {seed})"


def choose_split(parts: Sequence[Part], group: str | None, seed: int, folds: int | None) -> Split:
    if folds is not None:
        return CrossValidation(folds, seed, group)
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
    if train.y.names.dtype.kind != test.y.names.dtype.kind:
        y_train, y_test = spelt_like(train.y, test.y), spelt_like(test.y, train.y)
        train, test = replace(train, y=y_train), replace(test, y=y_test)
    if not np.isin(test.y.names, train.y.names).any():
        raise InputError(
            f"No label of the test data ({test.origin}) occurs in the training data: one has "
            f"{str(test.y.names[0])!r}, the other {str(train.y.names[0])!r}. Write the classes "
            "alike."
        )
    return train, test


def _test_rows_by_group(part: Part, groups: Coded, seed: int) -> Array:
    y, count = part.y, len(groups.names)
    folds = min(FOLDS, count, int(y.counts.max()))
    if folds > 1:
        fold_of_row = folds_of_groups(y, groups, folds, seed)
        for fold in (seed + np.arange(folds)) % folds:
            test = np.flatnonzero(fold_of_row == fold)
            if len(test) and (y.take(test).counts < y.counts).all():
                return test
    raise InputError(
        f"The {count:,} group(s) of {part.origin} cannot be split so that every class has "
        "training rows. Each class needs rows from two groups or more."
    )


def _check_groups_apart(train: Part, test: Part) -> None:
    if train.groups is None or test.groups is None:
        return
    names = [groups.names for groups in (train.groups, test.groups)]
    if names[0].dtype.kind != names[1].dtype.kind and "U" in {n.dtype.kind for n in names}:
        names = [np.array([str(name).removesuffix(".0") for name in side]) for side in names]
    if shared := [str(name).removesuffix(".0") for name in np.intersect1d(names[0], names[1])]:
        raise InputError(
            f"Groups {listed(shared)} have both training and test rows. Remove them from one "
            "side, or put all rows in one table and leave out --test-data."
        )


def count_repeated(x_train: Matrix, x_test: Matrix) -> int:
    """How many test rows also occur among the training rows."""
    dtype = np.result_type(x_train.dtype, x_test.dtype)
    trained, tested = (np.sort(_row_hashes(x, dtype)) for x in (x_train, x_test))
    nearest = np.minimum(np.searchsorted(trained, tested), len(trained) - 1)
    return int(np.count_nonzero(trained[nearest] == tested))


def _row_hashes(x: Matrix, dtype: np.dtype) -> Array:
    """The sum of each value's bits times a random odd number, modulo 2^64."""
    weights = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(x.shape[0], np.uint64)
    for rows, block in blocks(x):
        if dtype.kind == "f":
            # Adding zero makes -0.0 the same bits as 0.0. Round numbers differ only in their top
            # bits, which a product would push out, so those are moved to the bottom.
            block = np.add(block, 0, dtype=np.float64).byteswap(inplace=True).view(np.uint64)
        hashes[rows] = np.einsum("ij,j->i", block, weights, dtype=np.uint64, casting="unsafe")
    return hashes
