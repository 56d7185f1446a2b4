import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpubench
from gpubench import CNNClassifier, MLPClassifier, devices
from gpubench.errors import InputError, UnavailableError
from gpubench.families.registry import recipe
from tests.estimators.memory import peak_bytes

SMALL_CNN = CNNClassifier((8,), (3,), (32,), learning_rate_init=0.01, batch_size=32, random_state=0)
SMALL_MLP = MLPClassifier(32, learning_rate_init=0.01, max_iter=10, batch_size=32, random_state=0)
BOTH = pytest.mark.parametrize("estimator", [SMALL_MLP, SMALL_CNN], ids=["mlp", "cnn"])

X, Y = load_digits(return_X_y=True)
X = (X / 16).astype(np.float32)


@parametrize_with_checks(
    [MLPClassifier(max_iter=60), CNNClassifier(kernel_sizes=(2, 2), batch_size=20)]
)
def test_passes_check_estimator(estimator, check):
    check(estimator)


@BOTH
def test_works_in_a_pipeline_and_a_grid_search(estimator):
    grid = {f"{type(estimator).__name__.lower()}__learning_rate_init": [1e-7, 0.01]}
    search = GridSearchCV(make_pipeline(MinMaxScaler(), estimator), grid, cv=2)
    search.fit(X, np.array(list("abcdefghij"))[Y])
    assert search.best_index_ == 1
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    "params",
    [
        {"solver": "sgd", "alpha": 0.3, "activation": "logistic"},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"},
        {"solver": "adam", "epsilon": 1e-20, "activation": "tanh"},
    ],
)
def test_parameters_mean_what_they_mean_in_scikit_learn(params):
    shared = {"hidden_layer_sizes": (20,), "shuffle": False, "random_state": 0, **params}
    start = MLPClassifier(**shared, max_iter=1, learning_rate_init=1e-30).fit(X, Y)
    ours = MLPClassifier(**shared, max_iter=3, learning_rate_init=0.01).fit(X, Y)
    theirs = neural_network.MLPClassifier(**shared, max_iter=3, learning_rate_init=0.01)
    layers = iter(zip(start.coefs_, start.intercepts_, strict=True))
    theirs._init_coef = lambda *_: [array.copy() for array in next(layers)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs.fit(X, Y)
    np.testing.assert_allclose(ours.coefs_[1], theirs.coefs_[1], atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_eager_torch_trains_the_same_network_from_the_same_seed():
    options = {"seed": 3, "threads": 1, "max_iter": 2}
    ours = gpubench.make("bp", "native", **options).fit(X, Y)
    eager = gpubench.make("bp", "torch", **options).fit(X, Y)
    assert ours.history_["loss"] == pytest.approx(eager.history_["loss"], rel=1e-5)
    assert np.mean(ours.predict(X) == eager.predict(X)) > 0.999


@BOTH
def test_history_has_an_entry_for_each_epoch(estimator):
    model = clone(estimator).fit(X, Y)
    loss, accuracy = model.history_["loss"], model.history_["accuracy"]
    assert len(loss) == len(accuracy) == model.n_iter_ == 10
    assert loss[-1] < loss[0] / 3
    assert accuracy[0] < 0.9 < accuracy[-1]


@pytest.mark.parametrize(("loss", "threshold"), [("log_loss", 0.2), ("squared_error", 0.04)])
def test_stops_in_the_first_epoch_at_the_loss_threshold(loss, threshold):
    model = clone(SMALL_MLP).set_params(loss=loss, loss_threshold=threshold).fit(X, Y)
    assert model.loss_ <= threshold < min(model.loss_curve_[:-1])


@pytest.mark.parametrize(("patience", "epochs"), [(3, 5), (None, 9), (np.inf, 9)])
def test_stops_when_the_loss_has_stalled_for_more_epochs_than_allowed(patience, epochs):
    assert MLPClassifier(tol=99, n_iter_no_change=patience, max_iter=9).fit(X, Y).n_iter_ == epochs


@BOTH
@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_divergence_is_an_error_and_leaves_no_stale_model(estimator, loss):
    model = clone(estimator).fit(X, Y).set_params(solver="sgd", learning_rate_init=1e30, loss=loss)
    with pytest.raises(InputError, match=r"diverged in epoch 1.*learning_rate_init"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (MLPClassifier(solver="lbfgs"), "solver 'lbfgs'.*adam, sgd"),
        (MLPClassifier((10, 0)), "hidden_layer_sizes.*at least 1"),
        (MLPClassifier((10**5, 10**5)), "weights and the limit"),
        (MLPClassifier(batch_size=2.5), "batch_size"),
        (MLPClassifier(learning_rate_init=0), "learning_rate_init.*above 0"),
        (MLPClassifier(momentum=1), "momentum.*below 1"),
        (MLPClassifier(device="tpu"), "device"),
        (MLPClassifier(random_state=-1), "random_state"),
        (CNNClassifier(pooling="average"), "pooling"),
        (CNNClassifier(kernel_sizes=(3,)), "one entry for each"),
        (CNNClassifier(pool_sizes=(2, 1, 2)), "pool_sizes.*one entry for each"),
        (CNNClassifier(pool_sizes=3), "pool_sizes must be 1 or 2"),
        (CNNClassifier(shift=-1), "shift"),
        (CNNClassifier(rotation=200), "rotation.*180"),
        (CNNClassifier(zoom=1), "zoom.*below 1"),
        (CNNClassifier((), ()), "conv_channels is empty"),
        (CNNClassifier(image_shape=(8, 9)), "72 values, but a row has 64"),
    ],
)
def test_a_bad_parameter_is_named(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(X, Y)


def test_the_light_recipe_has_under_ten_thousand_parameters_on_mnist_sized_images():
    model = CNNClassifier(**{**recipe("cnn-light").params, "max_iter": 1})
    model.fit(np.ones((10, 28, 28)), np.arange(10))
    assert sum(array.size for array in model.coefs_ + model.intercepts_) == 9876


@BOTH
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_bad_value_at_predict_is_refused(estimator, value):
    model, rows = clone(estimator).fit(X[:99], Y[:99]), X.copy()
    rows[1000, 63] = value
    with pytest.raises(InputError, match="NaN, infinity"):
        model.predict(rows)


def test_image_arrays_train_the_same_network_as_their_flat_rows():
    flat = clone(SMALL_CNN).set_params(image_shape=(4, 8, 2), max_iter=1).fit(X, Y)
    for images in X.reshape(-1, 4, 8, 2), torch.tensor(X).reshape(-1, 4, 8, 2):
        shaped = clone(SMALL_CNN).set_params(max_iter=1).fit(images, Y)
        assert shaped.image_shape_ == (4, 8, 2)
        np.testing.assert_array_equal(shaped.predict_proba(images), flat.predict_proba(X))
    with pytest.raises(InputError, match=r"images of \(8, 8\).*\(4, 8, 2\)"):
        flat.predict(X.reshape(-1, 8, 8))


@pytest.mark.parametrize(
    ("features", "shape"), [(64, (8, 8, 1)), (48, (4, 4, 3)), (60, (1, 60, 1))]
)
def test_flat_rows_of_no_stated_shape_are_squares_or_a_line(features, shape):
    assert CNNClassifier(max_iter=1).fit(X[:50, :features], Y[:50]).image_shape_ == shape


def test_a_model_fitted_on_named_columns_still_warns_of_plain_rows():
    model = clone(SMALL_MLP).fit(pd.DataFrame(X).add_prefix("pixel"), Y)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)


def test_weights_cannot_be_edited_behind_the_engine():
    with pytest.raises(ValueError, match="read-only"):
        clone(SMALL_MLP).fit(X, Y).coefs_[0][:] = 0


@BOTH
def test_a_model_from_a_gpu_predicts_without_one_but_does_not_fit(estimator, monkeypatch):
    monkeypatch.setattr(devices, "unavailable", lambda device: None if device == "cpu" else "none")
    model = clone(estimator).fit(X, Y)
    moved = pickle.loads(pickle.dumps(model)).set_params(device="cuda")
    np.testing.assert_array_equal(moved.predict_proba(X), model.predict_proba(X))
    with pytest.raises(UnavailableError):
        moved.fit(X, Y)


def test_the_cpu_engine_needs_no_torch():
    script = (
        "import sys, gpubench; gpubench.CNNClassifier().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_predicting_thousands_of_classes_holds_only_a_batch_of_their_logits():
    x = np.random.default_rng(0).normal(size=(30_000, 8)).astype(np.float32)
    model = MLPClassifier((8,), max_iter=1, random_state=0).fit(x[:6000], np.arange(6000) % 3000)
    expected = model.predict_proba(x[-99:]).argmax(axis=1)
    assert peak_bytes(lambda: model.predict(x)) < 100e6  # All logits would take 360 MB.
    np.testing.assert_array_equal(model.predict(x)[-99:], expected)
