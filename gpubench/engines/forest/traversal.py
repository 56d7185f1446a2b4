"""Class shares from a fitted forest, on the CPU.

Fetching the nodes from memory costs more than walking them. So a large block of rows passes
through one tree after another, a few rows at a time, while the next tree is being fetched.
"""

import numpy as np

from gpubench.arrays import read_only
from gpubench.engines.forest.model import Forest, Leaves
from gpubench.engines.jit import kernel, step
from gpubench.engines.machine import at, prefetch
from gpubench.engines.simd import LINE
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_WALKS = 128
"""Walks of a row down a tree that advance together, so that their waits overlap."""
_STEPS = 4
"""A walk takes this many before those that have ended are weeded out."""
_BLOCK_BYTES = 1 << 20
"""A block of rows stays in the cache while all the trees pass."""
_LINES_A_ROW = 16
"""A tree with more cache lines than this for each row is mostly unvisited, so not fetched whole."""
_COUNT_EVERY = 8
"""The trees between two looks at which votes are settled."""
_MOST_CLASSES_TO_COUNT = 128
"""With more, a look costs more than the walks that it could save."""


def class_shares(forest: Forest, rows: Array, threads: int) -> Array:
    """The mean over the trees, (rows, classes) in float64."""
    totals = _vote(forest, rows, threads, stop_early=False)
    totals /= len(forest.roots)
    return totals


def winners(forest: Forest, rows: Array, threads: int) -> Array:
    """The class with the largest share. A row skips the trees that can no longer change it."""
    stop_early = forest.n_classes <= _MOST_CLASSES_TO_COUNT
    return _vote(forest, rows, threads, stop_early).argmax(axis=1)  # type: ignore[no-any-return]


def _vote(forest: Forest, rows: Array, threads: int, stop_early: bool) -> Array:
    totals = np.zeros((len(rows), forest.n_classes))
    nodes = read_only(forest.nodes.view(np.int32))
    starts, classes, shares = map(read_only, forest.mixed)
    trees = nodes, nodes.view(np.float32), read_only(forest.roots), starts, classes, shares
    block = max(_WALKS, _BLOCK_BYTES // rows[0].nbytes)

    def share(start: int, stop: int) -> None:
        own, sums = read_only(rows[start:stop]), totals[start:stop]
        waiting, walks = np.empty(min(block, len(own)), np.int32), np.empty((4, _WALKS), np.int32)
        for first in range(0, len(own), block):
            part = slice(first, first + block)
            _add_votes(*trees, own[part].reshape(-1), sums[part], stop_early, waiting, walks)

    with Team(threads) as team:
        team.split(share, len(rows), 16 * len(rows) * len(forest.roots))
    return totals


@step
def _descend(values: Array, integers: Array, floats: Array, starts: Array, nodes: Array) -> None:
    """Move each walk one node down, without a branch. A leaf leads to itself."""
    for walk in range(len(nodes)):
        node = np.uint32(nodes[walk]) * np.uintp(3)
        right = values[np.uint32(starts[walk] + integers[node])] > floats[node + np.uintp(1)]
        child = integers[node + np.uintp(2)]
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


@step
def _begin(roots: Array, rows: Array, width: int, walks: Array) -> None:
    for tree in range(len(roots)):
        first = tree * len(rows)
        numbers, starts, nodes = walks[0, first:], walks[1, first:], walks[2, first:]
        for index in range(len(rows)):
            numbers[index], starts[index] = first + index, rows[index] * width
            nodes[index] = roots[tree]


@step
def _add_leaves(mixed: Leaves, ends: Array, rows: Array, totals: Array) -> None:
    n_classes = totals.shape[1]
    for index in range(len(rows)):
        leaf, row = np.uint32(~ends[index]), np.uint32(rows[index])
        if leaf < n_classes:
            totals[row, leaf] += 1
        else:
            number = leaf - n_classes
            for entry in range(at(mixed.starts, number), at(mixed.starts, number + 1)):
                totals[row, np.uint32(at(mixed.classes, entry))] += at(mixed.shares, entry)


@step
def _unsettled(totals: Array, rows: Array, trees_left: int) -> int:
    """Move the `rows` whose leader can still be caught to the front, and count them."""
    kept = np.uintp(0)
    for row in rows:
        best = second = 0.0
        for total in totals[np.uint32(row)]:
            best, second = max(best, total), max(second, min(best, total))
        rows[kept] = row
        # A tree adds at most 1; the half covers any rounding.
        kept += np.uintp(best - second < trees_left + 0.5)
    return np.intp(kept)  # type: ignore[return-value]


@step
def _next_tree(roots: Array, tree: int, end: int, n_rows: int) -> tuple[int, int]:
    """Where a tree's numbers start, and how many of them to fetch for each row."""
    if tree == len(roots):
        return 0, 0
    size = (3 * roots[tree + 1] if tree + 1 < len(roots) else end) - 3 * roots[tree]
    return 3 * roots[tree], size // n_rows + 1 if size <= _LINES_A_ROW * LINE * n_rows else 0


@kernel
def _add_votes(
    integers: Array,
    floats: Array,
    roots: Array,
    leaf_starts: Array,
    leaf_classes: Array,
    leaf_shares: Array,
    values: Array,
    totals: Array,
    stop_early: bool,
    waiting: Array,
    walks: Array,
) -> None:
    """`integers` and `floats` are two views of the nodes, and `values` are the rows, flat.

    `walks` is (4, _WALKS): each one's number, its row's start, its node, and by number its end.
    """
    waiting, width = waiting[: len(totals)], len(values) // len(totals)
    mixed = Leaves(leaf_starts, leaf_classes, leaf_shares)
    for row in range(len(waiting)):
        waiting[row] = row
    for line in range(0, len(values), LINE):
        prefetch(values, line)
    done, next_count = 0, len(roots) // 2 + 1
    while done < len(roots) and len(waiting):
        trees = roots[done : done + max(1, _WALKS // len(waiting))]
        done += len(trees)
        ahead, pace = _next_tree(roots, done, len(integers), len(waiting))
        for first in range(0, len(waiting), _WALKS):
            rows = waiting[first : first + _WALKS]
            for line in range(0, pace * len(rows), LINE):
                prefetch(integers, ahead + pace * first + line)
            _begin(trees, rows, width, walks)
            _finish(values, integers, floats, walks, len(trees) * len(rows))
            for tree in range(len(trees)):
                _add_leaves(mixed, walks[3, tree * len(rows) :], rows, totals)
        if stop_early and done >= next_count:
            waiting = waiting[: _unsettled(totals, waiting, len(roots) - done)]
            next_count = done + _COUNT_EVERY
