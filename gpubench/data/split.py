"""The split into training and test rows, and the checks for leaks across it."""

import warnings

import numpy as np

from gpubench.data.part import Part, listed
from gpubench.data.subsets import shuffle_within_classes
from gpubench.errors import InputError
from gpubench.protocol import Array

FOLDS = 5
"""One row in this many is a test row."""


def split(part: Part, seed: int) -> tuple[Part, Part]:
    """A seeded, stratified split in which every class has a training row."""
    is_test = np.zeros(len(part.y), bool)
    if part.groups is None:
        shuffled, rank, size = shuffle_within_classes(part.y, seed)
        is_test[shuffled] = (size > 1) & (rank < np.maximum(1, np.rint(size / FOLDS)))
    else:
        is_test[_test_rows_by_group(part, part.groups, seed)] = True
    if not is_test.any():
        raise InputError(f"{part.origin} has too few rows to split. Give more, or --test-data.")
    return part.take(~is_test), part.take(is_test)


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


def check_groups_apart(train: Part, test: Part) -> None:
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
