"""The rows that a round of SMO works on, and their dense kernel matrix."""

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.engines.simd import aligned_empty
from gpubench.engines.svm.cache import RowCache
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.packing import PANEL, pack_panels, pack_tiles, padded_length
from gpubench.engines.svm.products import Storage, evaluate
from gpubench.engines.svm.selection import Gap
from gpubench.engines.threads import Team
from gpubench.protocol import Array

MAX_SIZE = 2048
_COPY_WORDS = 128
"""A kernel value of more words costs clearly more to compute than to copy."""
_COPY_SHARE = 3
"""Where the pair has at most this many rows for each member, most new members will move."""


class WorkingSet:
    def __init__(self, encoded: Encoded, rows: Array, team: Team) -> None:
        self._encoded, self._rows, self._team = encoded, rows, team
        self.members = np.empty(0, np.intp)
        """Positions in `rows`."""
        size = min(len(rows), MAX_SIZE)
        # The odd cache line a row keeps a column's entries out of one cache set.
        self._memory = aligned_empty((size, padded_length(size) + 16), encoded.form.values)
        self._joined = np.zeros(size)

    @property
    def matrix(self) -> Array:
        """K among the members; a row runs on to the end of its last panel."""
        return self._memory[: len(self.members)]

    def admit(self, new: Array, free: Array, gap: Gap, cache: RowCache) -> None:
        """Add rows, in place of members at a bound and, when full, of the oldest `free` ones."""
        size = len(self.members)
        worth = np.where(free, self._joined[:size], -1)
        worth[(self.members == gap.top) | (self.members == gap.bottom)] = np.inf
        leaving = max(size + len(new) - MAX_SIZE, min(len(new), int((worth < 0).sum())))
        replaced = np.sort(np.argsort(worth, kind="stable")[:leaving])
        slots = np.concatenate([replaced, size + np.arange(len(new) - leaving)])
        self._joined[slots] = self._joined.max() + 1
        self.members = np.concatenate([self.members, new[leaving:]])
        self.members[replaced] = new[:leaving]
        matrix, length = self.matrix, padded_length(len(self.members))
        if self._copies_from(cache):
            padded = self.members.take(np.arange(length), mode="clip")
            cache.copy_block(self.members[slots], padded, self._memory, slots)
        else:
            self._compute(slots)

        def mirror(first: int, last: int) -> None:
            _mirror(matrix, first, last, slots, length)

        self._team.split(mirror, size, 4 * size * len(new))

    def _copies_from(self, cache: RowCache) -> bool:
        """A member that moves needs its whole kernel row anyway, and the matrix is part of that."""
        wide = self._encoded.words.shape[1] > _COPY_WORDS
        return wide and cache.holds_all and _COPY_SHARE * len(self.members) >= len(self._rows)

    def admit_all(self) -> None:
        self.members = np.arange(len(self._rows))
        self._compute(self.members)

    def _compute(self, slots: Array) -> None:
        rows = self._rows[self.members]
        evaluate(
            self._encoded,
            pack_tiles(self._encoded, rows[slots]),
            pack_panels(self._encoded, rows),
            self._team,
            storage=Storage(slots * self._memory.shape[1], PANEL, self._memory.reshape(-1)),
        )


@kernel
def _mirror(matrix: Array, first: int, last: int, slots: Array, length: int) -> None:
    """Copy the rows `slots` into those columns of some old rows, and clear their padding."""
    for block in range(first, last, 16):
        rows = matrix[block : min(block + 16, last)]
        for slot in slots:
            source = matrix[np.uintp(slot), block:]
            for row in range(len(rows)):
                rows[row, np.uintp(slot)] = source[row]
        for row in range(len(rows)):
            for column in range(len(matrix), length):
                rows[row, column] = 0
