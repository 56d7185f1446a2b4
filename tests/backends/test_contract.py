"""What every back end must do, for every family. One from another package is covered too."""

import pickle

import numpy as np
import pytest

import gpubench
from gpubench import devices
from gpubench.backends import registry
from gpubench.families import registry as families
from gpubench.families.network import NetworkFamily
from tests.toys import blobs

# Changes that let a family learn quickly from few rows. Others run their first recipe as it is.
SMALL = {
    "svm": {"C": 1.0},
    "rf": {"n_estimators": 10},
    "bp": {"max_iter": 12, "learning_rate_init": 0.1, "batch_size": 32},
    "cnn": {"max_iter": 12, "conv_channels": (16,), "kernel_sizes": (3,), "batch_size": 32},
    "gbt": {"max_iter": 10, "max_leaf_nodes": 4},
}
OFFERS = [
    pytest.param(name, family, device, marks=[pytest.mark.gpu] * (device == "cuda"))
    for name in registry.names()
    for family, offered in registry.get(name).devices.items()
    for device in offered
    if device != "mps" or not devices.unavailable("mps")
]


@pytest.mark.parametrize(("name", "family", "device"), OFFERS)
def test_it_learns_from_read_only_host_arrays_and_answers_in_the_same_labels(
    name, family, device, request
):
    if (name, device) == ("torch-compile", "cpu"):
        request.getfixturevalue("without_inductor")
    backend, data = registry.get(name), blobs(600)
    if reason := registry.unavailable(backend, family, device):
        pytest.skip(reason)
    for array in (data.x_train, data.y_train, data.x_test):
        array.flags.writeable = False
    recipe, small = next(iter(families.family(family).recipes)), SMALL.get(family, {})
    options = small | {"image_shape": data.image_shape, "threads": 1, "seed": 3}
    model = gpubench.make(recipe, name, device, **options)
    assert isinstance(model, gpubench.Estimator)
    model.fit(data.x_train, data.y_train)
    labels = model.predict(data.x_test)

    assert isinstance(labels, np.ndarray)
    assert np.mean(labels == data.y_test) > 0.7
    scores = (getattr(model, "predict_proba", None) or model.decision_function)(data.x_test)
    # Not all: libsvm's labels break a tied vote otherwise than its scores do.
    assert np.mean(np.unique(data.y_train)[scores.argmax(axis=1)] == labels) > 0.97
    if hasattr(model, "predict_proba"):
        assert scores.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert model.predict(data.x_test[:1]) == labels[:1]
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(data.x_test), labels)
    details = backend.inspect(family, model)
    assert details.fallback is None
    is_network = isinstance(families.family(family), NetworkFamily)
    assert details.epochs == (small["max_iter"] if is_network else None)
    assert len(details.history.get("loss", ())) == (details.epochs or 0)
    if device == "cpu":
        again = gpubench.make(recipe, name, device, **options)
        again.fit(data.x_train, data.y_train)
        assert np.array_equal(again.predict(data.x_test), labels)
