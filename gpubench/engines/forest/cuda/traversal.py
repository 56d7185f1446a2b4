"""Class shares from a fitted forest, on an NVIDIA GPU."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import embedding_bag

from gpubench.engines.cuda.card import UNFUSED, AnyArray, Card, batches, using_card
from gpubench.engines.forest.model import Forest
from gpubench.protocol import Array, Observer

_BLOCK = 128


class Predictor:
    """Copies a forest to a card once for all its predictions there."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._copies: dict[torch.device, tuple[Tensor, Tensor, Tensor]] = {}

    def class_shares(self, rows: AnyArray, observer: Observer) -> Array:
        """The mean over the trees, (rows, classes) in float64."""
        with using_card(rows, observer) as card:
            nodes, roots, leaves = self._resident(card)
            shares = np.empty((len(rows), leaves.shape[1]))
            for batch in batches(len(rows), max(rows.shape[1], len(roots), leaves.shape[1])):
                ends = _reach_leaves(card.upload(rows[batch]), nodes, roots)
                shares[batch] = card.download(embedding_bag(ends, leaves, mode="sum"))
        return shares / len(roots)

    def _resident(self, card: Card) -> tuple[Tensor, Tensor, Tensor]:
        if card.device not in self._copies:
            self._copies[card.device] = (
                card.upload(self._forest.nodes.view(np.int32)),
                card.upload(self._forest.roots),
                card.upload(self._forest.leaves, torch.float64),
            )
        return self._copies[card.device]


def _reach_leaves(rows: Tensor, nodes: Tensor, roots: Tensor) -> Tensor:
    """(rows, trees): the row of `Forest.leaves` where each walk ends."""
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
