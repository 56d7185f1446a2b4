"""The training set's codes in two layouts: large nodes read columns, small ones read rows."""

from typing import NamedTuple

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.binning import transpose
from gpubench.engines.forest.model import ForestProblem
from gpubench.engines.forest.splitter import WIDTH
from gpubench.engines.jit import routine, step
from gpubench.engines.machine import prefetch
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_ROWS_AHEAD = 12
_CACHED_ROWS = 256
"""A node of so few rows most likely finds them in the cache."""


class CodedRows(NamedTuple):
    """Its rows are in class order. The codes are bytes here, so one kernel serves every width."""

    by_row: Array
    by_column: Array
    code_bytes: int
    labels: Array
    class_ends: Array
    small_node: int
    """The most rows of a node that reads `by_row`."""


def make_table(codes: Array, order: Array, problem: ForestProblem, team: Team) -> CodedRows:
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
    layouts = by_row.view(np.uint8), by_column.view(np.uint8)
    return CodedRows(*layouts, codes.itemsize, labels, class_ends, small_node)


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
def _fetch_from_rows(
    by_row: Array, rows: Array, features: Array, stride: int, values: Array
) -> None:
    for position in range(len(rows)):
        if len(rows) > max(_CACHED_ROWS, position + _ROWS_AHEAD):
            _prefetch_row(by_row, rows[np.uintp(position + _ROWS_AHEAD)], features)
        row, at = by_row[rows[position]], np.uintp(position)
        for feature in features:
            values[at] = row[np.uintp(feature)]
            at += np.uintp(stride)


@step
def _gather(column: Array, rows: Array, values: Array) -> None:
    for position in range(len(rows)):
        values[position] = column[rows[position]]


@step
def _pad(values: Array, base: int, count: int) -> None:
    simd.store(values, base + count, simd.splat(values[np.uintp(base)], WIDTH))


@routine
def _fetch_column(column: Array, code_bytes: int, rows: Array, values: Array) -> None:
    if code_bytes == 1:
        _gather(column, rows, values)
    elif code_bytes == 2:
        _gather(column.view(np.uint16), rows, values)
    else:
        _gather(column.view(np.uint32), rows, values)
    _pad(values, 0, len(rows))


@step
def fetch_one(table: CodedRows, rows: Array, feature: int, values: Array) -> None:
    """values[r] = the code of rows[r] in the feature, padded with that of rows[0]."""
    _fetch_column(table.by_column[feature], table.code_bytes, rows, values)


@step
def fetch(table: CodedRows, rows: Array, features: Array, stride: int, values: Array) -> None:
    """As `fetch_one`, with the codes of features[i] from values[i * stride] on."""
    if len(rows) > table.small_node:
        for index in range(len(features)):
            fetch_one(table, rows, features[index], values[index * stride :])
        return
    if table.code_bytes == 1:
        _fetch_from_rows(table.by_row, rows, features, stride, values)
    elif table.code_bytes == 2:
        _fetch_from_rows(table.by_row.view(np.uint16), rows, features, stride, values)
    else:
        _fetch_from_rows(table.by_row.view(np.uint32), rows, features, stride, values)
    for base in range(0, len(features) * stride, stride):
        _pad(values, base, len(rows))
