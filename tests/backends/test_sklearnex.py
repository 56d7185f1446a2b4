"""Each setting gives scikit-learn's model on sklearnex, or is refused with the reason."""

import logging

import numpy as np
import pytest
from sklearn.datasets import make_classification

import gpubench
from gpubench.backends import registry
from gpubench.errors import UnavailableError
from tests.toys import blobs

pytest.importorskip("sklearnex")

SAME_SVM = [
    {"C": 1.0, "gamma": "scale"},
    {"C": 2.0**15, "gamma": 2.0**-15},
    {"tol": 1e-8},
    {"C": 1.0, "kernel": "linear", "gamma": 0},
    {"C": 1.0, "kernel": "poly", "degree": 2, "coef0": 1.5},
    {"C": 1.0, "class_weight": "balanced"},
    {"cache_size": 0.5, "decision_function_shape": "ovo", "max_iter": -1},
    {"break_ties": True},
]
SAME_FOREST = [
    {"max_depth": 4},
    {"max_features": 1},
    {"max_features": 0.5, "max_samples": 0.3},
    {"min_weight_fraction_leaf": 0.02},
    {"min_weight_fraction_leaf": 0.02, "max_samples": 0.3},
    {"min_impurity_decrease": 0.002},
    {"min_impurity_decrease": 0.004, "max_samples": 200},
    {"bootstrap": False, "min_samples_leaf": 20},
    {"bootstrap": False, "min_samples_split": 0.02},
]
HANDED_TO_SCIKIT_LEARN = [
    {"criterion": "entropy", "class_weight": "balanced", "min_samples_leaf": 5},
    {"criterion": "entropy", "max_samples": 0.3, "min_impurity_decrease": 0.01},
    {"class_weight": "balanced_subsample", "n_estimators": 5},
    {"max_samples": 1.5, "min_weight_fraction_leaf": 0.02},
]
REFUSED = [
    ("svm", {"max_iter": 20}, "max_iter=20: it solves blocks"),
    ("svm", {"gamma": 0}, "gamma=0"),
    ("svm", {"tol": 1}, "tol=1"),
    ("rf", {"class_weight": "balanced"}, "class_weight='balanced'"),
    ("rf", {"class_weight": "balanced_subsample", "bootstrap": False}, "class_weight="),
    ("rf", {"min_samples_leaf": 5}, "min_samples_leaf=5 with a bootstrap"),
    ("rf", {"min_samples_split": 0.1}, "min_samples_split=0.1 with a bootstrap"),
    ("rf", {"criterion": "gain_ratio"}, "criterion='gain_ratio'"),
]

ROWS, LABELS = make_classification(
    2000, 12, n_informative=6, n_classes=3, weights=[0.7, 0.2], flip_y=0.1, random_state=0
)
ROWS = (np.round(ROWS * 8) / 8).astype(np.float32)  # Fewer values than sklearnex has bins.
TRAIN, UNSEEN = (ROWS[:600], LABELS[:600]), ROWS[600:]


def fitted(family, backend, seed=0, **params):
    return gpubench.make(family, backend, seed=seed, threads=1, **params).fit(*TRAIN)


@pytest.mark.parametrize(("family", "tried"), [("svm", SAME_SVM), ("rf", SAME_FOREST)])
def test_every_parameter_that_a_user_can_set_is_tried_here(family, tried):
    settings = [*tried, *HANDED_TO_SCIKIT_LEARN, *(params for _, params, _ in REFUSED)]
    settable = gpubench.make(family).get_params().keys() - {"device", "n_jobs", "random_state"}
    assert settable <= {name for params in settings for name in params}


@pytest.mark.parametrize("params", SAME_SVM, ids=str)
def test_the_svm_predicts_as_libsvm_does(params):
    theirs, reference = (fitted("svm", name, **params) for name in ("sklearnex", "sklearn"))
    assert theirs.fallback is None
    assert np.mean(theirs.predict(UNSEEN) != reference.predict(UNSEEN)) < 0.004


@pytest.mark.parametrize("params", SAME_FOREST, ids=str)
def test_the_forest_is_as_near_to_scikit_learns_as_one_of_another_seed(params):
    theirs = fitted("rf", "sklearnex", **params)
    assert theirs.fallback is None
    forests = [theirs, *(fitted("rf", "sklearn", seed, **params) for seed in (0, 1))]
    leaves = [np.mean([t.get_n_leaves() for t in f.estimator.estimators_]) for f in forests]
    assert leaves[0] == pytest.approx(np.mean(leaves[1:]), rel=0.12)
    shares, reference, reseeded = (forest.estimator.predict_proba(UNSEEN) for forest in forests)
    assert np.abs(shares - reference).mean() < 2 * np.abs(reseeded - reference).mean()


@pytest.mark.parametrize("params", HANDED_TO_SCIKIT_LEARN, ids=str)
def test_a_forest_that_falls_back_is_given_the_settings_as_they_are(params):
    params = {"n_estimators": 5, **params}
    theirs, reference = (fitted("rf", name, **params) for name in ("sklearnex", "sklearn"))
    assert theirs.fallback.startswith("fit ran in scikit-learn")
    assert np.array_equal(theirs.predict(UNSEEN), reference.predict(UNSEEN))


def test_a_second_fit_translates_the_users_settings_and_not_the_first_fits():
    model = fitted("rf", "sklearnex", n_estimators=2, max_samples=60, min_impurity_decrease=0.1)
    details = registry.get("sklearnex").adapters["rf"].details
    assert details(model).params["min_impurity_decrease"] == pytest.approx(0.01)
    model.fit(ROWS[:120], LABELS[:120])
    assert details(model).params["min_impurity_decrease"] == pytest.approx(0.05)


@pytest.mark.parametrize(("family", "params", "reason"), REFUSED, ids=str)
def test_a_setting_that_would_give_another_model_is_refused(family, params, reason):
    with pytest.raises(UnavailableError, match=f"sklearnex has no .*{reason}"):
        gpubench.make(family, "sklearnex", **params)


def test_a_run_skips_such_a_case_with_the_reason_and_measures_the_others(tmp_path):
    params = {"rf.class_weight": "balanced", "rf.n_estimators": 2}
    options = {"backends": "sklearn,sklearnex", "device": "cpu", "repeats": 1, "out": tmp_path}
    measured, skipped = gpubench.run("rf", data=blobs(100), params=params, **options).to_dicts()
    assert (measured["status"], skipped["status"]) == ("ok", "skipped")
    assert "class_weight='balanced'" in skipped["reason"]


def test_sklearnex_says_when_scikit_learn_did_its_work(capfd):
    data, level = blobs(100), logging.getLogger("sklearnex").level
    model = gpubench.make("rf", "sklearnex", criterion="entropy", n_estimators=2)
    fallback = (
        registry.get("sklearnex").inspect("rf", model.fit(data.x_train, data.y_train)).fallback
    )
    assert fallback.startswith("fit ran in scikit-learn")
    assert "entropy" in fallback
    assert (capfd.readouterr().err, logging.getLogger("sklearnex").level) == ("", level)
