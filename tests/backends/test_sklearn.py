import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import gpubench
from gpubench.backends import registry
from gpubench.engines.neural.model import initial_network
from gpubench.errors import UnavailableError
from tests.toys import blobs


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_threaded_prediction_is_libsvms_own(threads):
    data = blobs(200)
    ours = gpubench.make("svm", "sklearn", threads=threads).fit(data.x_train, data.y_train)
    plain = SVC(C=1000, gamma="auto").fit(data.x_train, data.y_train)
    assert np.array_equal(ours.predict(data.x_test), plain.predict(data.x_test))


def test_the_network_is_plain_sgd_and_runs_every_epoch_though_its_loss_stalls():
    data = blobs(200)
    model = gpubench.make("bp", "sklearn", max_iter=30, learning_rate_init=1e-9)
    details = registry.get("sklearn").inspect("bp", model.fit(data.x_train, data.y_train))
    assert details.epochs == 30
    wanted = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": 128, "random_state": 0}
    assert wanted.items() <= details.params.items()


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("rf", "criterion", "gain_ratio"),
        ("bp", "loss", "squared_error"),
        ("bp", "loss_threshold", 0.1),
        ("bp", "learning_rate", "one_cycle"),
    ],
)
def test_a_setting_that_it_lacks_is_named(model, name, value):
    with pytest.raises(UnavailableError, match=f"sklearn has no setting {name}={value!r}"):
        gpubench.make(model, "sklearn", **{name: value})


@pytest.mark.parametrize("family", ["svm", "rf", "bp"])
def test_whatever_a_recipe_leaves_unsaid_is_the_same_as_in_our_estimator(family):
    ours = gpubench.make(family).get_params()
    theirs = gpubench.make(family, "sklearn").estimator.get_params()
    shared = (ours.keys() & theirs.keys()) - {"cache_size", "n_iter_no_change"}
    assert {name: theirs[name] for name in shared} == {name: ours[name] for name in shared}


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"solver": "adam", "epsilon": 1e-3}, "epsilon=0.001: .*bias correction"),
        ({"n_iter_no_change": 5, "alpha": 0.1}, "n_iter_no_change with alpha=0.1: .*penalty"),
    ],
)
def test_a_setting_that_its_network_reads_otherwise_is_refused(params, reason):
    with pytest.raises(UnavailableError, match=reason):
        gpubench.make("bp", "sklearn", **params)


@pytest.mark.parametrize(
    "params",
    [
        {"activation": "tanh", "hidden_layer_sizes": (9, 7), "batch_size": 50},
        {"alpha": 3.0, "epsilon": 0.1},
        {"momentum": 0.9},
        {"momentum": 0.9, "nesterovs_momentum": False},
        {"solver": "adam", "beta_1": 0.5, "beta_2": 0.8, "epsilon": 1e-7},
        {"n_iter_no_change": 2, "tol": 10.0, "alpha": 1e-4},
    ],
    ids=str,
)
def test_from_the_same_start_its_network_learns_what_ours_does(monkeypatch, params):
    x, y = load_digits(return_X_y=True)
    x, y = (x[:301] / 16).astype(np.float32), y[:301]
    params = {"max_iter": 6, "shuffle": False, **params}
    ours = gpubench.make("bp", threads=1, **params).fit(x, y)
    start = initial_network(ours._network.architecture, seed=0)
    layers = zip(start.weights, start.biases, strict=True)
    monkeypatch.setattr(MLPClassifier, "_init_coef", lambda *shape: next(layers))
    theirs = gpubench.make("bp", "sklearn", threads=1, **params).fit(x, y).estimator
    assert theirs.n_iter_ == ours.n_iter_
    # Adam takes full steps even on gradients that are mere rounding.
    tolerance = 0.02 if "solver" in params else 1e-5
    assert np.abs(theirs.predict_proba(x) - ours.predict_proba(x)).max() < tolerance


@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh", "identity"])
def test_its_network_starts_from_the_same_range_of_weights_as_ours(activation):
    data, params = blobs(200), {"activation": activation, "max_iter": 1, "learning_rate_init": 1e-9}
    ours = gpubench.make("bp", **params).fit(data.x_train, data.y_train)
    theirs = gpubench.make("bp", "sklearn", **params).fit(data.x_train, data.y_train).estimator
    for weights, expected in zip(theirs.coefs_, ours.coefs_, strict=True):
        assert np.abs(weights).max() == pytest.approx(np.abs(expected).max(), rel=0.1)


def test_an_older_forest_that_would_not_draw_rows_by_weight_is_refused(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "1.8.0")
    with pytest.raises(UnavailableError, match=r"class_weight .* from version 1\.9"):
        gpubench.make("rf", "sklearn", class_weight="balanced")
    unsampled = gpubench.make("rf", "sklearn", class_weight="balanced", bootstrap=False)
    assert unsampled.estimator.class_weight == "balanced"
