"""One thread's arrays, which serve for tree after tree. Kernels allocate nothing themselves."""

from typing import NamedTuple

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.sorting import SortSpace, make_sort_space
from gpubench.engines.forest.splitter import BINS, BLOCK, EDGES_SIZE, WIDTH
from gpubench.protocol import Array

BATCH_VALUES = 1 << 18
"""The codes of as many features as fit in this many are fetched in one pass over the rows."""


class Workspace(NamedTuple):
    # The rows of the tree's sample, node by node:
    rows: Array
    weights: Array
    spare_rows: Array
    spare_weights: Array
    stack: Array
    # The node at hand:
    present: Array
    class_ends: Array
    class_weights: Array
    strides: Array
    histogram_of: Array
    # Its search:
    random: Array
    features: Array
    values: Array
    histograms: Array
    running: Array
    edges: Array
    deferred: Array
    """(drawn features, 5): a place in `features` whose bins await a look, and their `Binning`."""
    floors: Array
    """(drawn features, BINS), for each of `deferred`."""
    lowest_floors: Array
    sort: SortSpace
    # The tree:
    splits: Array
    """(nodes, 4): the feature, the last code on the left, the first on the right, the child."""
    leaf_starts: Array
    """With the next two, the fields of `Leaves`."""
    leaf_classes: Array
    leaf_shares: Array
    importances: Array


def make_workspace(count: int, features: int, max_features: int, n_classes: int) -> Workspace:
    def floats(size: int) -> Array:
        return simd.aligned_zeros((size,), np.float32)

    def integers(size: int) -> Array:
        return simd.aligned_empty((size,), np.int32)

    padded = count + 2 * BLOCK
    return Workspace(
        rows=np.empty(padded, np.uint32),
        weights=floats(padded),
        spare_rows=np.empty(padded, np.uint32),
        spare_weights=floats(padded),
        stack=np.empty((count + 1, 4), np.int64),
        present=np.empty(n_classes, np.int32),
        class_ends=np.empty(n_classes, np.uintp),
        class_weights=floats(n_classes),
        strides=floats(n_classes),
        histogram_of=integers(padded),
        random=np.empty(1, np.uint64),
        features=np.empty(features, np.intp),
        values=integers(max(padded, BATCH_VALUES) + BLOCK),
        histograms=floats(n_classes * BINS),
        running=floats(n_classes * WIDTH),
        edges=floats(EDGES_SIZE),
        deferred=np.empty((max_features, 5), np.int64),
        floors=simd.aligned_empty((max_features, BINS), np.float32),
        lowest_floors=floats(max_features),
        sort=make_sort_space(count, n_classes),
        splits=np.empty((2 * count, 4), np.int32),
        leaf_starts=np.zeros(count + 1, np.int64),
        leaf_classes=integers(count),
        leaf_shares=floats(count),
        importances=np.empty(features),
    )
