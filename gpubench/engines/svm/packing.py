"""The two operands of a kernel block, laid out as the inner loop reads them."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.engines.padding import round_up
from gpubench.engines.simd import LANES, REGISTERS, aligned_empty
from gpubench.engines.svm.dot import PANEL_BIAS
from gpubench.engines.svm.encoding import Encoded
from gpubench.protocol import Array

# A tile's rows times a panel's columns fill three quarters of the registers.
TILE = 6
PANEL = LANES * REGISTERS // 8


class Tiles(NamedTuple):
    """Rows in groups of TILE, less the words that add nothing to a product: zero in all rows."""

    starts: Array
    """Where each tile begins in `positions` and `words`, and where the last one ends."""
    positions: Array
    """Which word of the rows an entry is."""
    words: Array
    """(entries, TILE)."""
    terms: Array


class Panels(NamedTuple):
    """Rows in groups of PANEL, transposed. The last group is filled up with the last row."""

    words: Array
    """(panels, words, PANEL)."""
    terms: Array


def padded_length(count: int) -> int:
    return round_up(count, PANEL)


def pack_tiles(encoded: Encoded, rows: Array) -> Tiles:
    count, width = -(-len(rows) // TILE), encoded.words.shape[1]
    tiles = Tiles(
        np.empty(count + 1, np.int64),
        np.empty(count * width, np.uint32),
        np.empty((count * width, TILE), encoded.words.dtype),
        encoded.tile_terms[rows],
    )
    keep_zeros = encoded.form.takes_differences(encoded.kernel)
    _fill_tiles(encoded.words, rows, keep_zeros, tiles.starts, tiles.positions, tiles.words)
    return tiles


def pack_panels(encoded: Encoded, rows: Array) -> Panels:
    rows = rows.take(np.arange(padded_length(len(rows))), mode="clip")
    words = aligned_empty((len(rows) // PANEL, encoded.words.shape[1], PANEL), encoded.words.dtype)
    _fill_panels(encoded.words, rows, words)
    if PANEL_BIAS and words.dtype == np.int32:
        words.view(np.uint8)[:] ^= PANEL_BIAS
    return Panels(words, encoded.panel_terms[rows])


@kernel
def _fill_tiles(
    source: Array, rows: Array, keep_zeros: bool, starts: Array, positions: Array, words: Array
) -> None:
    starts[0] = entry = 0
    for tile in range(len(starts) - 1):
        first = entry
        for slot in range(TILE):
            row = source[rows[min(tile * TILE + slot, len(rows) - 1)]]
            for position in range(len(row)):
                words[first + position, slot] = row[position]
        for position in range(source.shape[1]):
            needed = keep_zeros
            for slot in range(TILE):
                word = words[first + position, slot]
                words[entry, slot] = word
                needed |= word != 0
            positions[entry] = position
            entry += needed
        starts[tile + 1] = entry


@kernel
def _fill_panels(source: Array, rows: Array, words: Array) -> None:
    # Eight rows at a time, for writes that are adjacent and reads that still stream.
    for first in range(0, len(rows), 8):
        group, panel = rows[first:], words[first // PANEL]
        column = np.uintp(first % PANEL)
        for position in range(source.shape[1]):
            for slot in range(8):
                panel[position, column + np.uintp(slot)] = source[np.uintp(group[slot]), position]
