"""Class shares from a fitted forest, on an NVIDIA GPU."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED, AnyArray, Card, batches, using_card
from gpubench.engines.forest.cuda.table import unroll
from gpubench.engines.forest.model import Forest
from gpubench.protocol import Array, Observer

_BLOCK = 128


class CudaForestPredictor:
    """Copies a forest to a card once for all its predictions there."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._copies: dict[torch.device, list[Tensor]] = {}
        self._longest_leaf = int(np.diff(forest.mixed.starts).max(initial=1))

    def class_shares(self, rows: AnyArray, observer: Observer) -> Array:
        """The mean over the trees, (rows, classes) in float64."""
        n_classes, n_trees = self._forest.n_classes, len(self._forest.roots)
        width = max(rows.shape[1], n_trees * self._longest_leaf, n_classes)
        means = np.empty((len(rows), n_classes))
        with using_card(rows, observer) as card:
            nodes, roots, starts, classes, shares = self._resident(card)
            for batch in batches(len(rows), width):
                ends = _reach_leaves(card.upload(rows[batch]), nodes, roots).view(-1)
                walk, entry = unroll(starts[ends], starts[ends + 1] - starts[ends])
                totals = shares.new_zeros(len(ends) // n_trees, n_classes)
                totals.index_put_((walk // n_trees, classes[entry]), shares[entry], accumulate=True)
                means[batch] = card.download(totals / n_trees)
        return means

    def _resident(self, card: Card) -> list[Tensor]:
        """The nodes, the roots and the fields of `Leaves`, with a pure leaf a class in front."""
        if card.device not in self._copies:
            forest, pure = self._forest, np.arange(self._forest.n_classes)
            fields = (
                forest.nodes.view(np.int32),
                forest.roots,
                np.concatenate([pure, len(pure) + forest.mixed.starts]),
                np.concatenate([pure, forest.mixed.classes]),
                np.concatenate([np.ones(len(pure)), forest.mixed.shares]),
            )
            self._copies[card.device] = [card.upload(field) for field in fields]
        return self._copies[card.device]


def _reach_leaves(rows: Tensor, nodes: Tensor, roots: Tensor) -> Tensor:
    """(rows, trees): the leaf where each walk ends, numbered as in `NODE`."""
    ends = roots.new_empty(len(rows), len(roots))
    _walk[(triton.cdiv(ends.numel(), _BLOCK),)](
        rows, nodes, roots, ends, ends.numel(), len(roots), rows.shape[1], _BLOCK,
        num_warps=1, **UNFUSED,
    )  # fmt: skip
    return ends


@triton.jit(
    do_not_specialize=["n_walks", "n_trees", "n_features"], do_not_specialize_on_alignment=["rows"]
)
def _walk(rows, nodes, roots, ends, n_walks, n_trees, n_features, BLOCK: tl.constexpr):
    """A lane takes one row down one tree. Neighbours share their row, which stays in the cache."""
    walks = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = rows + (walks // n_trees).to(tl.int64) * n_features
    at = tl.load(roots + walks % n_trees, walks < n_walks, -1)
    while tl.max(at, 0) >= 0:
        going = at >= 0
        node = nodes + 3 * at.to(tl.int64)
        value = tl.load(row + tl.load(node, going, 0), going, 0.0)
        threshold = tl.load(node + 1, going, 0).to(tl.float32, bitcast=True)
        at = tl.where(going, tl.load(node + 2, going, 0) + (value > threshold).to(tl.int32), at)
    tl.store(ends + walks, -1 - at, walks < n_walks)
