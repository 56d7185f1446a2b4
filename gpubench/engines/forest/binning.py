"""Features as small integers that keep their order.

A feature with at most 65,536 distinct values loses nothing. The engines narrow the codes to 256
bins afresh in each node, over that node's own range, so deep nodes see every value: no fixed
quantile can hide a rare class or fine structure.
"""

from dataclasses import dataclass

import numpy as np

from gpubench.engines.grid import LEVELS, find_grid
from gpubench.engines.jit import kernel
from gpubench.engines.threads import Team
from gpubench.protocol import Array

MAX_CODES = 1 << 16
_COLUMNS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Bins:
    codes: Array
    """(rows, features): uint8 if no feature has over 256 values, else uint16."""
    lows: Array
    """(features, codes): the smallest float32 value with each code."""
    highs: Array
    """The largest one."""

    def thresholds(self, features: Array, left_codes: Array, right_codes: Array) -> Array:
        """Halfway between the largest code that goes left and the smallest that goes right."""
        left, right = self.highs[features, left_codes], self.lows[features, right_codes]
        middle = left / 2 + right / 2
        return np.where((left <= middle) & (middle < right), middle, left)


def bin_features(rows: Array, team: Team) -> Bins:
    count, features = rows.shape
    if found := find_grid(rows, team):
        values = np.broadcast_to(found[0].values.astype(np.float32), (features, LEVELS))
        return Bins(found[1], values, values)

    codes = np.empty((features, count), np.uint16)
    lows = np.empty((features, min(count, MAX_CODES)), np.float32)
    highs = lows if count <= MAX_CODES else np.empty_like(lows)

    def rank_columns(start: int, stop: int) -> int:
        most = 0
        for first in range(start, stop, _COLUMNS_AT_ONCE):
            block = slice(first, min(first + _COLUMNS_AT_ONCE, stop))
            keys = np.empty((block.stop - first, count), np.int64)
            _sort_keys(np.array(rows[:, block], order="C").view(np.int32), keys)
            keys.sort()
            most = max(most, _rank(keys, codes[block], lows[block], highs[block]))
        return most

    most = max(team.split(rank_columns, features, 20 * rows.size))
    by_row = np.empty(rows.shape, np.uint8 if most <= LEVELS else np.uint16)
    transpose(codes.astype(by_row.dtype, copy=False), by_row, team)
    return Bins(by_row, lows[:, :most], highs[:, :most])


def transpose(matrix: Array, result: Array, team: Team) -> None:
    team.split(
        lambda start, stop: _transpose(matrix, result, start, stop), len(result), matrix.size
    )


@kernel
def _sort_keys(bits: Array, keys: Array) -> None:
    """Integers that sort as the floats do, with the row in the low half: faster than argsort."""
    for row in range(bits.shape[0]):
        for column in range(bits.shape[1]):
            value = np.int64(bits[row, column])
            keys[column, row] = (value if value >= 0 else -(value & 0x7FFFFFFF)) << 32 | row


@kernel
def _rank(keys: Array, codes: Array, lows: Array, highs: Array) -> int:
    """Fill in each column's codes and values from its sorted keys; give the most codes used."""
    most = 0
    for column in range(len(keys)):
        ordered = keys[column]
        distinct = 1
        for index in range(1, len(ordered)):
            distinct += ordered[index] >> 32 != ordered[index - 1] >> 32
        used = min(distinct, MAX_CODES)
        most = max(most, used)
        code, credit = -1, distinct - used
        for index in range(len(ordered)):
            key = ordered[index] >> 32
            if index == 0 or key != ordered[index - 1] >> 32:
                value = np.int32(abs(key)).view(np.float32) * np.sign(key)
                credit += used  # Spreads the distinct values evenly over the codes.
                if credit >= distinct:
                    code, credit = code + 1, credit - distinct
                    lows[column, code] = value
                highs[column, code] = value
            codes[column, ordered[index] & 0xFFFFFFFF] = code
    return most


@kernel
def _transpose(matrix: Array, result: Array, start: int, stop: int) -> None:
    for block in range(0, len(matrix), 128):
        source = matrix[block : block + 128]
        for column in range(start, stop):
            target = result[column, block : block + 128]
            for row in range(len(target)):
                target[row] = source[row, np.uintp(column)]
