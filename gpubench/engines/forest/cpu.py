"""Fits a forest on the CPU, a tree a thread."""

from queue import SimpleQueue

import numpy as np

from gpubench.engines.forest.binning import Bins, bin_features
from gpubench.engines.forest.model import NODE, Forest, Problem, join
from gpubench.engines.forest.table import make_table
from gpubench.engines.forest.tree import Workspace, grow, make_workspace
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer


def fit(rows: Array, problem: Problem, threads: int, observer: Observer) -> Forest:
    order = np.argsort(problem.labels, kind="stable")
    # Tiny trees are mostly Python, which one thread does best.
    with Team(threads if len(rows) > 500 else 1) as team:
        bins = bin_features(rows, team)
        table = make_table(bins.codes, order, problem, team)
        spaces: SimpleQueue[Workspace] = SimpleQueue()
        for _ in range(min(team.size, len(problem.seeds))):
            spaces.put(make_workspace(len(rows), rows.shape[1], problem.n_classes))

        def fit_tree(seed: int) -> Forest:
            space = spaces.get()
            try:
                sizes = grow(table, space, problem.rules, problem.tree_weights(seed)[order], seed)
                return _collect(space, bins, problem.n_classes, *sizes)
            finally:
                spaces.put(space)

        trees = []
        for tree in team.map(fit_tree, problem.seeds.tolist()):
            trees.append(tree)
            observer.progress(len(trees), len(problem.seeds))
    return join(trees)


def _collect(
    space: Workspace, bins: Bins, n_classes: int, n_nodes: int, n_mixed: int, n_shares: int
) -> Forest:
    feature, last_left, first_right, child = space.splits[:n_nodes].T
    nodes = np.empty(n_nodes, NODE)
    nodes["feature"], nodes["child"] = feature, child
    nodes["threshold"] = np.where(
        child < 0, np.inf, bins.thresholds(feature, last_left, first_right)
    )
    leaves = np.eye(n_classes + n_mixed, n_classes, dtype=np.float32)
    if n_mixed:
        leaves.reshape(-1)[space.share_cells[:n_shares]] = space.shares[:n_shares]
        leaves /= leaves.sum(axis=1, keepdims=True)
    importances = space.importances / (space.importances.sum() or 1)
    return Forest(nodes, np.zeros(1, np.int32), leaves, importances)
