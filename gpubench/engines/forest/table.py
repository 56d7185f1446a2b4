"""The training set's codes in two layouts: large nodes read columns, small ones read rows."""

from typing import NamedTuple

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.binning import transpose
from gpubench.engines.forest.model import Problem
from gpubench.engines.forest.splitter import WIDTH
from gpubench.engines.jit import step
from gpubench.engines.machine import prefetch
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_ROWS_AHEAD = 12
_CACHED_ROWS = 256
"""A node of so few rows most likely finds them in the cache."""


class Table(NamedTuple):
    """Its rows are in class order."""

    by_row: Array
    by_column: Array
    labels: Array
    class_ends: Array
    small_node: int
    """The most rows of a node that reads `by_row`."""


def make_table(codes: Array, order: Array, problem: Problem, team: Team) -> Table:
    """The rows of `codes` in `order`. It takes over their memory."""
    by_row, labels = np.empty_like(codes), problem.labels[order]

    def reorder(start: int, stop: int) -> None:
        codes.take(order[start:stop], axis=0, out=by_row[start:stop], mode="clip")

    team.split(reorder, len(codes), codes.size // 8)
    by_column = codes.reshape(codes.shape[::-1])
    transpose(by_row, by_column, team)
    # Measured: columns serve a node longer the fewer they are, as its parent left them in cache.
    small_node = min(8 * codes.shape[1], len(codes) // 8)
    class_ends = np.cumsum(np.bincount(labels, minlength=problem.n_classes))
    return Table(by_row, by_column, labels, class_ends, small_node)


@step
def _prefetch_row(by_row: Array, row: int, features: Array) -> None:
    width, line = by_row.shape[1], simd.LINE_BYTES // by_row.itemsize
    if len(features) * line < width:
        for feature in features:
            prefetch(by_row, row * width + feature)
    else:
        for offset in range(0, width, line):
            prefetch(by_row, row * width + offset)
        prefetch(by_row, row * width + width - 1)


@step
def fetch(table: Table, rows: Array, features: Array, stride: int, values: Array) -> None:
    """values[i * stride + r] = the code of rows[r] in features[i], padded with that of rows[0]."""
    if len(rows) <= table.small_node:
        for position in range(len(rows)):
            if len(rows) > max(_CACHED_ROWS, position + _ROWS_AHEAD):
                _prefetch_row(table.by_row, rows[np.uintp(position + _ROWS_AHEAD)], features)
            row, at = table.by_row[rows[position]], np.uintp(position)
            for feature in features:
                values[at] = row[feature]
                at += np.uintp(stride)
    else:
        for index in range(len(features)):
            column, own = table.by_column[features[index]], values[index * stride :]
            for position in range(len(rows)):
                own[position] = column[rows[position]]
    for base in range(0, len(features) * stride, stride):
        simd.store(values, base + len(rows), simd.splat(values[np.uintp(base)], WIDTH))
