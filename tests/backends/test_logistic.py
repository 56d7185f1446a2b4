"""Logistic regression on the CPU's back ends reaches the one optimum of its problem."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info

import gpubench
from gpubench.backends import registry
from gpubench.backends.sklearn_logistic import Float64Logistic
from gpubench.families.registry import recipe


def table(n_classes):
    x, y = make_classification(
        600,
        12,
        n_informative=6,
        n_classes=n_classes,
        weights=[0.7 / n_classes] * (n_classes - 1),
        flip_y=0.1,
        random_state=0,
    )
    return x.astype(np.float32), y


def fitted(backend, x, y, **params):
    if reason := registry.unavailable(registry.get(backend), "logreg", "cpu"):
        pytest.skip(reason)
    return gpubench.make("logreg", backend, threads=1, **params).fit(x, y)


@pytest.mark.parametrize("backend", ["sklearn", "sklearnex"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 0.01},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"solver": "newton-cg"},
    ],
    ids=str,
)
def test_the_gradient_of_the_penalised_loss_vanishes(backend, n_classes, params):
    x, y = table(n_classes)
    model = fitted(backend, x, y, **params)
    coefficients, intercept = model.estimator.coef_, model.estimator.intercept_
    scores = x.astype(float) @ coefficients.T + intercept
    shares = softmax(np.hstack([0 * scores, scores]) if n_classes == 2 else scores, axis=1)
    assert model.predict_proba(x) == pytest.approx(shares, abs=1e-5)

    residuals = (shares - np.eye(n_classes)[y])[:, -len(coefficients) :]
    if "class_weight" in params:
        residuals *= (len(y) / n_classes / np.bincount(y))[y, None]
    gradient = (residuals.T @ x + coefficients / params.get("C", 1)) / len(y)
    assert np.abs(gradient).max() < 2e-6
    assert np.any(intercept) == params.get("fit_intercept", True)


@pytest.mark.parametrize(
    ("params", "cause"),
    [({"class_weight": "balanced"}, "weight"), ({"solver": "newton-cholesky"}, "solver")],
    ids=str,
)
def test_sklearnex_says_when_scikit_learn_did_the_fit(params, cause):
    model = fitted("sklearnex", *table(2), **params)
    fallback = registry.get("sklearnex").inspect("logreg", model).fallback
    assert fallback.startswith("fit ran in scikit-learn")
    assert cause in fallback


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_warm_up_is_short_and_does_not_warn():
    x, y = table(4)
    logreg = recipe("logreg")
    short = fitted("sklearn", x, y, **logreg.family.rehearsal(logreg.params, len(y)).params)
    assert short.estimator.n_iter_[0] < fitted("sklearn", x, y).estimator.n_iter_[0] / 2


def test_only_scipys_own_blas_keeps_to_one_thread():
    class Watcher:
        def fit(self, x, y):
            self.classes_, self.pools = np.unique(y), threadpool_info()
            return self

    fitted = Float64Logistic(Watcher(), 2).fit(np.eye(2), np.arange(2)).estimator
    threads = {Path(pool["filepath"]).parent.name: pool["num_threads"] for pool in fitted.pools}
    if not {"scipy.libs", "numpy.libs"} <= threads.keys():
        pytest.skip("SciPy and NumPy do not each have a BLAS here")
    assert (threads["scipy.libs"], threads["numpy.libs"]) == (1, 2)
