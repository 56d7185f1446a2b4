"""Rows as words, such that a kernel's argument is scale * (a . b) + term(a) + term(b)."""

from dataclasses import dataclass

import numpy as np

from gpubench.engines import jit
from gpubench.engines.grid import Grid, find_grid
from gpubench.engines.svm.dot import CODE_DTYPE, PANEL_BIAS
from gpubench.engines.svm.model import Kernel
from gpubench.engines.threads import Team
from gpubench.protocol import Array

MAX_INTEGER_FEATURES = (2**31 - 1) // 255**2
"""With more, a dot product of codes could overflow int32."""


@dataclass(frozen=True, eq=False)
class Encoded:
    kernel: Kernel
    words: Array
    """(rows, words)."""
    squared_norms: Array
    scale: float
    panel_terms: Array
    tile_terms: Array
    """A row's term when it is in a tile, which also undoes the bias of the panel's codes."""


@jit.kernel
def _add_up(codes: Array, sums: Array, squares: Array) -> None:
    for row in range(len(codes)):
        own, total, square = codes[row], np.int32(0), np.int32(0)
        for column in range(len(own)):
            code = np.int32(own[column])
            total, square = np.int32(total + code), np.int32(square + code * code)
        sums[row], squares[row] = total, square


def encode_codes(kernel: Kernel, grid: Grid, codes: Array, team: Team) -> Encoded:
    count, features = codes.shape
    sums, squares = np.empty((2, count))
    team.split(lambda a, b: _add_up(codes[a:b], sums[a:b], squares[a:b]), count, codes.size // 8)
    scale = kernel.gamma * grid.step**2
    if kernel.name == "rbf":
        scale, terms = 2 * scale, -scale * squares
    else:
        constant = (kernel.gamma * features * grid.offset**2 + kernel.coef0) / 2
        terms = kernel.gamma * grid.offset * grid.step * sums + constant
    per_word = 4 // np.dtype(CODE_DTYPE).itemsize
    if features % per_word:
        codes = np.hstack([codes, np.zeros((count, -features % per_word), np.uint8)])
    words = codes.astype(CODE_DTYPE, copy=False).view(np.int32)
    return Encoded(kernel, words, squares, scale, terms, terms + scale * PANEL_BIAS * sums)


def encode_floats(kernel: Kernel, origin: Array, rows: Array, team: Team) -> Encoded:
    """`origin` is subtracted from the rows, and its dtype is that of the words."""
    words, squares = np.empty(rows.shape, origin.dtype), np.empty(len(rows))

    def shift(start: int, stop: int) -> None:
        with np.errstate(over="ignore"):
            own = np.subtract(rows[start:stop], origin, out=words[start:stop])
        np.einsum("ij,ij->i", own, own, dtype=np.float64, out=squares[start:stop])

    team.split(shift, len(rows), rows.size)
    if kernel.name == "rbf":
        scale, terms = 2 * kernel.gamma, -kernel.gamma * squares
    else:
        scale, terms = kernel.gamma, np.full(len(rows), kernel.coef0 / 2)
    return Encoded(kernel, words, squares, scale, terms, terms)


def float32_suffices(kernel: Kernel, norms: Array, largest_beta: float) -> bool:
    """Whether float32 dot products of rows with these squared norms keep decisions accurate.

    A product errs by about 1e-7 of the norms. The RBF kernel cancels it against them, so the
    error enters its exponent; the other kernels pass it on, times beta.
    """
    if kernel.name == "rbf":
        typical, worst = kernel.gamma * norms.mean(), kernel.gamma * norms.max()
        fine = typical <= 16 and worst <= 1024
    else:
        diagonal = (kernel.gamma * norms + abs(kernel.coef0)) ** kernel.degree
        fine = largest_beta * diagonal.mean() <= 1000
    return bool(fine and 1e-20 < norms.max() < 1e30)


def float_encoding(
    kernel: Kernel, rows: Array, largest_beta: float, team: Team
) -> tuple[Array, Encoded]:
    """Choose an origin and a precision for `rows`, and encode them so."""
    origin = np.zeros(rows.shape[1], np.float32)
    if kernel.name == "rbf":
        # Distances ignore a shift. A median keeps norms small and turns a background into zeros.
        sample = np.sort(rows[:: len(rows) // 64 + 1], axis=0)
        origin = sample[len(sample) // 2]
    with np.errstate(over="ignore", invalid="ignore"):
        single = encode_floats(kernel, origin.astype(np.float32), rows, team)
        if float32_suffices(kernel, single.squared_norms, largest_beta):
            return origin.astype(np.float32), single
    return origin.astype(np.float64), encode_floats(kernel, origin.astype(np.float64), rows, team)


def integer_encoding(kernel: Kernel, rows: Array, team: Team) -> tuple[Grid, Encoded] | None:
    """The exact encoding, where `rows` are 8-bit data."""
    found = find_grid(rows, team) if rows.shape[1] <= MAX_INTEGER_FEATURES else None
    return found and (found[0], encode_codes(kernel, *found, team))
