"""The rows that a round of SMO works on, and their dense kernel matrix."""

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.engines.simd import aligned_empty
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.packing import PANEL, pack_panels, pack_tiles, padded_length
from gpubench.engines.svm.products import Storage, evaluate
from gpubench.engines.threads import Team
from gpubench.protocol import Array

MAX_SIZE = 2048
MAX_NEW = 512


class WorkingSet:
    def __init__(self, encoded: Encoded, rows: Array, team: Team) -> None:
        self._encoded, self._rows, self._team = encoded, rows, team
        self.members = np.empty(0, np.intp)
        """Positions in `rows`, the longest-serving first."""
        size = min(len(rows), MAX_SIZE)
        # The odd cache line a row keeps a column's entries out of one cache set.
        self._memory = aligned_empty((size, padded_length(size) + 16), np.float32)

    @property
    def matrix(self) -> Array:
        """K among the members; a row runs on to the end of its last panel."""
        return self._memory[: len(self.members)]

    def renew(self, kept: Array, new: Array) -> None:
        """Keep the members at the rising positions `kept`, and add the rows `new`."""
        self.members = np.concatenate([self.members[kept], new])
        rows, matrix = self._rows[self.members], self.matrix
        _compact(self._memory, kept)
        if len(new):
            offsets = np.arange(len(kept), len(rows)) * matrix.shape[1]
            evaluate(
                self._encoded,
                pack_tiles(self._encoded, rows[len(kept) :]),
                pack_panels(self._encoded, rows),
                self._team,
                storage=Storage(offsets, PANEL, self._memory.reshape(-1)),
            )
        _mirror(matrix, len(kept), padded_length(len(rows)))


def worst_violators(
    gradient: Array, beta: Array, lower: Array, upper: Array, excluded: Array
) -> tuple[float, Array]:
    """The gap, and the rows outside `excluded` that widen it most, from its two ends alike."""
    eligible = np.ones(len(beta), bool)
    eligible[excluded] = False
    found = np.empty((2, len(beta)), np.intp)
    gap, *counts = _find_violators(gradient, beta, lower, upper, eligible, found)
    chosen = []
    for sign, rows in (-1, found[0, : counts[0]]), (1, found[1, : counts[1]]):
        if len(rows) > MAX_NEW // 2:
            rows = rows[np.argpartition(sign * gradient[rows], MAX_NEW // 2)[: MAX_NEW // 2]]
        chosen.append(rows)
    return gap, np.union1d(*chosen)


@kernel
def _find_violators(
    gradient: Array, beta: Array, lower: Array, upper: Array, eligible: Array, found: Array
) -> tuple[float, int, int]:
    """List the violating up rows in found[0] and low rows in found[1]; give the gap and counts."""
    top, bottom = -np.inf, np.inf
    for row in range(len(beta)):
        top = max(top, gradient[row] if beta[row] < upper[row] else -np.inf)
        bottom = min(bottom, gradient[row] if beta[row] > lower[row] else np.inf)
    ups = lows = 0
    for row in range(len(beta)):
        found[0, ups] = found[1, lows] = row
        ups += eligible[row] & (beta[row] < upper[row]) & (gradient[row] > bottom)
        lows += eligible[row] & (beta[row] > lower[row]) & (gradient[row] < top)
    return top - bottom, ups, lows


@kernel
def _compact(matrix: Array, kept: Array) -> None:
    """matrix[:k, :k] = matrix[kept][:, kept], in place: `kept` rises, so reads stay ahead."""
    unmoved = 0
    while unmoved < len(kept) and kept[unmoved] == unmoved:
        unmoved += 1
    for row in range(len(kept)):
        source, target = matrix[kept[row]], matrix[row]
        for column in range(unmoved if row < unmoved else 0, len(kept)):
            target[np.uintp(column)] = source[np.uintp(kept[np.uintp(column)])]


@kernel
def _mirror(matrix: Array, kept: int, length: int) -> None:
    """Fill the kept rows' new columns from the new rows, and their padding with zeros."""
    for block in range(0, kept, 16):
        for column in range(kept, length):
            for row in range(block, min(block + 16, kept)):
                value = matrix[column, row] if column < len(matrix) else np.float32(0)
                matrix[row, column] = value
