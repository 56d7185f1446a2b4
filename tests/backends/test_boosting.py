"""Each setting gives scikit-learn's trees on LightGBM and XGBoost, or is refused."""

import json
import sys
from importlib.metadata import distribution
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from threadpoolctl import threadpool_limits

import gpubench
from gpubench.backends import registry
from gpubench.backends.base import ModelSpec
from gpubench.errors import UnavailableError
from gpubench.families.registry import recipe
from tests.toys import blobs

PEERS = ["lightgbm", "xgboost"]
EVERY = ["sklearn", *PEERS]
SHORT = {**recipe("gbt").params, "max_iter": 4, "max_leaf_nodes": 6}
SAME = [
    {},
    # Stumps, since LightGBM skips a column that a large penalty left without gain in the parent.
    {"learning_rate": 0.4, "l2_regularization": 30.0, "max_leaf_nodes": 2},
    {"l2_regularization": 0.0, "max_iter": 2},
    {"max_leaf_nodes": 12, "max_depth": 4},
    {"max_leaf_nodes": None, "max_depth": 3, "l2_regularization": 0.0},
    {"class_weight": "balanced"},
]


def table(n_classes, rows=1500):
    """Classes of unequal size. With so few values, every library gives each a bin of its own."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, 13, (rows, 7)).astype(np.float32)
    scores = np.sin(x[:, :, None] * rng.uniform(0.2, 0.6, (7, n_classes))).sum(axis=1)
    scores += rng.gumbel(size=scores.shape) - scores.mean(axis=0) + 0.4 * np.arange(n_classes)
    return x, np.array(["ant", "bee", "cat", "dog"])[scores.argmax(axis=1)]


def make(backend, device="cpu", seed=0, threads=1, categorical=(), **changes):
    library = registry.get(backend)
    if reason := library.unavailable("gbt", "cpu"):
        pytest.skip(reason)
    return library.make(ModelSpec("gbt", SHORT | changes, device, seed, threads, categorical))


def expected(x, y, **changes):
    with threadpool_limits(1):
        return HistGradientBoostingClassifier(**SHORT | changes).fit(x, y).predict_proba(x)


@pytest.mark.parametrize("backend", PEERS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("changes", SAME, ids=str)
def test_with_the_same_bins_the_probabilities_are_scikit_learns(backend, n_classes, changes):
    x, y = table(n_classes)
    shares = make(backend, **changes).fit(x, y).predict_proba(x)
    assert np.abs(shares - expected(x, y, **changes)).max() < 1e-4


@pytest.mark.parametrize("backend", PEERS)
def test_a_tree_without_limits_separates_every_row(backend):
    x, y = table(2, rows=200)
    changes = {"max_leaf_nodes": None, "max_iter": 1, "l2_regularization": 0, "learning_rate": 1}
    assert np.array_equal(make(backend, **changes).fit(x, y).predict(x), y)


def test_lightgbm_keeps_the_least_rows_in_a_leaf():
    """In the first tree all rows have the same hessian, so it counts them exactly."""
    x, y = table(2)
    changes = {"min_samples_leaf": 300, "max_iter": 1}
    shares = make("lightgbm", **changes).fit(x, y).predict_proba(x)
    assert np.unique(shares[:, 0], return_counts=True)[1].min() >= 300
    assert np.abs(shares - expected(x, y, **changes)).max() < 1e-4


@pytest.mark.parametrize("backend", EVERY)
def test_a_column_is_cut_into_no_more_than_max_bins(backend):
    x = np.arange(1, 601, dtype=np.float32)[:, None]
    y = np.arange(600) // 13 % 2
    shares = make(backend, max_bins=5, max_iter=8).fit(x, y).predict_proba(x)
    assert 2 <= len(np.unique(shares[:, 0])) <= 5


@pytest.mark.parametrize("backend", EVERY)
def test_a_share_of_the_features_is_rounded_up(backend):
    x, y = table(2)
    shares = make(backend, max_features=0.87).fit(x, y).predict_proba(x)
    assert np.abs(shares - expected(x, y)).max() < 1e-4


@pytest.mark.parametrize("backend", EVERY)
def test_the_seed_draws_the_features(backend):
    x, y = table(2)
    first, again, other = (
        make(backend, seed=seed, max_features=0.3).fit(x, y).predict_proba(x) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_each_library_is_held_to_the_threads(monkeypatch):
    x, y = table(2, rows=100)
    seen = []

    def fit(self, x, y):
        seen.append(_openmp_effective_n_threads())
        return SimpleNamespace(classes_=None)

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", fit)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Or it would take no more than the cores.
    make("sklearn", threads=3).fit(x, y)
    assert seen == [3]
    one_split = {"threads": 3, "max_iter": 1, "max_leaf_nodes": 2}
    assert "[num_threads: 3]" in make("lightgbm", **one_split).fit(x, y).model_.model_to_string()
    config = json.loads(make("xgboost", **one_split).fit(x, y).model_.save_config())
    assert config["learner"]["generic_param"]["nthread"] == "3"


@pytest.mark.parametrize("backend", EVERY)
@pytest.mark.parametrize("levels", [3, 200, 255])
def test_one_split_parts_any_two_sets_of_categories(backend, levels):
    """As numbers, or one level against the rest, no single split could."""
    codes = np.tile(np.arange(levels), 30)
    x, y = np.column_stack([np.ones(len(codes)), codes]).astype(np.float32), codes % 2
    stump = {"max_iter": 1, "max_leaf_nodes": 2, "learning_rate": 1.0}
    assert np.array_equal(make(backend, categorical=(1,), **stump).fit(x, y).predict(x), y)
    assert not np.array_equal(make(backend, **stump).fit(x, y).predict(x), y)


@pytest.mark.parametrize("backend", EVERY)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_categories_and_gaps_give_scikit_learns_probabilities(backend, n_classes):
    x, y = table(n_classes, rows=4000)
    x[:, [1, 4]] = (x[:, [1, 4]] * 5) % 12  # So that the codes' order means nothing.
    x[(y == "bee") & (np.arange(len(y)) % 3 == 0), 2] = np.nan
    changes = {"max_leaf_nodes": 4, "max_iter": 6}
    shares = make(backend, categorical=(1, 4), **changes).fit(x, y).predict_proba(x)
    reference = expected(x, y, categorical_features=[1, 4], **changes)
    assert np.abs(reference - expected(x, y, **changes)).max() > 0.01
    assert np.abs(shares - reference).max() < 1e-4


@pytest.mark.parametrize("backend", EVERY)
def test_a_gap_among_categories_is_learned_from_and_is_no_error_when_it_is_new(backend):
    x = np.tile(np.float32([0, 1, 2, np.nan]), 50)[:, None]
    y = np.isnan(x[:, 0]) | (x[:, 0] == 1)
    model = make(backend, categorical=(0,), learning_rate=0.5)
    assert np.array_equal(model.fit(x, y).predict(x), y)
    whole = ~np.isnan(x[:, 0])
    assert np.isfinite(model.fit(x[whole], y[whole]).predict_proba(x)).all()


@pytest.mark.parametrize("backend", EVERY)
@pytest.mark.parametrize("categorical", [(), (7,)])
def test_a_column_of_nothing_but_gaps_changes_nothing(backend, categorical):
    x, y = table(2)
    wider = np.column_stack([x, np.full(len(x), np.nan, np.float32)])
    shares = make(backend, categorical=categorical).fit(wider, y).predict_proba(wider)
    assert np.abs(shares - expected(x, y)).max() < 1e-4


def test_more_categories_than_bins_are_refused_by_scikit_learn():
    x, y = table(2)
    with pytest.raises(UnavailableError, match="12 categories, and max_bins is 8"):
        make("sklearn", categorical=(0,), max_bins=8).fit(x, y)


@pytest.mark.parametrize(
    ("backend", "name", "value"),
    [
        ("xgboost", "min_samples_leaf", 20),
        ("xgboost", "early_stopping", True),
        ("lightgbm", "early_stopping", "auto"),
        ("lightgbm", "interaction_cst", "pairwise"),
    ],
)
def test_a_setting_that_a_library_lacks_is_refused(backend, name, value):
    with pytest.raises(UnavailableError, match=f"has no counterpart of {name}={value!r}"):
        make(backend, **{name: value})
    gpubench.make("gbt", **{name: value})


def test_lightgbm_refuses_more_leaves_than_it_can_number():
    rows = np.arange(140_000)
    with pytest.raises(UnavailableError, match="set max_leaf_nodes"):
        make("lightgbm", max_leaf_nodes=None).fit(rows[:, None], rows % 2)


def test_a_missing_library_is_a_skipped_row_that_names_its_extra(monkeypatch):
    monkeypatch.setattr("gpubench.backends.installed.version", lambda _: distribution("no such"))
    planned = gpubench.run("gbt", data=blobs(100), backends="all", device="cpu", dry_run=True)
    reasons = {row["backend"]: row["reason"] for row in planned.to_dicts()}
    assert reasons.pop("sklearn") is None
    assert reasons.keys() == set(PEERS)
    assert all("not installed" in why and "gpubench[boosting]" in why for why in reasons.values())


@pytest.fixture
def xgboost(monkeypatch):
    """The real library, beside a CuPy whose arrays are NumPy's."""
    runtime = SimpleNamespace(getDeviceCount=lambda: 1, CUDARuntimeError=RuntimeError)
    cupy = SimpleNamespace(
        asarray=np.asarray, ndarray=type("ndarray", (), {}), cuda=SimpleNamespace(runtime=runtime)
    )
    library = pytest.importorskip("xgboost")
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return library


def test_xgboost_on_cuda_needs_a_build_for_it_and_cupy(xgboost, monkeypatch):
    backend = registry.get("xgboost")
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": False})
    assert "built without CUDA" in backend.unavailable("gbt", "cuda")
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": True})
    assert backend.unavailable("gbt", "cuda") is None
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "gpubench[cuda]" in backend.unavailable("gbt", "cuda")


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA)")
def test_xgboost_never_passes_the_cpu_off_as_the_gpu(xgboost):
    if not gpubench.devices.unavailable("cuda"):
        pytest.skip("it falls back only where there is no card")
    with pytest.raises(UnavailableError, match="cannot use cuda here: it ran on cpu"):
        make("xgboost", "cuda").fit(*table(2))


@pytest.mark.gpu
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("categorical", [(), (1, 4)])
def test_xgboost_grows_the_same_trees_on_the_card(n_classes, categorical):
    if reason := registry.get("xgboost").unavailable("gbt", "cuda"):
        pytest.skip(reason)
    x, y = table(n_classes)
    on_card, on_cpu = (
        make("xgboost", device, categorical=categorical).fit(x, y).predict_proba(x)
        for device in ("cuda", "cpu")
    )
    assert np.abs(on_card - on_cpu).mean() < 1e-3
