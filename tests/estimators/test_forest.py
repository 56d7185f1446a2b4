import pickle

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import ensemble
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from gpubench import RandomForestClassifier
from tests.engines.forest_oracle import assert_greedy_tree
from tests.estimators.memory import peak_bytes


def one_tree(**params):
    return RandomForestClassifier(1, bootstrap=False, max_features=None, random_state=0, **params)


def table(seed, rows, levels):
    """Weighted rows; weights that are all different leave no two splits tied."""
    rng = np.random.default_rng(seed)
    x = rng.integers(levels, size=(rows, 5)) * rng.uniform(0.5, 2, 5)
    score = (x / x.max(axis=0)) @ rng.normal(size=(5, 4)) + rng.normal(0, 0.3, (rows, 4))
    return x.astype(np.float32), score.argmax(axis=1), rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("levels", [2, 17, 256])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.04},
        {"min_samples_split": 90},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.006},
        {"max_depth": 4, "class_weight": {1: 3.0}},
    ],
    ids=str,
)
def test_a_single_tree_is_scikit_learns(criterion, levels, limit):
    x, y, weights = table(levels, 777, levels)
    ours = one_tree(criterion=criterion, **limit).fit(x, y, weights)
    theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **limit).fit(x, y, weights)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)


def test_importances_and_thresholds_are_scikit_learns():
    x, y, weights = table(0, 3000, 200)
    ours = one_tree(max_depth=3).fit(x, y, weights)
    theirs = DecisionTreeClassifier(max_depth=3).fit(x, y, weights)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)
    unseen = np.random.default_rng(1).uniform(0, x.max(axis=0), (5000, 5))
    np.testing.assert_allclose(ours.predict_proba(unseen), theirs.predict_proba(unseen), atol=1e-5)


def test_a_node_too_large_to_read_all_features_at_once_splits_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.integers(50, size=(4001, 400))
    y, weights = x[:, ::70].sum(axis=1) > 150, rng.uniform(0.5, 2, len(x))
    ours = one_tree(max_depth=5).fit(x, y, weights)
    theirs = DecisionTreeClassifier(max_depth=5, random_state=0).fit(x, y, weights)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize(("trees", "min_leaf"), [(2, 1), (30, 1), (41, 6)])
def test_votes_that_stop_early_name_the_class_with_the_largest_share(trees, min_leaf):
    x, y, _ = table(1, 6000, 100)
    forest = RandomForestClassifier(trees, min_samples_leaf=min_leaf, random_state=0)
    forest.fit(x[:400], y[:400])
    expected = forest.classes_[forest.predict_proba(x).argmax(axis=1)]
    np.testing.assert_array_equal(forest.predict(x), expected)


def test_a_row_gets_the_same_shares_in_a_batch_of_any_size():
    x, y = make_classification(1500, 900, n_informative=300, n_classes=3, random_state=0)
    forest = RandomForestClassifier(50, min_samples_leaf=2, random_state=0).fit(x[:200], y[:200])
    expected = forest.predict_proba(x)
    for size in 1, 3, 64, 129:
        np.testing.assert_array_equal(forest.predict_proba(x[-size:]), expected[-size:])


def naive_gain_ratio_split(x, y):
    def information(labels):
        return len(labels) * entropy(np.bincount(labels))

    def best_of(column):
        sides = [column <= value for value in np.unique(column)[:-1]]
        gains = [information(y) - information(y[left]) - information(y[~left]) for left in sides]
        left = sides[np.argmax(gains)]
        return max(gains) / information(left.astype(int)), left

    return max(map(best_of, x.T), key=lambda split: split[0])[1]


def test_gain_ratio_picks_the_split_of_a_naive_search():
    differs_from_gain = 0
    for seed in range(12):
        x = table(seed, 60 + 20 * seed, 12)[0]
        y = np.random.default_rng(seed).integers(3, size=len(x))
        left = naive_gain_ratio_split(x, y)
        shares = one_tree(criterion="gain_ratio", max_depth=1).fit(x, y).predict_proba(x)
        for side in left, ~left:
            assert np.allclose(shares[side], np.bincount(y[side], minlength=3) / side.sum())
        by_gain = one_tree(criterion="entropy", max_depth=1).fit(x, y).predict_proba(x)
        differs_from_gain += not np.allclose(shares, by_gain)
    assert differs_from_gain


def rare_tail(rng):
    x = rng.lognormal(size=(40_000, 4))
    return x, x[:, 0] > np.quantile(x[:, 0], 0.997)


def fine_stripes(rng):
    x = rng.random((16_000, 1))
    return x, (x[:, 0] * 700).astype(int) % 2


def continuous(rng):
    return make_classification(4000, 20, n_informative=8, n_classes=4, random_state=0)


def digits(rng):
    return load_digits(return_X_y=True)


@pytest.mark.parametrize("make", [rare_tail, fine_stripes, continuous, digits])
def test_matches_scikit_learns_accuracy_over_seeds(make):
    x, y = make(np.random.default_rng(0))

    def mean_score(forest):
        models = (forest(15, random_state=seed).fit(x[::2], y[::2]) for seed in range(5))
        return np.mean([balanced_accuracy_score(y[1::2], m.predict(x[1::2])) for m in models])

    expected = mean_score(ensemble.RandomForestClassifier)
    assert expected > 0.7
    assert mean_score(RandomForestClassifier) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rows", [2, 3, 17, 65, 700, 70_000])
def test_a_full_tree_tells_apart_all_training_rows(rows):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(rows, 3)), rng.permutation(rows) % 5
    np.testing.assert_array_equal(one_tree().fit(x, y).predict(x), y)


def test_neighbouring_and_extreme_floats_are_told_apart():
    top = np.finfo(np.float32).max
    x = np.float32([-top, -1e-45, 0, 1e-45, 1, np.nextafter(np.float32(1), 2), top / 2, top])
    y = np.arange(len(x)) % 2
    np.testing.assert_array_equal(one_tree().fit(x[:, None], y).predict(x[:, None]), y)


def test_a_seed_gives_the_same_forest_on_any_number_of_threads():
    x, y, _ = table(0, 3000, 5000)

    def shares(seed, jobs):
        forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=seed, n_jobs=jobs)
        return forest.fit(x[:2000], y[:2000]).predict_proba(x[2000:])

    for jobs in 2, 5:
        np.testing.assert_array_equal(shares(7, jobs), shares(7, 1))
    assert not np.array_equal(shares(8, 1), shares(7, 1))


def test_drawing_goes_on_until_a_feature_varies():
    x = np.zeros((40, 300))
    x[:, 123] = y = np.arange(40) % 2
    forest = RandomForestClassifier(10, max_features=1, bootstrap=False).fit(x, y)
    np.testing.assert_array_equal(forest.predict_proba(x)[:, 1], y)
    assert forest.feature_importances_[123] == 1


@pytest.mark.parametrize(
    ("params", "weights", "expected"),
    [
        ({}, None, 0.2),
        ({}, [1, 1, 1, 1, 6], 0.6),
        ({}, [1, 1, 0, 0, 2], 0.5),
        ({"class_weight": "balanced"}, None, 0.5),
        ({"class_weight": "balanced_subsample"}, None, 0.5),
        ({"class_weight": {0: 1, 1: 12}, "max_samples": 0.5}, None, 0.75),
        ({"class_weight": "balanced", "bootstrap": False}, [1, 2, 3, 4, 5], 0.5),
    ],
)
def test_weights_set_the_class_shares(params, weights, expected):
    x, y = np.zeros((500, 1)), np.tile([0, 0, 0, 0, 1], 100)
    forest = RandomForestClassifier(random_state=0, **params)
    forest.fit(x, y, weights and np.tile(weights, 100))
    assert forest.predict_proba(x[:1])[0, 1] == pytest.approx(expected, abs=0.01)


def test_max_samples_bounds_the_rows_of_a_tree():
    x = np.arange(50.0)[:, None]
    forest = RandomForestClassifier(1, max_samples=4, random_state=0).fit(x, np.arange(50) // 2)
    assert 1 < len(set(forest.predict(x))) <= 4


@pytest.mark.parametrize(("rows", "rare"), [(20_000, 10), (50_000, 20)])
def test_finds_a_rare_class_beyond_a_gap(rows, rare):
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(rows, 20)), rng.normal(size=(300, 20))
    y = x[:, 0] >= np.sort(x[:, 0])[-rare]
    x[y, 0] += 20
    fresh[:, 0] = rng.choice(x[y, 0], len(fresh))
    forest = RandomForestClassifier(random_state=0).fit(x, y)
    assert forest.predict(fresh).mean() > 0.9


def test_resolves_fine_stripes_as_scikit_learn_does():
    x = np.random.default_rng(0).normal(size=(20_000, 3))
    y = np.sin(20 * x[:, 0]) > 0

    def mean_score(forest):
        models = (forest(30, random_state=seed, n_jobs=-1).fit(x[::2], y[::2]) for seed in range(8))
        return np.mean([model.score(x[1::2], y[1::2]) for model in models])

    assert mean_score(RandomForestClassifier) > mean_score(ensemble.RandomForestClassifier) - 0.008


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_splits_are_exact_beyond_65536_distinct_values(criterion):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300_000, 2))
    y = np.isin(x[:, 1].argsort().argsort(), [100_001, 299_999]) | (x[:, 0] > 0.3)
    assert_greedy_tree(one_tree(criterion=criterion, max_depth=3).fit(x, y), x, y)


@pytest.mark.parametrize("min_leaf", [1, 3])
def test_thousands_of_classes_take_memory_near_the_models_size(min_leaf):
    rng = np.random.default_rng(0)
    y = np.arange(9000) % 3000
    x = rng.normal(size=(3000, 10))[y] + rng.normal(0, 0.05, (9000, 10))
    forest = RandomForestClassifier(20, min_samples_leaf=min_leaf, random_state=0, n_jobs=2)
    forest.fit(x[:9], y[:9]).predict(x[:9])  # Compiles.
    assert peak_bytes(lambda: forest.fit(x, y)) < 25e6
    assert len(pickle.dumps(forest)) < 4e6
    assert peak_bytes(lambda: forest.predict(x)) < 80e6  # All rows' shares would take 216 MB.
    assert forest.score(x, y) > 0.95


@pytest.mark.parametrize("weight", [1e-300, 0.001, 1, 1e9, 1e300])
@pytest.mark.parametrize("params", [{"max_samples": 0.8}, {}, {"bootstrap": False}], ids=str)
def test_the_scale_of_the_weights_never_spoils_the_forest(weight, params):
    x, y = make_classification(1200, 8, class_sep=2, flip_y=0, random_state=0)
    for weights in np.full(600, weight), weight * np.linspace(0.5, 1.5, 600):
        forest = RandomForestClassifier(20, random_state=0, **params).fit(x[::2], y[::2], weights)
        assert forest.score(x[1::2], y[1::2]) > 0.95


def test_small_weights_leave_max_samples_a_share_of_the_rows():
    x, y, _ = table(0, 500, 100)
    forest = RandomForestClassifier(5, max_samples=0.8, random_state=0)
    expected = forest.fit(x, y).predict_proba(x)
    np.testing.assert_array_equal(forest.fit(x, y, np.full(500, 0.001)).predict_proba(x), expected)
