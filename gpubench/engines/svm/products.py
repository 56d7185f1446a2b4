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
    """Tile row r's values for panel p go to values[offsets[r] + p * stride :]."""

    offsets: Array
    stride: int
    values: Array


NO_SUMS = Sums(np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0), np.empty((0, 0, PANEL)))
_NO_STORAGE: dict[type, Storage] = {
    dtype: Storage(np.empty(0, np.intp), 0, np.empty(0, dtype))
    for dtype in (np.float32, np.float64)
}


def evaluate(
    encoded: Encoded,
    tiles: Tiles,
    panels: Panels,
    team: Team,
    sums: Sums = NO_SUMS,
    storage: Storage | None = None,
) -> None:
    """Compute the kernel between all tile rows and panel rows, into `sums` and `storage`.

    Values are rounded as they would be stored, so that the solver always sees the same K.
    """
    degree = _RBF if encoded.kernel.name == "rbf" else encoded.kernel.degree
    differences = encoded.form.takes_differences(encoded.kernel)
    operands = (*tiles, *panels, *sums, *(storage or _NO_STORAGE[encoded.form.values]))

    def share(first: int, last: int) -> None:
        dots = simd.aligned_empty((TILE, PANEL), panels.words.dtype)
        _evaluate(*operands, encoded.scale, degree, differences, first, last, dots)

    count = len(panels.words)
    work = int(tiles.starts[-1]) * TILE + 16 * len(tiles.terms) + 2 * len(sums.outputs)
    team.split(share, count, count * work)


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
def _wide_tile_dots(
    positions: Array, words: Array, panel: Array, differences: bool, dots: Array
) -> None:
    """The same for float64 words, of which the registers hold two rows, or squared distances."""
    for row in range(0, TILE, 2):
        a = b = simd.splat(0.0, PANEL)
        for entry in range(len(positions)):
            column = simd.convert(simd.load(panel, positions[entry] * PANEL, PANEL), np.float64)
            first, second = words[entry, np.uintp(row)], words[entry, np.uintp(row + 1)]
            if differences:
                from_first, from_second = column - first, column - second
                a, b = simd.fma(from_first, from_first, a), simd.fma(from_second, from_second, b)
            else:
                a, b = simd.fma(column, first, a), simd.fma(column, second, b)
        simd.store(dots, row * PANEL, simd.convert(a, dots.dtype.type))
        simd.store(dots, (row + 1) * PANEL, simd.convert(b, dots.dtype.type))


@step
def _kernel_values(argument: Vector, degree: int, stored: Array) -> Vector:
    """In float64, but rounded to the dtype of `stored`."""
    if degree == _RBF and simd.holds_float64(stored):
        return simd.exp_float64(simd.minimum(argument, 0.0))
    if degree == _RBF:
        exponent = simd.minimum(simd.convert(argument, np.float32), 0.0)
        return simd.convert(simd.exp(exponent), np.float64)
    power = simd.splat(1.0, PANEL)
    for _ in range(degree):
        power *= argument
    return simd.convert(simd.convert(power, stored.dtype.type), np.float64)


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
    differences: bool,
    first_panel: int,
    last_panel: int,
    dots: Array,
) -> None:
    for panel in range(first_panel, last_panel):
        for tile in range(len(tile_starts) - 1):
            start, stop = tile_starts[tile], tile_starts[tile + 1]
            operands = positions[start:stop], tile_words[start:stop], panel_words[panel]
            if simd.holds_float64(dots):
                _wide_tile_dots(operands[0], operands[1], operands[2], differences, dots)
            else:
                _tile_dots(operands[0], operands[1], operands[2], dots)
            for row in range(tile * TILE, min(tile * TILE + TILE, len(tile_terms))):
                dot = simd.convert(simd.load(dots, (row - tile * TILE) * PANEL, PANEL), np.float64)
                terms = simd.load(panel_terms, panel * PANEL, PANEL) + tile_terms[row]
                values = _kernel_values(simd.fma(dot, scale, terms), degree, stored)
                if len(offsets):
                    at = offsets[row] + panel * stride
                    simd.store(stored, at, simd.convert(values, stored.dtype.type))
                if len(outputs):
                    for entry in range(sum_starts[row], sum_starts[row + 1]):
                        at = (panel * totals.shape[1] + outputs[entry]) * PANEL
                        total = simd.load(totals, at, PANEL)
                        simd.store(totals, at, simd.fma(values, weights[entry], total))
