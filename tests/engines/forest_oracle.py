"""Checks a fitted tree, node by node, against a search of every threshold in extended precision."""

import numpy as np
import pytest

from tests.engines.regimes import pick

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def impurity(criterion, totals):
    """Times the weight, along the last axis. No sum cancels, however unequal the classes are."""
    zero = np.zeros_like(totals[..., :1])
    before = np.concatenate([zero, totals[..., :-1].cumsum(-1)], -1)
    after = np.concatenate([totals[..., :0:-1].cumsum(-1)[..., ::-1], zero], -1)
    if criterion == "gini":
        return (totals * (before + after)).sum(-1) / totals.sum(-1)
    odds = (before + after) / np.where(totals > 0, totals, 1)
    return (totals * np.log1p(odds)).sum(-1) / np.log(2)


def allowed_splits(model, column, by_class, total):
    """Each allowed split of a node on one feature: its last value on the left, gain and ratio."""
    order = np.argsort(column, kind="stable")
    values, rows = column[order], by_class[order]
    left, right = rows.cumsum(0)[:-1], rows[::-1].cumsum(0)[-2::-1]
    sides, n_left = np.stack([left.sum(1), right.sum(1)], 1), np.arange(1, len(rows))
    allowed = (values[:-1] < values[1:]) & (
        sides.min(1) >= model.min_weight_fraction_leaf * float(total)
    )
    allowed &= np.minimum(n_left, len(rows) - n_left) >= model.min_samples_leaf
    costs = sum(impurity(model.criterion, side[allowed]) for side in (left, right))
    gains = impurity(model.criterion, rows.sum(0)) - costs
    return values[:-1][allowed], gains, gains / impurity("entropy", sides[allowed])


def leaf_shares(forest, child):
    shares, mixed = np.zeros(forest.n_classes), forest.mixed
    if (number := ~child - forest.n_classes) < 0:
        shares[~child] = 1
    else:
        entries = slice(*mixed.starts[number : number + 2])
        shares[mixed.classes[entries]] = mixed.shares[entries]
    return shares


def assert_greedy_tree(model, x, y, weights=None):
    """Each split is the best there is, at a midpoint, and each leaf has a reason to be one."""
    x, y = np.float32(x), np.unique(y, return_inverse=True)[1]
    whole = weights is None
    weights = np.longdouble(np.ones(len(y)) if whole else np.float32(weights / weights.max()))
    by_class, forest, total = (
        np.eye(y.max() + 1)[y] * weights[:, None],
        model._forest,
        weights.sum(),
    )
    waiting, importances = [(forest.roots[0], np.flatnonzero(weights), 0)], np.zeros(x.shape[1])
    all_slack = 0
    while waiting:
        node, rows, depth = waiting.pop()
        feature, threshold, child = forest.nodes[node]
        own = by_class[np.ix_(rows, np.unique(y[rows]))]
        splits, winners = [], []
        if own.shape[1] > 1 and len(rows) >= model.min_samples_split and depth != model.max_depth:
            splits = [allowed_splits(model, column, own, total) for column in x[rows].T]
            winners = [(g.max(), ratios[g.argmax()]) for _, g, ratios in splits if len(g)]
        by_ratio = model.criterion == "gain_ratio"
        best = max(winners, key=lambda winner: winner[by_ratio], default=None)
        # float32 errs by a share of the node's weight, and is not used where that would show.
        share = 1e-6 if model.criterion == "gini" else 1e-5
        slack = share * min(own.sum(), 1e3 * impurity(model.criterion, own.sum(0)))
        if not whole and weights[rows].min() < 0.99e-6 * own.sum():
            slack = 0
        slack += 1e-12 * own.sum()
        if child < 0:
            assert best is None or best[0] < model.min_impurity_decrease * total + slack
            assert best is None or model.min_impurity_decrease
            totals = by_class[rows].sum(0)
            assert leaf_shares(forest, child) == pytest.approx(totals / totals.sum(), abs=1e-6)
            continue
        column = x[rows, feature].astype(float)
        left = column <= threshold
        values, gains, ratios = splits[feature]
        (chosen,) = np.flatnonzero(values == column[left].max())
        assert gains[chosen] >= max(gains.max(), model.min_impurity_decrease * total) - slack
        if not by_ratio:
            assert gains[chosen] >= best[0] - slack
        elif np.count_nonzero(gains >= gains.max() - slack) == 1:
            # Of another feature's equal gains, the one with the lowest ratio may have been found.
            rivals = [r[g >= g.max() - slack].min() for _, g, r in splits if len(g)]
            assert ratios[chosen] >= max(rivals) - 1e-3
        middle = (column[left].max() + column[~left].min()) / 2
        assert threshold == pytest.approx(middle, rel=1e-6, abs=1e-6 * abs(column).max())
        all_slack += slack / total
        importances[feature] += gains[chosen] / total
        waiting += [(child, rows[left], depth + 1), (child + 1, rows[~left], depth + 1)]
    expected = importances / (importances.sum() or 1)
    tolerance = 1e-4 + float(all_slack / (abs(importances.sum()) or all_slack or 1))
    assert model.feature_importances_ == pytest.approx(expected, abs=tolerance)


def draw_rules(rng, deepest=6):
    limits = {}, {}, {"min_samples_leaf": 9}, {"min_weight_fraction_leaf": 0.02}
    limits += ({"min_impurity_decrease": 1e-4},)
    criterion = pick(rng, "gini", "gini", "entropy", "gain_ratio")
    return ONE_TREE | {"criterion": criterion, "max_depth": deepest} | pick(rng, *limits)


def rescaled(rng, x):
    """Each feature moved by up to 10,000, and multiplied by 1e-25 to 1e25."""
    offsets = 10 ** rng.uniform(0, 4, x.shape[1]) * rng.integers(2, size=x.shape[1])
    return np.float32(pick(rng, x, (x + offsets) * 10 ** rng.uniform(-25, 25, x.shape[1])))
