"""Deals rows into stratified folds, in whole groups where there are any."""

import warnings

import numpy as np

from gpubench.data.labels import Coded
from gpubench.data.subsets import shuffle_within_classes
from gpubench.protocol import Array

NEVER_TESTED = -1
_MOST_SEARCHED_GROUPS = 300


def fold_numbers(y: Coded, groups: Coded | None, folds: int, seed: int) -> Array:
    """The fold in which each row is tested. Every class is left with training rows in each.

    So a class of one row, or of one group, is `NEVER_TESTED`.
    """
    if groups is None:
        shuffled, rank, _ = shuffle_within_classes(y.codes, seed)
        # Each class starts where the one before it ended, so that the folds are equally large.
        starts = np.cumsum(y.counts) - y.counts
        fold = np.empty(len(rank), np.intp)
        fold[shuffled] = (starts[y.codes[shuffled]] + rank) % folds
        units = np.arange(len(fold))
    else:
        fold, units = folds_of_groups(y, groups, folds, seed), groups.codes
    by_fold = np.bincount(fold * len(y.names) + y.codes, minlength=folds * len(y.names))
    is_confined = np.count_nonzero(by_fold.reshape(folds, -1), axis=0) == 1
    return np.where(np.isin(units, units[is_confined[y.codes]]), NEVER_TESTED, fold)


def folds_of_groups(y: Coded, groups: Coded, folds: int, seed: int) -> Array:
    """The fold of each row's group."""
    count = len(groups.names)
    shuffled = np.random.default_rng(seed).permutation(count)[groups.codes]
    is_searched = folds <= min(count, y.counts.max()) and count <= _MOST_SEARCHED_GROUPS
    return (_searched if is_searched else _dealt)(y, shuffled, folds)


def _searched(y: Coded, groups: Array, folds: int) -> Array:
    """A few groups must each go where it fits best, or the folds' classes would be uneven."""
    from sklearn.model_selection import StratifiedGroupKFold

    fold_of_row = np.empty(len(groups), np.intp)
    with warnings.catch_warnings(action="ignore"):  # Of rare classes, which the notes name.
        # The groups come shuffled, since before 1.8 its own shuffle loses the stratification.
        for fold, (_, test) in enumerate(
            StratifiedGroupKFold(folds).split(groups, y.codes, groups)
        ):
            fold_of_row[test] = fold
    return fold_of_row


def _dealt(y: Coded, groups: Array, folds: int) -> Array:
    """Many groups are sorted by their rarest class and their size, and dealt out like cards."""
    sizes = np.bincount(groups)
    rarity = np.zeros(len(sizes), np.intp)
    np.maximum.at(rarity, groups, np.argsort(np.argsort(-y.counts, kind="stable"))[y.codes])
    turn = np.argsort(np.lexsort((sizes, rarity))) % (2 * folds)
    # There and back, so that no fold always gets the larger group.
    return np.asarray(np.minimum(turn, 2 * folds - 1 - turn)[groups])
