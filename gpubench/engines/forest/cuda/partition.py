"""Splits nodes: moves each one's entries to its two children."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED
from gpubench.engines.forest.cuda.table import CudaCodedRows, Entries


def partition(
    table: CudaCodedRows, entries: Entries, nodes: Tensor, features: Tensor, cuts: Tensor
) -> tuple[Entries, Tensor, Tensor]:
    """The new entries, the children, left and right in turn, and each split's threshold."""
    # Into a copy, so that nothing is read after it was overwritten, and leaves keep their runs.
    moved = Entries(*(field.clone() for field in entries))
    children = nodes.new_empty(2 * len(nodes), 4)
    thresholds = torch.empty_like(cuts, dtype=torch.float32)
    _partition[(len(nodes),)](
        table.values, table.codes, *entries, *moved, nodes, features, cuts, children, thresholds,
        *table.values.shape, BLOCK=512, **UNFUSED,
    )  # fmt: skip
    return moved, children, thresholds


@triton.jit
def _store_node(node, start, count, lowest, highest):
    tl.store(node, start)
    tl.store(node + 1, count)
    tl.store(node + 2, tl.min(lowest, 0))
    tl.store(node + 3, tl.max(highest, 0))


@triton.jit(do_not_specialize=["n_rows", "n_features"])
def _partition(
    values, codes, rows, labels, weights, new_rows, new_labels, new_weights,
    nodes, features, cuts, children, thresholds, n_rows, n_features, BLOCK: tl.constexpr,
):  # fmt: skip
    """One program a node. The left side fills its run from the front, the right from the back."""
    node = tl.program_id(0).to(tl.int64)
    start, count = tl.load(nodes + 4 * node), tl.load(nodes + 4 * node + 1)
    feature, cut = tl.load(features + node).to(tl.int64), tl.load(cuts + node)

    n_left = 0
    below = tl.full((BLOCK,), -float("inf"), tl.float32)
    above = -below
    left_low, left_high = tl.full((BLOCK,), 1 << 30, tl.int32), tl.full((BLOCK,), 0, tl.int32)
    right_low, right_high = left_low, left_high
    for first in range(0, count, BLOCK):
        places = first + tl.arange(0, BLOCK)
        inside = places < count
        row = tl.load(rows + start + places, inside, 0)
        label = tl.load(labels + start + places, inside, 0)
        left = inside & (tl.load(codes + feature * n_rows + row, inside, 0).to(tl.int32) <= cut)
        right = inside & ~left

        lefts = n_left + tl.cumsum(left.to(tl.int32), 0)
        target = start + tl.where(left, lefts - 1, count - 1 - (places - lefts))
        tl.store(new_rows + target, row, inside)
        tl.store(new_labels + target, label, inside)
        tl.store(new_weights + target, tl.load(weights + start + places, inside), inside)
        n_left = tl.max(lefts, 0)

        value = tl.load(values + row.to(tl.int64) * n_features + feature, inside, 0.0)
        below = tl.where(left, tl.maximum(below, value), below)
        above = tl.where(right, tl.minimum(above, value), above)
        left_low = tl.where(left, tl.minimum(left_low, label), left_low)
        left_high = tl.where(left, tl.maximum(left_high, label), left_high)
        right_low = tl.where(right, tl.minimum(right_low, label), right_low)
        right_high = tl.where(right, tl.maximum(right_high, label), right_high)

    _store_node(children + 8 * node, start, n_left, left_low, left_high)
    _store_node(children + 8 * node + 4, start + n_left, count - n_left, right_low, right_high)
    last, following = tl.max(below, 0), tl.min(above, 0)
    middle = last * 0.5 + following * 0.5
    # Between neighbouring floats the middle can round up to the value that must go right.
    tl.store(thresholds + node, tl.where((last <= middle) & (middle < following), middle, last))
