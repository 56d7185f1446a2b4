"""The CUDA forest against a brute-force search and the CPU engine. No size fills a block."""

import pickle
from unittest import mock

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.tree import DecisionTreeClassifier

from gpubench import RandomForestClassifier
from gpubench.engines.forest import binning
from gpubench.engines.threads import Team
from gpubench.protocol import Observer
from tests.engines.forest_oracle import ONE_TREE, assert_greedy_tree, draw_rules, rescaled
from tests.engines.regimes import draw_case, seeds


def table(count, features=3, classes=3, form="float", noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, features))
    score = x[:, 0] + np.abs(x[:, -1]) + noise * rng.normal(size=count)
    y = score.argsort().argsort() * classes // count
    if form == "8-bit":
        x = np.rint(np.clip(128 + 50 * x, 0, 255)) / 255
    return x.astype(np.float32), y


def fit(x, y, params, weights=None):
    return RandomForestClassifier(device="cuda", **{"random_state": 0} | params).fit(x, y, weights)


def fit_and_predict(x, y, unseen, params):
    model = fit(x, y, params)
    return model, model.predict_proba(unseen)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"criterion": "entropy", "min_samples_split": 9},
        {"criterion": "gain_ratio", "max_depth": 3},
        {"min_samples_leaf": 11},
        {"min_impurity_decrease": 0.02},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["8-bit", "float"])
def test_every_split_is_the_best_that_the_rules_allow(on_gpu, form, params):
    x, y = table(77, form=form)
    assert_greedy_tree(on_gpu(fit, x, y, ONE_TREE | params), x, y)


@pytest.mark.parametrize(
    ("form", "params"),
    [
        ("8-bit", {"min_samples_leaf": 130}),
        ("float", {"min_samples_leaf": 130}),
        ("float", {"criterion": "entropy", "min_weight_fraction_leaf": 0.2}),
        ("float", {"criterion": "gain_ratio"}),
    ],
    ids=str,
)
def test_nodes_longer_than_every_block_are_split_exactly(on_gpu, form, params):
    x, y = table(1100, 2, form=form, noise=2)
    assert_greedy_tree(on_gpu(fit, x, y, ONE_TREE | {"max_depth": 2} | params), x, y)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_light_rows_count_beside_heavy_ones(on_gpu, criterion):
    x, y = table(60)
    weights = 10 ** np.random.default_rng(0).uniform(-12, 12, 60)
    model = on_gpu(fit, x, y, ONE_TREE | {"criterion": criterion}, weights)
    assert_greedy_tree(model, x, y, weights)


def test_fractional_weights_are_not_rounded(on_gpu):
    x, y = table(90)
    weights = np.random.default_rng(0).lognormal(size=90) * (np.arange(90) % 7 > 0)
    params = ONE_TREE | {"min_weight_fraction_leaf": 0.08}
    assert_greedy_tree(on_gpu(fit, x, y, params, weights), x, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [37, 300])
def test_more_classes_than_one_product_holds(on_gpu, criterion, classes):
    x, y = table(3 * classes, 2, classes=classes)
    params = ONE_TREE | {"max_depth": 2, "criterion": criterion}
    model, shares = on_gpu(fit_and_predict, x, y, x[:9], params)
    assert_greedy_tree(model, x, y)
    assert shares == pytest.approx(model.set_params(device="cpu").predict_proba(x[:9]))


@pytest.mark.parametrize(
    ("form", "params"),
    [
        ("8-bit", {"max_depth": 2}),
        ("8-bit", {"max_depth": 2, "class_weight": "balanced_subsample"}),
        ("float", {"max_depth": 1, "class_weight": {0: 3}, "max_samples": 0.9}),
    ],
    ids=str,
)
def test_a_seed_gives_the_cpus_bootstrap_and_so_its_forest(on_gpu, form, params):
    x, y = table(700, 2, form=form, noise=0.8)
    params = params | {"n_estimators": 3, "max_features": None, "random_state": 5}
    model, shares = on_gpu(fit_and_predict, x[:601], y[:601], x[601:], params)
    on_cpu = RandomForestClassifier(**params).fit(x[:601], y[:601])
    np.testing.assert_allclose(shares, on_cpu.predict_proba(x[601:]), atol=1e-6)
    np.testing.assert_allclose(model.feature_importances_, on_cpu.feature_importances_, atol=1e-4)


def test_a_rare_class_in_a_tail_is_cut_out_exactly(on_gpu):
    x = np.random.default_rng(0).normal(size=(2001, 3)).astype(np.float32)
    y = x[:, 0] >= np.sort(x[:, 0])[-3]
    unseen = np.linspace([2, -2, 0], [4, 2, 0], 301, dtype=np.float32)
    _, shares = on_gpu(fit_and_predict, x, y, unseen, ONE_TREE | {"max_depth": 1})
    assert np.array_equal(shares, DecisionTreeClassifier().fit(x, y).predict_proba(unseen))


def test_neighbouring_floats_and_signed_zeros(on_gpu):
    one = np.float32(1) + np.float32(2**-23)
    x = np.array([[-0.0], [0.0], [one], [np.nextafter(one, 2)], [3e38], [-np.pi]], np.float32)
    _, shares = on_gpu(fit_and_predict, x, [0, 1, 0, 1, 0, 1], x, ONE_TREE)
    assert shares[:, 1].tolist() == [0.5, 0.5, 0, 1, 0, 1]


def test_drawing_goes_on_until_a_feature_varies(on_gpu):
    x, y = np.zeros((99, 75), np.float32), np.arange(99) == 98
    x[98, 41] = 1
    params = {"n_estimators": 7, "bootstrap": False, "max_features": 2}
    model, shares = on_gpu(fit_and_predict, x, y, x, params)
    assert np.array_equal(shares[:, 1], y)
    assert model.feature_importances_[41] == 1


def test_identical_rows_stay_one_leaf(on_gpu):
    x = np.ones((5, 40), np.float32)
    model, shares = on_gpu(fit_and_predict, x, [0, 1, 1, 1, 0], x, ONE_TREE | {"max_features": 3})
    assert shares == pytest.approx(np.tile([0.4, 0.6], (5, 1)))
    assert not model.feature_importances_.any()


def codes_on_the_card(x):
    from gpubench.engines.cuda.card import using_card
    from gpubench.engines.forest.cuda.table import bin_features

    with using_card(x, Observer()) as card:
        return card.download(bin_features(card.upload(x))).T.astype(int)


@pytest.mark.parametrize("stray", [False, True])
def test_codes_are_the_cpus_for_8_bit_data_and_for_over_65536_values(on_gpu, stray):
    x = table(70_001, 2, form="8-bit")[0]
    x[1, 0] += 0.001 * stray  # the sample that suggests a grid misses it
    for rows in (x, table(70_001, 2)[0]):
        codes = on_gpu(codes_on_the_card, rows)
        expected = binning.bin_features(rows, Team(1)).codes
        assert np.array_equal(codes, expected)


def draw_at_roots(trees, features, count):
    import torch

    from gpubench.engines.cuda.card import using_card
    from gpubench.engines.forest.cuda.draw import draw_features
    from gpubench.engines.forest.cuda.table import CudaCodedRows, bin_features, plant

    x = np.repeat([[0], [1]], features, axis=1)
    with using_card(x, Observer()) as card:
        values = card.upload(x, torch.float32)
        data = CudaCodedRows(values, bin_features(values), card.upload(np.arange(2), torch.int32))
        entries, roots = plant(data, card.upload(np.ones((trees, 2), np.float32)))
        seeds = card.upload(np.arange(trees))
        return card.download(draw_features(data, entries, roots, seeds, count))


def test_features_are_drawn_evenly_and_without_replacement(on_gpu):
    orders = on_gpu(draw_at_roots, 3, 77, 77)
    assert np.array_equal(np.sort(orders), np.tile(np.arange(77), (3, 1)))
    first, second = on_gpu(draw_at_roots, 160, 5, 2).T
    pairs = np.bincount(first * 5 + second, minlength=25).reshape(5, 5)
    assert not pairs.diagonal().any()
    assert chisquare(pairs[~np.eye(5, dtype=bool)]).pvalue > 0.001


def predict_on_a_small_budget(x, y, params):
    with (
        mock.patch("gpubench.engines.forest.cuda.engine.SCRATCH_BYTES", 1),
        mock.patch("gpubench.engines.cuda.card._BATCH_VALUES", 4 * x.shape[1]),
    ):
        return fit_and_predict(x, y, x, params)[1]


def test_the_forest_does_not_depend_on_the_memory_budget(on_gpu):
    x, y = table(41, 4)
    params = {"n_estimators": 3, "max_depth": 3}
    _, together = on_gpu(fit_and_predict, x, y, x, params)
    assert np.array_equal(together, on_gpu(predict_on_a_small_budget, x, y, params))


def test_a_pickled_forest_predicts_the_same_on_the_cpu(on_gpu):
    x, y = table(170, 4)
    model, shares = on_gpu(fit_and_predict, x[:39], y[:39], x, {"n_estimators": 3, "max_depth": 3})
    stored = pickle.dumps(model)
    assert b"torch" not in stored
    with mock.patch("gpubench.devices.unavailable", lambda device: "no card"):
        assert pickle.loads(stored).predict_proba(x) == pytest.approx(shares, abs=1e-12)


@pytest.mark.parametrize("seed", seeds(8))
def test_every_split_is_exact_in_a_hard_regime(on_gpu, seed):
    rng = np.random.default_rng([seed, 4])
    case = draw_case(rng, rng.integers(300, 900), 2)
    x, rules = rescaled(rng, case.x), draw_rules(rng, deepest=2)
    print(case.about, rules)
    assert_greedy_tree(on_gpu(fit, x, case.y, rules, case.weights), x, case.y, case.weights)


def test_light_rows_choose_among_the_cuts_between_heavy_ones(on_gpu):
    x = np.arange(100, dtype=np.float32)[:, None]
    y, weights = (x[:, 0] > 61) ^ (x[:, 0] == 0), np.full(100, 1e-9)
    weights[[0, 1, 2, 97, 98, 99]] = 1
    for model in (
        on_gpu(fit, x, y, ONE_TREE | {"max_depth": 1}, weights),
        RandomForestClassifier(**ONE_TREE, max_depth=1).fit(x, y, weights),
    ):
        assert model._forest.nodes["threshold"][0] == 61.5
