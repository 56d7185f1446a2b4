"""Tries every cut of a feature in a node, in float64, by sorting the node's rows.

A cell is one feature of one node. Cells of like size are padded into a matrix, a row each. The
work for a row of a node does not depend on the number of classes.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gpubench.engines.cuda.card import batches
from gpubench.engines.forest.cuda.table import CudaCodedRows, Entries
from gpubench.engines.forest.model import GAIN_RATIO, GINI, Rules

_PADDING_CODE = 1 << 30
_NOISY_BITS = 8
_MOST_PADDING = 4
"""A matrix's longest cell is at most this many times as long as its shortest."""


def search_sorted(
    table: CudaCodedRows,
    entries: Entries,
    nodes: Tensor,
    features: Tensor,
    rules: Rules,
    least: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The best cut, its merit and its gain (both -1 for none) in each cell.

    A cell has one of `nodes`, which are largest first, one of `features`, and a side's `least`
    weight.
    """
    sizes, first, found = nodes[:, 1].cpu().numpy(), 0, []
    while first < len(sizes):
        longest = int(sizes[first])
        alike = int(np.count_nonzero(sizes[first:] >= longest / _MOST_PADDING))
        cells = slice(first, first + min(alike, batches(alike, longest)[0].stop))
        rows = _sorted_rows(table, entries, nodes[cells], features[cells], longest)
        found.append(_best_cuts(*rows, nodes[cells, 1:2], rules, least[cells, None]))
        first = cells.stop
    cuts, merits, gains = map(torch.cat, zip(*found, strict=True))
    return cuts, merits, gains


def _sorted_rows(
    table: CudaCodedRows, entries: Entries, nodes: Tensor, features: Tensor, length: int
) -> tuple[Tensor, Tensor, Tensor]:
    """(cells, length) codes, labels and weights, in the order of the codes. Padding weighs 0."""
    offsets = torch.arange(length, device=nodes.device)
    inside = offsets < nodes[:, 1:2]
    places = nodes[:, :1] + offsets * inside
    codes = table.codes[features[:, None].long(), entries.rows[places].long()].int()
    codes, order = codes.where(inside, _PADDING_CODE).sort(dim=1, stable=True)
    places = places.gather(1, order)
    return codes, entries.labels[places], entries.weights[places].double() * inside


def _times_log2(x: Tensor) -> Tensor:
    return torch.xlogy(x, x) / math.log(2)


def _prefixes(labels: Tensor, weights: Tensor, criterion: int) -> tuple[Tensor, Tensor]:
    """The weight and the impurity of the rows up to each one."""
    by_class, order = labels.sort(dim=1, stable=True)
    earlier = pad(weights.gather(1, order).cumsum(1), (1, 0))[:, :-1]
    class_begins = by_class != pad(by_class, (1, 0))[:, :-1]
    earlier = earlier - earlier.where(class_begins, 0).cummax(1).values
    own_class = torch.empty_like(weights).scatter_(1, order, earlier)
    totals = weights.cumsum(1)
    if criterion == GINI:
        other_classes = (pad(totals, (1, 0))[:, :-1] - own_class).clamp(min=0)
        return totals, 2 * (weights * other_classes).cumsum(1) / totals
    terms = _times_log2(own_class + weights) - _times_log2(own_class)
    return totals, _times_log2(totals) - terms.cumsum(1)


def _best_cuts(
    codes: Tensor, labels: Tensor, weights: Tensor, sizes: Tensor, rules: Rules, least: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Place i of a cell stands for the cut between its rows i and i + 1."""
    left, left_cost = (side[:, :-1] for side in _prefixes(labels, weights, rules.criterion))
    from_the_end = _prefixes(labels.flip(1), weights.flip(1), rules.criterion)
    right, right_cost = (side.flip(1) for side in from_the_end)
    whole, whole_cost, right = right[:, :1], right_cost[:, :1], right[:, 1:]

    n_left = torch.arange(1, codes.shape[1], device=codes.device)
    allowed = (codes[:, :-1] < codes[:, 1:]) & (torch.minimum(left, right) >= least)
    allowed &= torch.minimum(n_left, sizes - n_left) >= rules.min_samples_leaf
    costs = (left_cost + right_cost[:, 1:]).where(allowed, torch.inf)
    # A card may add in any order. The last bits must not decide between equal costs.
    best = (costs.clamp(min=0).view(torch.int64) >> _NOISY_BITS).argmin(dim=1, keepdim=True)
    merits = gains = (whole_cost - costs.gather(1, best)).clamp(min=0)
    if rules.criterion == GAIN_RATIO:
        sides = _times_log2(left.gather(1, best)) + _times_log2(right.gather(1, best))
        merits = gains / (_times_log2(whole) - sides).clamp(min=1e-30)
    found = allowed.any(dim=1)
    merits, gains = (score[:, 0].where(found, -1) for score in (merits, gains))
    return codes.gather(1, best)[:, 0], merits, gains
