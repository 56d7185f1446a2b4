"""The gradient of one pair, kept up to date from kernel rows that are cached within a budget."""

from functools import cached_property

import numpy as np

from gpubench.engines import simd
from gpubench.engines.jit import kernel
from gpubench.engines.machine import at
from gpubench.engines.padding import round_up
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.packing import PANEL, Panels, pack_panels, pack_tiles, padded_length
from gpubench.engines.svm.products import Storage, Sums, evaluate
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_CHUNK = 64
"""This many cached rows are interleaved panel by panel, so that a panel's values are adjacent."""


def values_to_hold(count: int) -> int:
    """The memory in which a cache holds all kernel rows among `count` rows."""
    return round_up(count, _CHUNK) * padded_length(count)


def add_kernel_rows(
    encoded: Encoded,
    rows: Array,
    weights: Array,
    panels: Panels,
    totals: Array,
    team: Team,
    storage: Storage | None = None,
) -> None:
    """totals += weights @ K[rows, the panels' rows], computed afresh."""
    starts, outputs = np.arange(len(rows) + 1), np.zeros(len(rows), np.int32)
    sums = Sums(starts, outputs, weights, totals.reshape(-1, 1, PANEL))
    evaluate(encoded, pack_tiles(encoded, rows), panels, team, sums, storage)


class RowCache:
    """Kernel rows against all `rows` of a pair, in `memory`. The oldest give way to new ones."""

    def __init__(self, encoded: Encoded, rows: Array, memory: Array, team: Team) -> None:
        self._encoded, self._rows, self._memory, self._team = encoded, rows, memory, team
        length = padded_length(len(rows))
        capacity = min(len(memory), values_to_hold(len(rows))) // length
        chunk = min(_CHUNK, capacity)
        slots = np.arange(capacity - capacity % chunk)
        self._offsets = slots // chunk * chunk * length + slots % chunk * PANEL
        self._stride = chunk * PANEL
        self._owners = np.full(len(slots), -1)
        self._slot_of = np.zeros(len(rows), np.intp)
        self._filled = 0

    @property
    def holds_all(self) -> bool:
        """Whether no row ever has to give way."""
        return len(self._owners) >= len(self._rows)

    @cached_property
    def _panels(self) -> Panels:
        return pack_panels(self._encoded, self._rows)

    def add_rows(self, members: Array, weights: Array, totals: Array) -> None:
        """totals += weights @ K[members], where `totals` is padded to whole panels."""
        slots = self._slot_of[members]
        cached = self._owners[slots] == members
        order = np.argsort(slots[cached])
        self._add_cached(slots[cached][order], weights[cached][order], totals)
        if not cached.all():
            self._add_new(members[~cached], weights[~cached], totals)

    def copy_block(self, members: Array, columns: Array, out: Array, places: Array) -> None:
        """out[places] = K[members, columns], in a cache that `holds_all`."""
        missing = members[self._owners[self._slot_of[members]] != members]
        if len(missing):
            tiles = pack_tiles(self._encoded, self._rows[missing])
            evaluate(self._encoded, tiles, self._panels, self._team, storage=self._claim(missing))
        offsets = self._offsets[self._slot_of[members]]
        within = columns // PANEL * self._stride + columns % PANEL

        def share(first: int, last: int) -> None:
            _copy_stored(self._memory, offsets[first:last], within, out, places[first:last])

        self._team.split(share, len(members), len(members) * len(columns))

    def _add_cached(self, slots: Array, weights: Array, totals: Array) -> None:
        offsets, panels = self._offsets[slots], len(totals) // PANEL

        def share(first: int, last: int) -> None:
            _add_stored(self._memory, offsets, self._stride, weights, totals, first, last)

        self._team.split(share, panels, 8 * panels * len(slots))

    def _add_new(self, members: Array, weights: Array, totals: Array) -> None:
        rows, storage = self._rows[members], self._claim(members)
        add_kernel_rows(self._encoded, rows, weights, self._panels, totals, self._team, storage)

    def _claim(self, members: Array) -> Storage:
        count, capacity = len(members), len(self._owners)
        slots = (self._filled + np.arange(count)) % capacity
        self._filled += count
        # With more new rows than slots, the last ones overwrite the first.
        self._owners[slots[-capacity:]] = members[-capacity:]
        self._slot_of[members] = slots
        return Storage(self._offsets[slots], self._stride, self._memory)


@kernel
def _copy_stored(memory: Array, offsets: Array, within: Array, out: Array, places: Array) -> None:
    for row in range(len(offsets)):
        source, target = memory[offsets[row] :], out[places[row]]
        for column in range(len(within)):
            target[column] = at(source, within[column])


@kernel
def _add_stored(
    memory: Array, offsets: Array, stride: int, weights: Array, totals: Array, first: int, last: int
) -> None:
    # A chunk at a time, which reads the memory in order.
    for start in range(0, len(offsets), _CHUNK):
        for panel in range(first, last):
            total = simd.load(totals, panel * PANEL, PANEL)
            for row in range(start, min(start + _CHUNK, len(offsets))):
                values = simd.load(memory, offsets[row] + panel * stride, PANEL)
                total = simd.fma(simd.convert(values, np.float64), weights[row], total)
            simd.store(totals, panel * PANEL, total)
