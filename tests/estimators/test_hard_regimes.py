"""The SVM and the forest against libsvm, scikit-learn and exact searches, on hard problems."""

import numpy as np
import pytest
from sklearn import ensemble

from gpubench import RandomForestClassifier
from tests.engines import svm_oracle
from tests.engines.forest_oracle import assert_greedy_tree, draw_rules, rescaled
from tests.engines.regimes import draw_case, pick, seeds


@pytest.mark.parametrize("seed", seeds(40))
def test_the_svm_solves_libsvms_problem(seed):
    problem = svm_oracle.draw_problem(seed, most_rows=900, most_steps=100_000)
    svm_oracle.assert_solves_or_refuses(problem, svm_oracle.attempt(problem))


@pytest.mark.parametrize("seed", seeds(40))
def test_every_split_is_as_good_as_an_exact_search(seed):
    rng = np.random.default_rng([seed, 2])
    case = draw_case(rng, int(10 ** rng.uniform(2, 4.3)), pick(rng, 1, 3, 6))
    x, rules = rescaled(rng, case.x), draw_rules(rng)
    print(case.about, rules)
    model = RandomForestClassifier(**rules).fit(x, case.y, case.weights)
    assert_greedy_tree(model, x, case.y, case.weights)


@pytest.mark.parametrize("seed", seeds(12))
def test_the_forest_differs_from_scikit_learns_no_more_than_seeds_do(seed):
    rng = np.random.default_rng([seed, 3])
    case = draw_case(rng, int(10 ** rng.uniform(2.5, 3.8)), pick(rng, 1, 3, 10))
    params = {
        "n_estimators": 16,
        "criterion": pick(rng, "gini", "gini", "entropy"),
        "bootstrap": pick(rng, True, True, False),
        "min_samples_leaf": pick(rng, 1, 1, 4),
        "class_weight": pick(rng, None, None, "balanced"),
    }
    if not params["bootstrap"]:
        # Else all trees would meet the same ties, which each library breaks in its own way.
        jitter = rng.uniform(0.9, 1.1, len(case.y))
        # scikit-learn's sums of squares lose rows that are 1e8 times lighter than the heaviest.
        weights = jitter if case.weights is None else jitter * case.weights**0.5
        case = case._replace(weights=weights)
    # scikit-learn takes values within 1e-7 of each other as equal, so it gets them magnified.
    x, unseen, scale = np.float32(case.x), np.float32(case.unseen), 2.0 ** rng.integers(-83, 84)

    def shares(kind, scale):
        # Equally good thresholds are chosen by their order, so half the seeds get a mirror image.
        by_seed = []
        for seed, factor in enumerate([scale, -scale] * 3):
            forest = kind(**params, random_state=seed).fit(x * factor, case.y, case.weights)
            by_seed.append(forest.predict_proba(unseen * factor).round(5))
        return np.stack(by_seed)

    ours, theirs = (
        shares(RandomForestClassifier, scale),
        shares(ensemble.RandomForestClassifier, 2.0**30),
    )
    about, by_class = f"{case.about}, {params}", np.eye(ours.shape[2])[case.unseen_y]
    sizes = by_class.sum(axis=0)

    def assert_alike(measure, slack):
        """`measure` gives some scores for each seed's shares."""
        own, other = measure(ours), measure(theirs)
        error = np.sqrt((own.var(axis=0, ddof=1) + other.var(axis=0, ddof=1)) / len(own))
        assert (abs(own.mean(axis=0) - other.mean(axis=0)) <= 7 * error + slack).all(), about

    assert_alike(lambda found: (found.argmax(2) == case.unseen_y).mean(axis=1), 0.003)
    recall_slack = 0.003 + 1.5 / sizes
    assert_alike(lambda found: (found.argmax(2) == case.unseen_y) @ by_class / sizes, recall_slack)
    assert_alike(lambda found: (found * by_class).sum(axis=1) / sizes, recall_slack)
    # Row by row: the squared distance between the two means is what their variances explain.
    distinct = np.unique(unseen, axis=0, return_index=True)[1]
    variances = (ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)).sum(axis=1)[distinct]
    distances = ((ours.mean(axis=0) - theirs.mean(axis=0)) ** 2).sum(axis=1)[distinct]
    by_chance = (3 * variances.sum() + 10 * variances.max()) / len(ours)
    assert distances.sum() <= by_chance + 1e-4 * len(distinct), about
