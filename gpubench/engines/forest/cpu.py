"""Fits a forest on the CPU, a tree a thread."""

from queue import SimpleQueue

import numpy as np

from gpubench.engines.forest.binning import Bins, bin_features
from gpubench.engines.forest.model import NODE, Forest, ForestProblem, Leaves, join
from gpubench.engines.forest.table import make_table
from gpubench.engines.forest.tree import grow
from gpubench.engines.forest.workspace import Workspace, make_workspace
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer

_WORK_PER_VALUE = 200
"""A generous guess at a tree's operations for each value of the table: a few on each level."""


def fit(rows: Array, problem: ForestProblem, threads: int, observer: Observer) -> Forest:
    order = np.argsort(problem.labels, kind="stable")
    # Tiny trees are mostly Python, which one thread does best.
    with Team(threads if len(rows) > 500 else 1) as team:
        bins = bin_features(rows, team)
        table = make_table(bins.codes, order, problem, team)
        rules, stop_flag = problem.rules, np.frombuffer(team.stop_flag, np.int64)
        spaces: SimpleQueue[Workspace] = SimpleQueue()
        for _ in range(min(team.size, len(problem.seeds))):
            spaces.put(
                make_workspace(len(rows), rows.shape[1], rules.max_features, problem.n_classes)
            )

        def fit_tree(seed: int) -> Forest:
            space = spaces.get()
            try:
                weights = problem.tree_weights(seed)[order]
                sizes = grow(table, space, rules, weights, seed, stop_flag)
                return _collect(space, bins, problem.n_classes, *sizes)
            finally:
                spaces.put(space)

        trees = []
        for tree in team.map(fit_tree, problem.seeds.tolist(), _WORK_PER_VALUE * rows.size):
            trees.append(tree)
            observer.progress(len(trees), len(problem.seeds))
    return join(trees)


def _collect(space: Workspace, bins: Bins, n_classes: int, n_nodes: int, n_mixed: int) -> Forest:
    feature, last_left, first_right, child = space.splits[:n_nodes].T
    nodes = np.empty(n_nodes, NODE)
    nodes["feature"], nodes["child"] = feature, child
    nodes["threshold"] = np.where(
        child < 0, np.inf, bins.thresholds(feature, last_left, first_right)
    )
    starts = space.leaf_starts[: n_mixed + 1].copy()
    entries = slice(starts[-1])
    mixed = Leaves(starts, space.leaf_classes[entries].copy(), space.leaf_shares[entries].copy())
    importances = space.importances / (space.importances.sum() or 1)
    return Forest(nodes, np.zeros(1, np.int32), n_classes, mixed, importances)
