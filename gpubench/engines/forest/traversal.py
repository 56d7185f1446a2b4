"""Class shares from a fitted forest, on the CPU."""

import numpy as np

from gpubench.arrays import read_only
from gpubench.engines.forest.model import Forest
from gpubench.engines.jit import kernel, step
from gpubench.engines.machine import prefetch
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_WALKS = 4096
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
    values, integers, floats, roots, leaves = map(
        read_only, (rows.reshape(-1), nodes, nodes.view(np.float32), forest.roots, forest.leaves)
    )

    def share(start: int, stop: int) -> None:
        walks = np.empty((4, _WALKS), np.int32)
        _walk(values, integers, floats, roots, leaves, totals, start, stop, block, walks)

    with Team(threads) as team:
        team.split(share, len(rows), 16 * len(rows) * len(forest.roots))
    totals /= len(forest.roots)
    return totals


@step
def _descend(values: Array, integers: Array, floats: Array, starts: Array, nodes: Array) -> None:
    """Move each walk one node down, without a branch. A leaf leads to itself."""
    for walk in range(len(nodes)):
        at = np.uint32(nodes[walk]) * np.uintp(3)
        right = values[np.uint32(starts[walk] + integers[at])] > floats[at + np.uintp(1)]
        child = integers[at + np.uintp(2)]
        # Children come after their parent, and a leaf's child is negative.
        nodes[walk] = max(child, nodes[walk]) + right


@step
def _finish(values: Array, integers: Array, floats: Array, walks: Array, active: int) -> None:
    """Take the first `active` walks to their ends."""
    numbers, starts, nodes, ends = walks[0], walks[1], walks[2], walks[3]
    while active:
        for _ in range(_STEPS):
            _descend(values, integers, floats, starts, nodes[:active])
        remaining = np.uintp(0)
        for walk in range(active):
            number, start, node = numbers[walk], starts[walk], nodes[walk]
            ends[np.uint32(number)] = child = integers[np.uint32(node) * np.uintp(3) + np.uintp(2)]
            numbers[remaining], starts[remaining], nodes[remaining] = number, start, node
            remaining += np.uintp(child >= 0)
        active = int(np.intp(remaining))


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
) -> None:
    """`integers` and `floats` are two views of the nodes, and `rows` is flat.

    `walks` is (4, _WALKS): each one's number, its row's start, its node, and by number its end.
    """
    n_classes, width = leaves.shape[1], len(rows) // len(totals)
    for first_row in range(start, stop, block):
        count = min(block, stop - first_row)
        values, own = rows[first_row * width : (first_row + count) * width], totals[first_row:]
        for line in range(0, len(values), 16):
            prefetch(values, line)
        for first_tree in range(0, len(roots), _WALKS // count):
            trees = roots[first_tree : first_tree + _WALKS // count]
            for tree in range(len(trees)):
                first = tree * count
                numbers, starts, nodes = walks[0, first:], walks[1, first:], walks[2, first:]
                for row in range(count):
                    numbers[row], starts[row], nodes[row] = first + row, row * width, trees[tree]
            _finish(values, integers, floats, walks, len(trees) * count)
            for tree in range(len(trees)):
                ends = walks[3, tree * count :]
                for row in range(count):
                    leaf = np.uint32(~ends[row])
                    if leaf < n_classes:
                        own[row, leaf] += 1
                    else:
                        for label in range(n_classes):
                            own[row, label] += leaves[leaf, label]
