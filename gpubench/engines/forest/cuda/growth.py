"""Grows a batch of trees level by level. The host only learns how many nodes a level has."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpubench.engines.cuda.card import Card, batches
from gpubench.engines.forest.cuda.draw import draw_features
from gpubench.engines.forest.cuda.partition import partition
from gpubench.engines.forest.cuda.search import SMALL_NODE, best_splits
from gpubench.engines.forest.cuda.table import CudaCodedRows, plant, unroll
from gpubench.engines.forest.model import NODE, Forest, ForestProblem, Leaves
from gpubench.protocol import Array

BYTES_PER_ROW = 200
"""What a tree may need for each training row: its entries, and two nodes at the most."""


class _Splits(NamedTuple):
    """Nodes are numbered level by level, so split k of all has the children roots + 2k and next."""

    parents: Tensor
    features: Tensor
    thresholds: Tensor
    gains: Tensor


class Grower:
    def __init__(
        self, table: CudaCodedRows, problem: ForestProblem, seeds: Array, card: Card
    ) -> None:
        self._table, self._card = table, card
        self._rules, self._n_classes = problem.rules, problem.n_classes
        self._seeds = card.upload(seeds)
        weights = card.upload(np.stack([problem.tree_weights(seed) for seed in seeds.tolist()]))
        totals = weights.sum(dim=1, dtype=torch.float64)
        self._side_weights = (self._rules.min_weight_fraction_leaf * totals).float()
        self._least_gains = self._rules.min_impurity_decrease * totals
        self._entries, roots = plant(table, weights)
        self._levels = [roots]
        none = roots.new_empty(0)
        self._splits = [_Splits(none.long(), none, none.float(), none.double())]

    def grow(self) -> Forest:
        while len(self._levels) <= self._rules.max_depth and self._split_level():
            pass
        return self._collect()

    def _split_level(self) -> bool:
        """Add a level, unless no node of the last one splits."""
        level, rules = self._levels[-1], self._rules
        _, counts, lowest, highest = level.T
        enough = counts >= min(max(rules.min_samples_split, 2 * rules.min_samples_leaf), 2**31 - 1)
        # Largest first, so that no long program starts when the others are about to end.
        sizes, order = counts.where(enough & (lowest < highest), 0).sort(
            descending=True, stable=True
        )
        n_large, n_open = torch.stack([sizes > SMALL_NODE, sizes > 0]).sum(dim=1).tolist()
        if not n_open:
            return False
        nodes = level[order[:n_open]]
        found = [*self._search(nodes[:n_large], False), *self._search(nodes[n_large:], True)]
        features, cuts, gains = map(torch.cat, zip(*found, strict=True))
        kept = (gains >= self._least_gains[self._trees_of(nodes)]).nonzero()[:, 0]
        if not len(kept):
            return False
        features = features[kept]
        self._entries, children, thresholds = partition(
            self._table, self._entries, nodes[kept], features, cuts[kept]
        )
        earlier = sum(map(len, self._levels[:-1]))
        self._splits.append(_Splits(earlier + order[kept], features, thresholds, gains[kept]))
        self._levels.append(children)
        return True

    def _search(self, nodes: Tensor, small: bool) -> list[tuple[Tensor, Tensor, Tensor]]:
        table, entries, rules = self._table, self._entries, self._rules
        found = []
        for batch in batches(len(nodes), rules.max_features):
            drawn = draw_features(table, entries, nodes[batch], self._seeds, rules.max_features)
            found.append(
                best_splits(table, entries, nodes[batch], drawn, rules, self._side_weights, small)
            )
        return found

    def _trees_of(self, nodes: Tensor) -> Tensor:
        return nodes[:, 0] // len(self._table.labels)

    def _collect(self) -> Forest:
        nodes, n_trees = torch.cat(self._levels), len(self._seeds)
        splits = _Splits(*map(torch.cat, zip(*self._splits, strict=True)))
        mixed = nodes[:, 2] < nodes[:, 3]
        mixed[splits.parents] = False
        children = ~torch.where(mixed, self._n_classes + mixed.cumsum(0).int() - 1, nodes[:, 2])
        features = torch.zeros_like(children)
        thresholds = torch.full_like(children, torch.inf, dtype=torch.float32)
        features[splits.parents], thresholds[splits.parents] = splits.features, splits.thresholds
        children[splits.parents] = torch.arange(
            n_trees, len(nodes), 2, dtype=torch.int32, device=nodes.device
        )
        packed = torch.stack([features, thresholds.view(torch.int32), children], dim=1)
        return Forest(
            self._card.download(packed).view(NODE)[:, 0],
            np.arange(n_trees, dtype=np.int32),
            self._n_classes,
            self._leaves(nodes[mixed].long()),
            self._importances(self._trees_of(nodes[splits.parents]), splits),
        )

    def _leaves(self, mixed: Tensor) -> Leaves:
        leaf, places = unroll(mixed[:, 0], mixed[:, 1])
        weights = self._entries.weights[places].double()
        keys = leaf * self._n_classes + self._entries.labels[places]
        keys, entry = keys.unique(return_inverse=True)
        # Unlike index_add, index_put adds in a fixed order.
        totals = weights.new_zeros(len(mixed)).index_put_((leaf,), weights, accumulate=True)
        by_class = weights.new_zeros(len(keys)).index_put_((entry,), weights, accumulate=True)
        owners = keys // self._n_classes
        starts = torch.searchsorted(owners, torch.arange(len(mixed) + 1, device=keys.device))
        fields = starts, (keys % self._n_classes).int(), (by_class / totals[owners]).float()
        return Leaves(*map(self._card.download, fields))

    def _importances(self, trees: Tensor, splits: _Splits) -> Array:
        tree, feature, gain = map(self._card.download, (trees, splits.features, splits.gains))
        totals = np.bincount(tree, gain, len(self._seeds))
        shares = gain / np.where(totals > 0, totals, 1)[tree]
        return np.bincount(feature, shares, len(self._table.codes)).astype(np.float64)
