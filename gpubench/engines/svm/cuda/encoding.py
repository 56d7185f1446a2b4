"""Rows as the operands of a matrix product: int8 codes for 8-bit data, else floats."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from gpubench.engines.cuda.card import batches
from gpubench.engines.cuda.grid import find_grid
from gpubench.engines.grid import Grid
from gpubench.engines.padding import round_up
from gpubench.engines.svm.encoding import MAX_INTEGER_FEATURES, float32_suffices
from gpubench.engines.svm.model import Kernel

WIDTH_MULTIPLE = 64
"""Rows are padded with zeros to a multiple of this, so that no product needs a mask."""
_CODE_BIAS = 128
"""Tensor cores multiply signed bytes."""


@dataclass(frozen=True, eq=False)
class Encoded:
    """The RBF kernel is exp(-scale * (term(a) + term(b) - 2 a.b)), which is exact in integers.

    The others are (scale * a.b + term(a) + term(b)) ** degree.
    """

    kernel: Kernel
    words: Tensor
    """(rows, padded features)."""
    terms: Tensor
    scale: Tensor
    """One float64. Triton would pass a Python float as float32."""


def integer_encoding(kernel: Kernel, rows: Tensor) -> tuple[Grid, Encoded] | None:
    """The exact encoding, where `rows` are 8-bit data."""
    found = find_grid(rows) if rows.shape[1] <= MAX_INTEGER_FEATURES else None
    return found and (found[0], encode_codes(kernel, *found))


def encode_codes(kernel: Kernel, grid: Grid, codes: Tensor) -> Encoded:
    features = codes.shape[1]
    words = pad((codes ^ _CODE_BIAS).view(torch.int8), (0, -features % WIDTH_MULTIPLE))
    if kernel.name == "rbf":
        terms = _row_sums(words, torch.int32, squared=True)
    else:
        offset = grid.offset + _CODE_BIAS * grid.step
        constant = (kernel.gamma * features * offset**2 + kernel.coef0) / 2
        sums = _row_sums(words, torch.float64, squared=False)
        terms = kernel.gamma * offset * grid.step * sums + constant
    return _encoded(kernel, words, terms, kernel.gamma * grid.step**2)


def float_encoding(kernel: Kernel, rows: Tensor, largest_beta: float) -> tuple[Tensor, Encoded]:
    """Choose an origin and a precision for `rows`, and encode them so."""
    origin = rows.new_zeros(rows.shape[1])
    if kernel.name == "rbf":
        # Distances ignore a shift, and a median keeps the norms small.
        sample = rows[:: len(rows) // 64 + 1].sort(dim=0).values
        origin = sample[len(sample) // 2]
    norms = torch.cat(
        [(rows[part].double() - origin).square().sum(1) for part in batches(*rows.shape)]
    )
    single = float32_suffices(kernel, norms.cpu().numpy(), largest_beta)
    origin = origin.float() if single and origin.float().isfinite().all() else origin.double()
    return origin, encode_floats(kernel, origin, rows)


def encode_floats(kernel: Kernel, origin: Tensor, rows: Tensor) -> Encoded:
    """`origin` is subtracted from the rows, and its dtype is that of the words."""
    count, features = rows.shape
    words = origin.new_zeros(count, round_up(features, WIDTH_MULTIPLE))
    for batch in batches(*rows.shape):
        words[batch, :features] = rows[batch] - origin
    if kernel.name == "rbf":
        terms = _row_sums(words, torch.float64, squared=True).to(words.dtype)
    else:
        terms = words.new_full((count,), kernel.coef0 / 2, dtype=torch.float64)
    return _encoded(kernel, words, terms, kernel.gamma)


def _encoded(kernel: Kernel, words: Tensor, terms: Tensor, scale: float) -> Encoded:
    if kernel.name == "rbf" and words.dtype != torch.float64:
        scale = min(scale, torch.finfo(torch.float32).max)  # infinity times a distance of 0 is NaN
    return Encoded(kernel, words, terms, words.new_full((1,), scale, dtype=torch.float64))


def _row_sums(words: Tensor, dtype: torch.dtype, squared: bool) -> Tensor:
    parts = (words[batch].to(dtype) for batch in batches(*words.shape))
    return torch.cat([(part * part if squared else part).sum(1, dtype=dtype) for part in parts])
