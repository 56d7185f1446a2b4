"""The problem and the fitted forest, the same on every device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpubench.protocol import Array

GINI, ENTROPY, GAIN_RATIO = range(3)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": GAIN_RATIO}
"""Gain ratio is C4.5's: a feature's threshold is chosen by gain, and the feature by ratio."""

NODE = np.dtype([("feature", np.int32), ("threshold", np.float32), ("child", np.int32)])
"""A row moves to child + (x[feature] > threshold).

A leaf has feature 0, an infinite threshold and the child ~i, for row i of `Forest.leaves`.
"""


class Rules(NamedTuple):
    """When and how a node splits. Rows count once, however often the bootstrap drew them."""

    criterion: int
    max_features: int
    """Constant features count as drawn, but drawing goes on until one feature varies."""
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float


@dataclass(frozen=True, eq=False)
class Problem:
    labels: Array
    """int32 class indices, one a row."""
    n_classes: int
    weights: Array | None
    """With a bootstrap, each row's odds of being drawn. None where all are equal."""
    draws: int | None
    """The size of the bootstrap, or None for no bootstrap."""
    balance_trees: bool
    """Whether to give the classes equal weight within each tree's sample."""
    rules: Rules
    seeds: Array
    """One a tree."""

    @cached_property
    def _cumulative_weights(self) -> Array | None:
        return None if self.weights is None else np.cumsum(self.weights)

    def tree_weights(self, seed: int) -> Array:
        """The float32 weight of each row in the tree with this seed."""
        count, cumulative = len(self.labels), self._cumulative_weights
        if self.draws is None:
            weights = np.ones(count) if self.weights is None else self.weights / self.weights.max()
        elif cumulative is None:
            drawn = np.random.default_rng(seed).integers(count, size=self.draws)
            weights = np.bincount(drawn, minlength=count)
        else:
            points = np.sort(np.random.default_rng(seed).random(self.draws)) * cumulative[-1]
            weights = np.bincount(np.searchsorted(cumulative, points, "right"), minlength=count)
        if self.balance_trees:
            weights = weights / np.bincount(self.labels, weights)[self.labels].clip(min=1e-300)
        return weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Forest:
    nodes: Array
    """Of dtype NODE."""
    roots: Array
    """int32, one a tree."""
    leaves: Array
    """float32 class shares, (rows, classes). Pure leaves share the first rows, the identity."""
    importances: Array
    """(features,): the sum over the trees of each one's shares of its decrease in impurity."""


def join(parts: Sequence[Forest]) -> Forest:
    """One forest with the trees of all `parts`."""
    n_classes = parts[0].leaves.shape[1]
    nodes = np.empty(sum(len(part.nodes) for part in parts), NODE)
    roots, first_node, mixed_leaves = [], 0, 0
    for part in parts:
        own = nodes[first_node : first_node + len(part.nodes)]
        own.view(np.int32)[:] = part.nodes.view(np.int32)
        child = own["child"]
        child += (child >= 0) * first_node - (child < -n_classes) * mixed_leaves
        roots.append(part.roots + first_node)
        first_node += len(own)
        mixed_leaves += len(part.leaves) - n_classes
    leaves = [parts[0].leaves[:n_classes], *(part.leaves[n_classes:] for part in parts)]
    importances = np.sum([part.importances for part in parts], axis=0)
    return Forest(nodes, np.concatenate(roots), np.concatenate(leaves), importances)
