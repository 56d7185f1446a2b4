"""The problem and the fitted forest, the same on every device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpubench.protocol import Array

GINI, ENTROPY, GAIN_RATIO = range(3)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "gain_ratio": GAIN_RATIO}
"""Gain ratio is C4.5's: a feature's threshold is chosen by gain, and the feature by ratio."""

NODE = np.dtype([("feature", np.int32), ("threshold", np.float32), ("child", np.int32)])
"""A row moves to child + (x[feature] > threshold).

A leaf has feature 0, an infinite threshold and the child ~i. If i is a class, the leaf is pure.
Otherwise it is number i - n_classes of the forest's mixed leaves.
"""

# The fast searches add weights in float32, which errs by up to about a millionth of a node's
# weight. Faint nodes, where that would show, are searched in float64 instead.
FAINT_SHARE = 1e-3
"""Of the node's weight: for its impurity and, under gain ratio, for a split's lighter side."""
FAINT_ROW = 1e-6
"""Of the node's weight too: for its lightest row, where the weights are not whole."""
FAINT_WEIGHT = 1e-12
"""Products of much lighter weights would underflow."""
EXACT_COUNT = 2**24
"""Whole weights add up exactly below this, and then Gini's impurity is never too faint."""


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
class ForestProblem:
    labels: Array
    """int32 class indices, one a row."""
    n_classes: int
    weights: Array | None
    """With a bootstrap, each row's odds of being drawn. The largest is 1. None if all are."""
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
            weights = np.ones(count) if self.weights is None else self.weights
        elif self.draws > 4 * count:
            odds = np.ones(count) if self.weights is None else self.weights
            weights = np.random.default_rng(seed).multinomial(self.draws, odds / odds.sum())
        elif cumulative is None:
            drawn = np.random.default_rng(seed).integers(count, size=self.draws)
            weights = np.bincount(drawn, minlength=count)
        else:
            points = np.sort(np.random.default_rng(seed).random(self.draws)) * cumulative[-1]
            weights = np.bincount(np.searchsorted(cumulative, points, "right"), minlength=count)
        if self.balance_trees:
            weights = weights / np.bincount(self.labels, weights)[self.labels].clip(min=1e-300)
        if weights.dtype.kind == "f":
            # A row that is too light for float32 must still take part.
            weights = np.where(weights > 0, weights.clip(min=np.finfo(np.float32).tiny), 0)
        return weights.astype(np.float32)


class Leaves(NamedTuple):
    """Mixed leaf i has the entries from starts[i] to starts[i + 1]: a class and its share each."""

    starts: Array
    """int64."""
    classes: Array
    """int32."""
    shares: Array
    """float32."""


@dataclass(frozen=True, eq=False)
class Forest:
    nodes: Array
    """Of dtype NODE."""
    roots: Array
    """int32, one a tree."""
    n_classes: int
    mixed: Leaves
    importances: Array
    """(features,): the sum over the trees of each one's shares of its decrease in impurity."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1.0 stored a dense table of `leaves`, with a row for each pure class first."""
        if (table := state.pop("leaves", None)) is not None:
            n_classes = table.shape[1]
            leaf, label = np.nonzero(table[n_classes:])
            starts = np.searchsorted(leaf, np.arange(len(table) - n_classes + 1))
            mixed = Leaves(starts, label.astype(np.int32), table[n_classes + leaf, label])
            state |= {"n_classes": n_classes, "mixed": mixed}
        vars(self).update(state)


def join(parts: Sequence[Forest]) -> Forest:
    """One forest with the trees of all `parts`."""
    n_classes = parts[0].n_classes
    nodes = np.empty(sum(len(part.nodes) for part in parts), NODE)
    roots, starts = [], [np.zeros(1, np.int64)]
    first_node = first_leaf = first_entry = 0
    for part in parts:
        own = nodes[first_node : first_node + len(part.nodes)]
        own.view(np.int32)[:] = part.nodes.view(np.int32)
        child = own["child"]
        child += (child >= 0) * first_node - (child < -n_classes) * first_leaf
        roots.append(part.roots + first_node)
        starts.append(part.mixed.starts[1:] + first_entry)
        first_node += len(own)
        first_leaf += len(starts[-1])
        first_entry += len(part.mixed.shares)
    mixed = Leaves(
        np.concatenate(starts),
        np.concatenate([part.mixed.classes for part in parts]),
        np.concatenate([part.mixed.shares for part in parts]),
    )
    importances = np.sum([part.importances for part in parts], axis=0)
    return Forest(nodes, np.concatenate(roots), n_classes, mixed, importances)
