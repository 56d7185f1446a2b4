"""Kernel values between tiles and panels: computed, stored and summed in one pass."""

from typing import NamedTuple

import numpy as np

from gpubench.engines import simd
from gpubench.engines.jit import kernel, step
from gpubench.engines.simd import Vector
from gpubench.engines.svm.dot import add_dot
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.packing import PANEL, TILE, Panels, Tiles
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_RBF = -1
"""Stands for the RBF kernel in place of a degree."""


class Sums(NamedTuple):
    """Entry e of tile row r, from starts[r] on, adds weights[e] * K to the sum outputs[e]."""

    starts: Array
    outputs: Array
    weights: Array
    totals: Array
    """(panels, outputs, PANEL), float64."""


class Storage(NamedTuple):
    """Tile row r's float32 values for panel p go to values[offsets[r] + p * stride :]."""

    offsets: Array
    stride: int
    values: Array


NO_SUMS = Sums(np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0), np.empty((0, 0, PANEL)))
NO_STORAGE = Storage(np.empty(0, np.intp), 0, np.empty(0, np.float32))


def evaluate(
    encoded: Encoded,
    tiles: Tiles,
    panels: Panels,
    team: Team,
    sums: Sums = NO_SUMS,
    storage: Storage = NO_STORAGE,
    rounded: bool = True,
) -> None:
    """Compute the kernel between all tile rows and panel rows, into `sums` and `storage`.

    The solver wants values `rounded` as they are stored, to always see one and the same K.
    """
    degree = _RBF if encoded.kernel.name == "rbf" else encoded.kernel.degree
    operands = (*tiles, *panels, *sums, *storage)

    def share(first: int, last: int) -> None:
        dots = simd.aligned_empty((TILE, PANEL), panels.words.dtype)
        _evaluate(*operands, encoded.scale, degree, rounded, first, last, dots)

    count = len(panels.words)
    team.split(share, count, count * (int(tiles.starts[-1]) * TILE + 16 * len(tiles.terms)))


@step
def _tile_dots(positions: Array, words: Array, panel: Array, dots: Array) -> None:
    """dots (TILE, PANEL) = a tile's words (entries, TILE) times the panel's (words, PANEL)."""
    a = b = c = d = e = f = simd.zeros(dots, PANEL)
    for entry in range(len(positions)):
        column = simd.load(panel, positions[entry] * PANEL, PANEL)
        a = add_dot(a, words[entry, 0], column)
        b = add_dot(b, words[entry, 1], column)
        c = add_dot(c, words[entry, 2], column)
        d = add_dot(d, words[entry, 3], column)
        e = add_dot(e, words[entry, 4], column)
        f = add_dot(f, words[entry, 5], column)
    simd.store(dots, 0, a)
    simd.store(dots, PANEL, b)
    simd.store(dots, 2 * PANEL, c)
    simd.store(dots, 3 * PANEL, d)
    simd.store(dots, 4 * PANEL, e)
    simd.store(dots, 5 * PANEL, f)


@step
def _kernel_values(argument: Vector, degree: int, rounded: bool) -> Vector:
    if degree == _RBF:
        exponent = simd.minimum(simd.convert(argument, np.float32), 0.0)
        return simd.convert(simd.exp(exponent), np.float64)
    power = simd.splat(1.0, PANEL)
    for _ in range(degree):
        power *= argument
    return simd.convert(simd.convert(power, np.float32), np.float64) if rounded else power


@kernel
def _evaluate(
    tile_starts: Array,
    positions: Array,
    tile_words: Array,
    tile_terms: Array,
    panel_words: Array,
    panel_terms: Array,
    sum_starts: Array,
    outputs: Array,
    weights: Array,
    totals: Array,
    offsets: Array,
    stride: int,
    stored: Array,
    scale: float,
    degree: int,
    rounded: bool,
    first_panel: int,
    last_panel: int,
    dots: Array,
) -> None:
    for panel in range(first_panel, last_panel):
        for tile in range(len(tile_starts) - 1):
            start, stop = tile_starts[tile], tile_starts[tile + 1]
            _tile_dots(positions[start:stop], tile_words[start:stop], panel_words[panel], dots)
            for row in range(tile * TILE, min(tile * TILE + TILE, len(tile_terms))):
                dot = simd.convert(simd.load(dots, (row - tile * TILE) * PANEL, PANEL), np.float64)
                terms = simd.load(panel_terms, panel * PANEL, PANEL) + tile_terms[row]
                values = _kernel_values(simd.fma(dot, scale, terms), degree, rounded)
                if len(offsets):
                    at = offsets[row] + panel * stride
                    simd.store(stored, at, simd.convert(values, np.float32))
                if len(outputs):
                    for entry in range(sum_starts[row], sum_starts[row + 1]):
                        at = (panel * totals.shape[1] + outputs[entry]) * PANEL
                        total = simd.load(totals, at, PANEL)
                        simd.store(totals, at, simd.fma(values, weights[entry], total))
