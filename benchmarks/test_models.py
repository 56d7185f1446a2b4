"""Fit and predict of each model, on each back end and device. What is absent here is skipped."""

import pytest

from gpubench.backends import registry

CASES = [
    pytest.param(model, backend, device, marks=[pytest.mark.gpu] if device == "cuda" else [])
    for model in ("svm", "rf", "bp", "cnn")
    for backend in registry.names()
    for device in registry.get(backend).devices.get(model, ())
]


@pytest.mark.parametrize(("model", "backend", "device"), CASES)
def test_fit_predict(estimator_benchmark, data, train_size, model, backend, device):
    estimator_benchmark(model, data, backends=backend, device=device, train_sizes=train_size)
