"""What only a real card shows: full sizes, blocks that run side by side, and device memory."""

import numpy as np
import pytest

import gpubench
from gpubench import devices
from gpubench.backends import registry
from gpubench.data.subsets import subset

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def mnist():
    return gpubench.load("mnist")


@pytest.fixture(scope="module", params=["8-bit", "float"])
def sample(request, mnist):
    """6,001 training rows, their labels, the test rows and theirs."""
    data = subset(mnist, 6001)
    noise = np.random.default_rng(0).normal(size=(6001, 784)).astype(np.float32)
    x = data.x_train + noise / 100 if request.param == "float" else data.x_train
    return x, data.y_train, data.x_test, data.y_test


def make(model, backend="native", **params):
    if reason := registry.unavailable(registry.get(backend), model, "cuda"):
        pytest.skip(reason)
    return gpubench.make(model, backend, "cuda", **params)


def predictions(model, sample):
    x, y, unseen, _ = sample
    model.fit(x, y)
    return model.predict(unseen)


@pytest.mark.parametrize("backend", ["native", "cuml"])
@pytest.mark.parametrize("params", [{}, {"C": 1.0, "gamma": "scale"}], ids=str)
def test_svm_agrees_with_the_cpu(sample, backend, params):
    ours = predictions(make("svm", backend, **params), sample)
    assert np.mean(ours == predictions(gpubench.make("svm", **params), sample)) >= 0.999


@pytest.mark.parametrize("backend", ["native", "cuml"])
def test_forest_is_as_accurate_as_on_the_cpu(sample, backend):
    models = make("rf", backend), gpubench.make("rf")
    ours, reference = (np.mean(predictions(model, sample) == sample[3]) for model in models)
    assert ours > reference - 0.01


@pytest.mark.parametrize(
    ("model", "method"), [("svm", "decision_function"), ("rf", "predict_proba")]
)
def test_repeated_fits_give_the_same_bits(sample, model, method):
    """A race between threads or blocks would show here."""
    x, y, unseen, _ = sample
    first, *others = (getattr(make(model).fit(x, y), method)(unseen) for _ in range(4))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("model", ["svm", "rf"])
def test_cupy_arrays_give_the_same_model_as_host_arrays(sample, model):
    cupy = pytest.importorskip("cupy")
    on_card = predictions(make(model), [cupy.asarray(array) for array in sample])
    assert np.array_equal(on_card, predictions(make(model), sample))


@pytest.mark.parametrize(("model", "accuracy"), [("svm", 0.9745), ("rf", 0.966)])
def test_all_of_mnist_fits_in_half_of_an_8_gb_card(mnist, model, accuracy):
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    fitted = make(model).fit(mnist.x_train, mnist.y_train)
    assert fitted.score(mnist.x_test, mnist.y_test) >= accuracy
    assert torch.cuda.max_memory_allocated() - before < 4e9


def test_synchronize_waits_for_another_librarys_stream():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        matrix = cupy.eye(8192, dtype=cupy.float32)
        for _ in range(10):
            matrix = matrix @ matrix
        devices.synchronize("cuda")
        assert stream.done
