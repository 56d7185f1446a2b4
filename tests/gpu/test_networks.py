import pickle

import numpy as np
import pytest
import torch

import gpubench
from gpubench.backends import registry
from gpubench.engines.neural.gpu import engine
from gpubench.protocol import Observer
from tests.engines.neural.oracle import assert_same_fit, eager, random_problem

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def mnist():
    return gpubench.load("mnist")


@pytest.mark.parametrize("seed", range(0, 24, 2))
def test_dense_networks_take_the_steps_of_eager_torch_on_the_cpu(seed):
    start, x, labels, training = random_problem(seed)
    network, history = engine.fit(start, x, labels, training, 0, "cuda", Observer())
    assert_same_fit(network, history, eager(start, x, labels, training), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "params", "tolerance"),
    [("bp", {}, 1e-3), ("cnn", {"dropout": 0.0}, 0.1), ("cnn", {"pooling": "mean"}, 0.15)],
)
@pytest.mark.parametrize("backend", ["native", "torch", "torch-compile", "jax"])
def test_a_fit_follows_the_cpu_engine(mnist, backend, model, params, tolerance, monkeypatch):
    if reason := registry.get(backend).unavailable(model, "cuda"):
        pytest.skip(reason)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    x, y = mnist.x_train[:10_007], mnist.y_train[:10_007]
    on_gpu = gpubench.make(model, backend, "cuda", max_iter=3, **params).fit(x, y)
    on_cpu = gpubench.make(model, "native", "cpu", max_iter=3, **params).fit(x, y)
    assert bool(replays) == (backend in ("native", "torch-compile"))
    if backend in ("torch-compile", "jax"):
        tolerance = max(tolerance, 0.01)  # Their products are TF32, with 10 bits of mantissa.
    assert on_gpu.history_["loss"] == pytest.approx(on_cpu.history_["loss"], rel=tolerance)
    accuracy = np.mean(on_gpu.predict(mnist.x_test) == mnist.y_test)
    assert accuracy == pytest.approx(on_cpu.score(mnist.x_test, mnist.y_test), abs=0.01)


@pytest.mark.parametrize(
    ("model", "least"), [("cnn", 0.9886), ("cnn-fast", 0.99), ("cnn-light", 0.993), ("bp", 0.972)]
)
def test_full_mnist_reaches_its_accuracy_and_moves_to_the_cpu(mnist, model, least):
    fitted = gpubench.make(model, "native", "cuda").fit(mnist.x_train, mnist.y_train)
    assert fitted.score(mnist.x_test, mnist.y_test) >= least
    moved = pickle.loads(pickle.dumps(fitted)).set_params(device="cpu")
    assert np.mean(moved.predict(mnist.x_test) == fitted.predict(mnist.x_test)) >= 0.999


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("model", ["bp", "cnn"])
def test_device_arrays_stay_on_the_device(mnist, model, library, monkeypatch):
    x, y = mnist.x_train[:2000], mnist.y_train[:2000]
    expected = gpubench.make(model, "native", "cuda", max_iter=2).fit(x, y).predict(x)
    rows = pytest.importorskip("cupy").asarray(x) if library == "cupy" else torch.tensor(x).cuda()
    downloads, download = [], torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda t: downloads.append(t.numel()) or download(t))
    labels = gpubench.make(model, "native", "cuda", max_iter=2).fit(rows, y).predict(rows)
    assert max(downloads) < x.size
    assert np.mean(labels == expected) > 0.98


def test_repeated_fits_do_not_pile_up_device_memory(mnist):
    def allocated_after_a_fit():
        gpubench.make("cnn", "native", "cuda", max_iter=2).fit(mnist.x_test, mnist.y_test)
        return torch.cuda.memory_allocated()

    first = allocated_after_a_fit()
    assert max(allocated_after_a_fit() for _ in range(3)) <= first + 2**20
