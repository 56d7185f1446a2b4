"""Rows as words, such that a kernel's argument is scale * (a . b) + term(a) + term(b).

Where the form takes differences, |a - b|^2 stands in place of a . b.
"""

from dataclasses import dataclass

import numpy as np

from gpubench.engines import jit
from gpubench.engines.grid import Grid, find_grid
from gpubench.engines.svm.dot import CODE_DTYPE, PANEL_BIAS
from gpubench.engines.svm.model import Kernel
from gpubench.engines.svm.precision import Form
from gpubench.engines.threads import Team
from gpubench.protocol import Array

MAX_INTEGER_FEATURES = (2**31 - 1) // 255**2
"""With more, a dot product of codes could overflow int32."""


@dataclass(frozen=True, eq=False)
class Encoded:
    kernel: Kernel
    form: Form
    words: Array
    """(rows, words)."""
    squared_lengths: Array
    scale: float
    panel_terms: Array
    tile_terms: Array
    """A row's term when it is in a tile, which also undoes the bias of the panel's codes."""


def find_codes(rows: Array, team: Team) -> tuple[Grid, Array] | None:
    """The grid and the codes of `rows`, if they are 8-bit data that can be multiplied so."""
    return find_grid(rows, team) if rows.shape[1] <= MAX_INTEGER_FEATURES else None


def encode(kernel: Kernel, form: Form, origin: Array, rows: Array, team: Team) -> Encoded:
    """`rows` less `origin`. They are codes if the form has a grid."""
    with np.errstate(over="ignore", invalid="ignore"):  # The bound rules out what overflows.
        if form.grid:
            return _encode_codes(kernel, form, form.grid, origin, rows, team)
        return _encode_floats(kernel, form, origin, rows, team)


@jit.kernel
def _add_up(codes: Array, sums: Array, squares: Array) -> None:
    for row in range(len(codes)):
        own, total, square = codes[row], np.int32(0), np.int32(0)
        for column in range(len(own)):
            code = np.int32(own[column])
            total, square = np.int32(total + code), np.int32(square + code * code)
        sums[row], squares[row] = total, square


def _encode_codes(
    kernel: Kernel, form: Form, grid: Grid, origin: Array, codes: Array, team: Team
) -> Encoded:
    count, features = codes.shape
    sums, squares = np.empty((2, count))
    team.split(lambda a, b: _add_up(codes[a:b], sums[a:b], squares[a:b]), count, codes.size // 8)
    step = np.float64(grid.step)
    scale, squares = kernel.gamma * step**2, step**2 * squares
    if kernel.name == "rbf":
        scale, terms = 2 * scale, -kernel.gamma * squares
    else:
        # A row is corner + step * codes. Its share of the cross terms is half of corner . corner.
        corner = grid.offset - origin.astype(np.float64)
        parts = team.split(lambda a, b: np.einsum("ij,j", codes[a:b], corner), count, codes.size)
        cross = step * np.concatenate(parts) + corner @ corner / 2
        terms, squares = kernel.gamma * cross + kernel.coef0 / 2, (squares + 2 * cross).clip(min=0)
    per_word = 4 // np.dtype(CODE_DTYPE).itemsize
    if features % per_word:
        codes = np.hstack([codes, np.zeros((count, -features % per_word), np.uint8)])
    words = codes.astype(CODE_DTYPE, copy=False).view(np.int32)
    tile_terms = terms + scale * PANEL_BIAS * sums
    return Encoded(kernel, form, words, squares, float(scale), terms, tile_terms)


def _encode_floats(kernel: Kernel, form: Form, origin: Array, rows: Array, team: Team) -> Encoded:
    words: Array = np.empty(rows.shape, form.values)
    squares = np.empty(len(rows))
    differences = form.takes_differences(kernel)
    shift, dtype = 0 if differences else origin, np.result_type(rows, origin, words)

    def move(start: int, stop: int) -> None:
        with np.errstate(over="ignore"):
            own = np.subtract(rows[start:stop], shift, out=words[start:stop], dtype=dtype)
        np.einsum("ij,ij->i", own, own, dtype=np.float64, out=squares[start:stop])

    team.split(move, len(rows), rows.size)
    if differences:
        scale, terms = -kernel.gamma, np.zeros(len(rows))
    elif kernel.name == "rbf":
        scale, terms = 2 * kernel.gamma, -kernel.gamma * squares
    else:
        scale, terms = kernel.gamma, np.full(len(rows), kernel.coef0 / 2)
    return Encoded(kernel, form, words, squares, scale, terms, terms)
