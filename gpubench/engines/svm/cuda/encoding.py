"""Rows as the operands of a matrix product: int8 codes for 8-bit data, else floats."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gpubench.engines.cuda.card import batches
from gpubench.engines.cuda.grid import find_grid
from gpubench.engines.grid import Grid
from gpubench.engines.padding import round_up
from gpubench.engines.svm.encoding import MAX_INTEGER_FEATURES
from gpubench.engines.svm.model import Kernel
from gpubench.engines.svm.precision import Form

WIDTH_MULTIPLE = 64
"""Rows are padded with zeros to a multiple of this, so that no product needs a mask."""
_CODE_BIAS = 128
"""Tensor cores multiply signed bytes."""


@dataclass(frozen=True, eq=False)
class CudaEncoded:
    """The RBF kernel is exp(-scale * (term(a) + term(b) - 2 a.b)), which is exact in integers.

    The others are (scale * a.b + term(a) + term(b)) ** degree.
    """

    kernel: Kernel
    values: torch.dtype
    """What the kernel's values are rounded to."""
    words: Tensor
    """(rows, padded features)."""
    terms: Tensor
    scale: Tensor
    """One float64. Triton would pass a Python float as float32."""
    squared_lengths: Tensor


def find_codes(rows: Tensor) -> tuple[Grid, Tensor] | None:
    """The grid and the codes of `rows`, if they are 8-bit data that can be multiplied so."""
    return find_grid(rows) if rows.shape[1] <= MAX_INTEGER_FEATURES else None


def encode(kernel: Kernel, form: Form, origin: Tensor, rows: Tensor) -> CudaEncoded:
    """`rows` less `origin`. They are codes if the form has a grid."""
    values = torch.float64 if form.values is np.float64 else torch.float32
    if form.grid:
        words, terms, squares = _encode_codes(kernel, form.grid, origin, rows)
        scale = kernel.gamma * form.grid.step * form.grid.step
    else:
        shift = 0 * origin if form.takes_differences(kernel) else origin
        words, terms, squares = _encode_floats(kernel, values, shift, rows)
        scale = kernel.gamma
    if kernel.name == "rbf":
        scale = min(scale, torch.finfo(values).max)  # infinity times a distance of 0 is NaN
    return CudaEncoded(kernel, values, words, terms, squares.new_full((1,), scale), squares)


def _encode_codes(
    kernel: Kernel, grid: Grid, origin: Tensor, codes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    features = codes.shape[1]
    words = pad((codes ^ _CODE_BIAS).view(torch.int8), (0, -features % WIDTH_MULTIPLE))
    code_squares = _by_row(words, lambda part: part.int().square().sum(1, dtype=torch.int32))
    squares = code_squares.double() * grid.step * grid.step
    if kernel.name == "rbf":
        return words, code_squares, squares
    # A row is centre + step * words. Its share of the cross terms is half of centre . centre.
    centre = grid.offset + _CODE_BIAS * grid.step - origin.double()
    cross = grid.step * _by_row(words, lambda part: part[:, :features].double() @ centre)
    cross += centre @ centre / 2
    return words, kernel.gamma * cross + kernel.coef0 / 2, (squares + 2 * cross).clamp(min=0)


def _encode_floats(
    kernel: Kernel, dtype: torch.dtype, origin: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    count, features = rows.shape
    words = rows.new_zeros((count, round_up(features, WIDTH_MULTIPLE)), dtype=dtype)
    origin = origin.to(torch.promote_types(origin.dtype, dtype))
    for batch in batches(*rows.shape):
        words[batch, :features] = rows[batch] - origin
    squares = _by_row(words, lambda part: part.double().square().sum(1))
    if kernel.name == "rbf":
        return words, squares.to(dtype), squares
    return words, torch.full_like(squares, kernel.coef0 / 2), squares


def _by_row(words: Tensor, reduce: Callable[[Tensor], Tensor]) -> Tensor:
    return torch.cat([reduce(words[batch]) for batch in batches(*words.shape)])
