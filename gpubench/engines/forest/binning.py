"""Features as small integers that keep their order: each distinct value gets a code of its own."""

from dataclasses import dataclass

import numpy as np

from gpubench.engines.grid import LEVELS, find_grid
from gpubench.engines.jit import kernel
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_COLUMNS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Bins:
    codes: Array
    """(rows, features), in the narrowest unsigned type that holds them."""
    values: Array
    """(features, codes): the float32 value that each code stands for."""

    def thresholds(self, features: Array, left_codes: Array, right_codes: Array) -> Array:
        """Halfway between the largest code that goes left and the smallest that goes right."""
        left, right = self.values[features, left_codes], self.values[features, right_codes]
        middle = left / 2 + right / 2
        return np.where((left <= middle) & (middle < right), middle, left)


def bin_features(rows: Array, team: Team) -> Bins:
    count, features = rows.shape
    if found := find_grid(rows, team):
        values = np.broadcast_to(found[0].values.astype(np.float32), (features, LEVELS))
        return Bins(found[1], values)

    codes = np.empty((features, count), np.min_scalar_type(max(count - 1, LEVELS)))
    values = np.empty((features, count), np.float32)

    def rank_columns(start: int, stop: int) -> int:
        most = 0
        for first in range(start, stop, _COLUMNS_AT_ONCE):
            block = slice(first, min(first + _COLUMNS_AT_ONCE, stop))
            keys = np.empty((block.stop - first, count), np.int64)
            _sort_keys(np.array(rows[:, block], order="C").view(np.int32), keys)
            keys.sort()
            most = max(most, _rank(keys, codes[block], values[block]))
        return most

    most = max(team.split(rank_columns, features, 20 * rows.size))
    by_row = np.empty(rows.shape, np.min_scalar_type(most - 1))
    transpose(codes.astype(by_row.dtype, copy=False), by_row, team)
    return Bins(by_row, values[:, :most])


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
def _rank(keys: Array, codes: Array, values: Array) -> int:
    """Fill in each column's codes and values from its sorted keys; give the most codes used."""
    most = 0
    for column in range(len(keys)):
        ordered, code = keys[column], -1
        for index in range(len(ordered)):
            key = ordered[index] >> 32
            if index == 0 or key != ordered[index - 1] >> 32:
                code += 1
                values[column, code] = np.int32(abs(key)).view(np.float32) * np.sign(key)
            codes[column, ordered[index] & 0xFFFFFFFF] = code
        most = max(most, code + 1)
    return most


@kernel
def _transpose(matrix: Array, result: Array, start: int, stop: int) -> None:
    for block in range(0, len(matrix), 128):
        source = matrix[block : block + 128]
        for column in range(start, stop):
            target = result[column, block : block + 128]
            for row in range(len(target)):
                target[row] = source[row, np.uintp(column)]
