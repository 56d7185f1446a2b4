"""The training set on the card, and each tree's sample of it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gpubench.engines.cuda.card import batches
from gpubench.engines.cuda.grid import find_grid

_EXACT_IN_HALF = 2048
"""float16 holds every whole number up to this."""


@dataclass(frozen=True, eq=False)
class CudaCodedRows:
    values: Tensor
    """(rows, features), float32."""
    codes: Tensor
    """(features, rows): small integers in the order of the values."""
    labels: Tensor


class Entries(NamedTuple):
    """Tree t owns the entries from t * rows on, and each of its nodes owns a run of them.

    A node is four int32: its first entry, its count, and its lowest and highest label.
    """

    rows: Tensor
    labels: Tensor
    weights: Tensor
    """float16 where that is exact, as for a bootstrap's counts, else float32."""


def bin_features(rows: Tensor) -> Tensor:
    """The codes of `forest.binning`: uint8 for 8-bit data, else ranks as int32."""
    if found := find_grid(rows):
        return found[1].T.contiguous()
    codes = rows.new_empty(rows.T.shape, dtype=torch.int32)
    for batch in batches(*rows.T.shape):
        values, order = rows.T[batch].contiguous().sort(dim=1)
        ranks = (values != torch.cat([values[:, :1], values[:, :-1]], dim=1)).cumsum(dim=1)
        codes[batch].scatter_(1, order, ranks.int())
    return codes


def unroll(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """For all places in these runs, one run after another: the run's number, and the place."""
    run = torch.repeat_interleave(counts)
    places = torch.arange(len(run), device=run.device)
    return run, places + (starts + counts - counts.cumsum(0))[run]


def plant(table: CudaCodedRows, weights: Tensor) -> tuple[Entries, Tensor]:
    """The entries and the root nodes of trees with these (trees, rows) weights."""
    trees, count = weights.shape
    drawn = weights > 0
    if ((weights == weights.round()) & (weights <= _EXACT_IN_HALF)).all():
        weights = weights.half()
    rows = (~drawn).byte().argsort(dim=1, stable=True)
    entries = Entries(
        rows.int().view(-1), table.labels[rows].view(-1), weights.gather(1, rows).view(-1)
    )
    roots = [
        torch.arange(trees, device=weights.device) * count,
        drawn.sum(dim=1),
        table.labels.where(drawn, table.labels.max()).amin(dim=1),
        table.labels.where(drawn, 0).amax(dim=1),
    ]
    return entries, torch.stack([field.int() for field in roots], dim=1)
