"""Class shares from a fitted forest, on the CPU."""

from typing import Any

import numpy as np

from gpubench.engines.forest.model import Forest
from gpubench.engines.jit import kernel, step
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_WALKS = 1024
"""Walks of a row down a tree that advance together, so that their cache misses overlap."""
_STEPS = 4
"""A walk takes this many before those that have ended are weeded out."""
_BLOCK_BYTES = 1 << 19
"""A block of rows stays in the cache while all the trees pass."""


def class_shares(forest: Forest, rows: Array, threads: int) -> Array:
    """The mean over the trees, (rows, classes) in float64."""
    totals = np.zeros((len(rows), forest.leaves.shape[1]))
    block = min(_WALKS, max(64, _BLOCK_BYTES // rows.strides[0]))
    nodes = forest.nodes.view(np.int32)
    arrays = rows.view(), nodes, nodes.view(np.float32), forest.roots.view(), forest.leaves.view()
    for array in arrays:
        array.flags.writeable = False  # One compiled version then serves mapped files too.

    def share(start: int, stop: int) -> None:
        walks = np.empty((_WALKS, 3), np.uint32)
        _walk(*arrays, totals, start, stop, block, walks, np.empty(_WALKS, np.int32))

    with Team(threads) as team:
        team.split(share, len(rows), 16 * len(rows) * len(forest.roots))
    totals /= len(forest.roots)
    return totals


@step
def _descend(row: Array, integers: Array, floats: Array, node: Any) -> Any:
    """The next node, without a branch; a leaf leads to itself."""
    at = node * np.uintp(3)
    right = row[np.uint32(integers[at])] > floats[at + np.uintp(1)]
    # Children come after their parent, and a leaf's child is negative.
    return np.uint32(max(np.int32(integers[at + np.uintp(2)] + right), np.int32(node)))


@kernel
def _walk(
    rows: Array,
    integers: Array,
    floats: Array,
    roots: Array,
    leaves: Array,
    totals: Array,
    start: int,
    stop: int,
    block: int,
    walks: Array,
    ends: Array,
) -> None:
    """`integers` and `floats` are two views of the nodes. A walk is (number, row, node)."""
    n_classes = leaves.shape[1]
    for first_row in range(start, stop, block):
        count = min(block, stop - first_row)
        for first_tree in range(0, len(roots), _WALKS // count):
            trees = roots[first_tree : first_tree + _WALKS // count]
            active = np.uintp(0)
            for root in trees:
                for row in range(first_row, first_row + count):
                    walks[active, 0], walks[active, 1], walks[active, 2] = active, row, root
                    active += np.uintp(1)
            while active:
                for index in range(active):
                    row, at = rows[walks[index, 1]], walks[index, 2]
                    for _ in range(_STEPS):
                        at = _descend(row, integers, floats, at)
                    walks[index, 2] = at
                remaining = np.uintp(0)
                for index in range(active):
                    number, row_number, node = walks[index, 0], walks[index, 1], walks[index, 2]
                    ends[number] = child = integers[node * np.uintp(3) + np.uintp(2)]
                    walks[remaining, 0], walks[remaining, 1] = number, row_number
                    walks[remaining, 2] = node
                    remaining += np.uintp(child >= 0)
                active = remaining
            for tree in range(len(trees)):
                for offset in range(count):
                    leaf = np.uintp(~ends[np.uintp(tree * count + offset)])
                    total = totals[np.uintp(first_row + offset)]
                    if leaf < n_classes:
                        total[leaf] += 1
                    else:
                        for label in range(n_classes):
                            total[label] += leaves[leaf, label]
