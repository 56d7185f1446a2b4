"""Seeded, stratified, nested subsets of rows."""

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.protocol import Array


def shuffle_within_classes(y: Array, seed: int) -> tuple[Array, Array, Array]:
    """Shuffled row numbers; the place of each among the rows of its class; its class's size."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    # Small unsigned labels can be counted as they are, which spares a sort.
    is_small = y.dtype in (np.uint8, np.uint16)
    codes = y[shuffled] if is_small else np.unique(y[shuffled], return_inverse=True)[1]
    counts = np.bincount(codes)
    starts = np.repeat(np.cumsum(counts) - counts, counts)
    rank = np.empty(len(y), np.int64)
    rank[np.argsort(codes, kind="stable")] = np.arange(len(y)) - starts
    return shuffled, rank, counts[codes]


def stratified_order(y: Array, seed: int) -> Array:
    """All row numbers, shuffled so that every prefix keeps the proportions of the classes.

    The order opens with one row of each class.
    """
    shuffled, rank, size = shuffle_within_classes(y, seed)
    # Each class is spread evenly over [0, 1), so any cut takes the same share of each.
    position = np.where(rank == 0, 0.0, (rank + 0.5) / size)
    return shuffled[np.argsort(position, kind="stable")]


def subset_indices(y: Array, size: int, seed: int = 0) -> Array:
    """`size` row numbers, ascending, with every class. A smaller subset lies inside a larger."""
    classes = len(np.unique(y))
    if not classes <= size <= len(y):
        raise InputError(
            f"Cannot take {size:,} of {len(y):,} rows with all {classes:,} classes. "
            f"Choose a size from {classes:,} to {len(y):,}."
        )
    return np.sort(stratified_order(y, seed)[:size])


def subset(
    data: Dataset, train_size: int | None = None, test_size: int | None = None, seed: int = 0
) -> Dataset:
    """`data` with fewer rows. A side whose size is None stays whole."""
    return data.take(
        None if train_size is None else subset_indices(data.y_train, train_size, seed),
        None if test_size is None else subset_indices(data.y_test, test_size, seed),
    )
