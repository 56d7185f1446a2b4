"""Kernel values from matrix products, tile by tile.

Tensor cores produce a kernel row of 8-bit data about as fast as memory could return a cached one,
so there is no cache. Both Triton kernels take their values from `_kernel_tile`, so the solver sees
one and the same K in its working set and in its gradient.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED
from gpubench.engines.svm.cuda.encoding import CudaEncoded

ROW_MULTIPLE = 128
"""Lists of rows are padded to a multiple of this, which every tile's side divides."""

_TILINGS = {
    torch.int8: {"ROWS": 128, "COLUMNS": 64, "DEPTH": 64, "num_warps": 8, "num_stages": 4},
    torch.float32: {"ROWS": 64, "COLUMNS": 64, "DEPTH": 16, "num_warps": 4, "num_stages": 3},
    torch.float64: {"ROWS": 64, "COLUMNS": 32, "DEPTH": 16, "num_warps": 4, "num_stages": 2},
}


def kernel_blocks(
    left: CudaEncoded, rows: Tensor, right: CudaEncoded, columns: Tensor, dtype: torch.dtype
) -> Tensor:
    """K[b, i, j] between left's row `rows[b, i]` and right's row `columns[b, j]`."""
    (count, height), width = rows.shape, columns.shape[1]
    blocks = rows.new_empty((count, height, width), dtype=dtype)
    options = _options(left)
    tiles = count * (height // options["ROWS"]) * (width // options["COLUMNS"])
    _store_blocks[(tiles,)](
        left.words, left.terms, rows, right.words, right.terms, columns, blocks, height, width,
        *_constants(left), **options,
    )  # fmt: skip
    return blocks


def update_gradient(
    encoded: CudaEncoded,
    rows: Tensor,
    gradient: Tensor,
    pairs: Tensor,
    moved: Tensor,
    change: Tensor,
) -> None:
    """gradient[pairs[a]] -= K(rows[pairs[a]], moved[a]) @ change[a].

    `rows` and `gradient` are (all pairs, length). The zeros of `change[a]` come last.
    """
    options, length = _options(encoded), rows.shape[1]
    counts = change.count_nonzero(dim=1).int()
    _subtract_products[(len(pairs) * (length // options["ROWS"]),)](
        encoded.words, encoded.terms, rows, gradient, pairs, moved, change, counts, length,
        moved.shape[1], *_constants(encoded), **options,
    )  # fmt: skip


def _options(encoded: CudaEncoded) -> dict[str, Any]:
    kind = {"RBF": encoded.kernel.name == "rbf", "WIDE": encoded.values == torch.float64}
    return {**kind, **_TILINGS[encoded.words.dtype], **UNFUSED}


def _constants(encoded: CudaEncoded) -> tuple[int, Tensor, int]:
    return encoded.words.shape[1], encoded.scale, encoded.kernel.degree


@triton.jit
def _squared_distances(left, rows, right, columns, features):
    """Summed feature by feature, so that nothing cancels however long the rows are."""
    a, b = left + rows.to(tl.int64) * features, right + columns.to(tl.int64) * features
    distances = tl.full((rows.shape[0], columns.shape[0]), 0, tl.float64)
    for feature in range(features):
        differences = tl.load(a + feature)[:, None] - tl.load(b + feature)[None, :]
        distances = tl.fma(differences, differences, distances)
    return distances


@triton.jit
def _dots(left, rows, right, columns, features, DEPTH: tl.constexpr):
    along = tl.arange(0, DEPTH)
    a = left + rows.to(tl.int64)[:, None] * features + along[None, :]
    b = right + columns.to(tl.int64)[None, :] * features + along[:, None]
    word: tl.constexpr = left.dtype.element_ty
    total: tl.constexpr = tl.int32 if word == tl.int8 else word
    dots = tl.full((rows.shape[0], columns.shape[0]), 0, total)
    for start in range(0, features, DEPTH):
        # Triton's default for float32 is TF32, which would change the answer.
        dots = tl.dot(
            tl.load(a + start), tl.load(b + start), dots, input_precision="ieee", out_dtype=total
        )
    return dots


@triton.jit
def _kernel_tile(
    left, left_terms, rows, right, right_terms, columns, features, scale, degree,
    RBF: tl.constexpr, WIDE: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """K between the listed `rows` of `left` and `columns` of `right`; in float64 if WIDE."""
    real: tl.constexpr = tl.float64 if WIDE else tl.float32
    if RBF and left.dtype.element_ty == tl.float64:
        values = tl.exp(_squared_distances(left, rows, right, columns, features) * -tl.load(scale))
    else:
        dots = _dots(left, rows, right, columns, features, DEPTH)
        terms = tl.load(left_terms + rows)[:, None] + tl.load(right_terms + columns)[None, :]
        if RBF:
            values = tl.exp(tl.maximum(terms - 2 * dots, 0).to(real) * -tl.load(scale).to(real))
        else:
            argument = tl.fma(dots.to(tl.float64), tl.load(scale), terms)
            power = tl.full(dots.shape, 1, tl.float64)
            for _ in range(degree):
                power *= argument
            values = power.to(real)
    return values


@triton.jit(do_not_specialize=["degree"])
def _store_blocks(
    left, left_terms, rows, right, right_terms, columns, blocks, height, width,
    features, scale, degree,
    RBF: tl.constexpr, WIDE: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """One program a tile. `i` counts the rows of all blocks, one block after another."""
    across = width // COLUMNS
    first = (tl.program_id(0) // across).to(tl.int64) * ROWS
    i = first + tl.arange(0, ROWS)
    j = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)
    own_columns = tl.load(columns + first // height * width + j)
    values = _kernel_tile(
        left, left_terms, tl.load(rows + i), right, right_terms, own_columns,
        features, scale, degree, RBF, WIDE, DEPTH,
    )  # fmt: skip
    tl.store(blocks + i[:, None] * width + j[None, :], values)


@triton.jit(do_not_specialize=["degree"])
def _subtract_products(
    words, terms, rows, gradient, pairs, moved, change, counts, length, size,
    features, scale, degree,
    RBF: tl.constexpr, WIDE: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """A program owns ROWS entries of one pair's gradient, so no two write to the same."""
    down = length // ROWS
    slot = (tl.program_id(0) // down).to(tl.int64)
    i = tl.load(pairs + slot) * length + tl.program_id(0) % down * ROWS + tl.arange(0, ROWS)
    own_rows = tl.load(rows + i)
    # Large changes cancel each other, so a float32 sum would drift by more than the tolerance.
    sums = tl.full((ROWS,), 0, tl.float64)
    for start in range(0, tl.load(counts + slot), COLUMNS):
        j = slot * size + start + tl.arange(0, COLUMNS)
        values = _kernel_tile(
            words, terms, own_rows, words, terms, tl.load(moved + j),
            features, scale, degree, RBF, WIDE, DEPTH,
        )  # fmt: skip
        sums += tl.sum(values.to(tl.float64) * tl.load(change + j)[None, :], 1)
    before = tl.load(gradient + i)
    # Several threads may hold one entry: all must have read it before one of them writes it.
    tl.debug_barrier()
    tl.store(gradient + i, before - sums)
