"""`torch-compile` and `jax` take eager torch's steps, and compile nothing after the warm-up."""

import gc
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gpubench
from gpubench.backends import registry
from gpubench.execute.bench import Bench
from gpubench.execute.staging import Arrays
from gpubench.plan import cases, spec
from gpubench.plan.jobs import Method
from gpubench.protocol import Observer, observing
from tests.toys import blobs

SMALL_CNN = {"conv_channels": (3,), "kernel_sizes": (2,), "hidden_layer_sizes": ()}
# With a small epsilon, Adam would turn the rounding of a gradient near zero into a whole step.
SETTINGS = {
    "nesterov": ("bp", {"momentum": 0.8, "activation": "tanh", "loss": "squared_error"}),
    "momentum": ("bp", {"momentum": 0.8, "nesterovs_momentum": False, "alpha": 0.5}),
    "adam": ("cnn", {"learning_rate": "one_cycle", "epsilon": 0.1, "alpha": 0.5}),
    "warps": ("cnn", {"pooling": "mean", "epsilon": 0.1, "shift": 1, "rotation": 20, "zoom": 0.1}),
}


def require(name):
    if reason := registry.get(name).unavailable("bp", "cpu"):
        pytest.skip(reason)


@pytest.fixture(params=["torch-compile", "jax"])
def backend(request):
    require(request.param)
    if request.param == "torch-compile":
        request.getfixturevalue("without_inductor")
    return request.param


def images(rows):
    """Colour images whose sides differ, and leave an odd edge for a pool to drop."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 9 * 12 * 2)).astype(np.float32), np.arange(rows) % 3


def fitted(backend, model, rows, seed=5, **params):
    if model == "cnn":
        layers = {"conv_channels": (4, 3), "kernel_sizes": (3, 2), "pool_sizes": (2, 1)}
        params = layers | {"hidden_layer_sizes": (), "dropout": 0.0} | params
    options = {"batch_size": 16, "max_iter": 2, "learning_rate_init": 0.05, **params}
    estimator = gpubench.make(
        model, backend, "cpu", image_shape=(9, 12, 2), threads=1, seed=seed, **options
    )
    return estimator.fit(*images(rows))


def assert_same_network(ours, eager):
    x, _ = images(300)  # A full batch of a prediction, and a short one.
    np.testing.assert_allclose(ours.predict_proba(x), eager.predict_proba(x), atol=2e-5)
    np.testing.assert_allclose(ours.history_["loss"], eager.history_["loss"], rtol=1e-4)
    assert ours.history_["accuracy"] == eager.history_["accuracy"]


@pytest.mark.parametrize(("model", "params"), SETTINGS.values(), ids=SETTINGS)
def test_it_takes_the_steps_of_eager_torch(backend, model, params):
    rows = 41 if model == "bp" and "alpha" in params else 48  # A short batch has its own penalty.
    assert_same_network(*(fitted(name, model, rows, **params) for name in (backend, "torch")))


def test_inductors_own_code_takes_the_steps_of_eager_torch():
    require("torch-compile")
    from torch._inductor import config

    # These spare the probes of the compiler and the precompiled headers, which take the longest.
    with config.patch({"cpp.vec_isa_ok": True, "cpp_cache_precompile_headers": False}):
        ours, eager = (fitted(name, "bp", 48) for name in ("torch-compile", "torch"))
    x, _ = images(48)
    np.testing.assert_allclose(ours.predict_proba(x), eager.predict_proba(x), atol=2e-5)


def test_dropout_follows_the_seed_changes_each_step_and_keeps_the_mean(backend):
    still = {"learning_rate_init": 1e-12, "shuffle": False, "max_iter": 40, **SMALL_CNN}
    first, again, eager = (
        fitted(name, "cnn", 48, pool_sizes=2, dropout=0.5, **still).history_["loss"]
        for name in (backend, backend, "torch")
    )
    assert first == again
    assert len(set(np.round(first, 4))) > 30
    assert np.mean(first) == pytest.approx(np.mean(eager), abs=4 * np.std(eager) / np.sqrt(20))


class Watcher(Observer):
    checkpoints_per_epoch = 2

    def __init__(self):
        self.seen = []

    def progress(self, done, total):
        self.seen.append((done, total))

    def checkpoint(self, epochs, predict):
        self.seen.append((epochs, predict(images(30)[0]).tolist()))


def test_an_observer_sees_what_it_does_in_eager_torch(backend):
    model, params = SETTINGS["momentum"]
    ours, eager = Watcher(), Watcher()
    for name, watcher in ((backend, ours), ("torch", eager)):
        with observing(watcher):
            fitted(name, model, 41, **params)
    assert len(ours.seen) == 6
    assert ours.seen == eager.seen


@pytest.mark.parametrize(
    ("model", "params", "target"),
    [("bp", {"hidden_layer_sizes": ()}, 1.0), ("cnn", SMALL_CNN, None)],
)
def test_a_trial_compiles_nothing_after_the_warm_up(backend, model, params, target):
    """The trial has more rows, test rows and epochs than a rehearsal, and another seed."""
    data = blobs(1530)
    data = replace(data, x_test=data.x_train[:700], y_test=data.y_train[:700])
    changes = params | {"max_iter": 3, "learning_rate": "one_cycle", "batch_size": 100}
    options = {"models": model, "backends": backend, "device": "cpu", "threads": 1}
    run = spec.read(options | {"params": {f"{model}.{k}": v for k, v in changes.items()}})
    (job,) = cases.jobs(cases.for_data(run.variants, data), 1, data)
    y = np.arange(1530) % 3
    bench = Bench(
        job, [Arrays(data.x_train, y, data.x_test, y[:700])], Method(target_accuracy=target)
    )
    bench.start()
    with job.backend.watching_compilers() as first_use:
        bench.warm_up()
    gc.unfreeze()
    assert first_use.seconds > 0
    assert bench.trial(1).compile_seconds == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
def test_jax_starts_as_many_threads_as_asked_and_reserves_no_gpu_memory(monkeypatch):
    require("jax")

    def pool_threads():
        return sum(
            "XLAEigen" in name.read_text() for name in Path("/proc/self/task").glob("*/comm")
        )

    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    for threads in (5, 7):
        before = pool_threads()
        gpubench.make("bp", "jax", "cpu", threads=threads)
        assert pool_threads() - before == threads
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


@pytest.mark.parametrize(
    ("name", "variable", "value", "advice"),
    [
        ("torch-compile", "CXX", "no-such-compiler", "apt install g++"),
        ("torch-compile", "TORCHDYNAMO_DISABLE", "1", "unset it"),
        ("jax", None, None, "`jax` extra"),
    ],
)
def test_what_is_missing_is_a_skipped_row_that_names_the_fix(
    monkeypatch, name, variable, value, advice
):
    if variable:
        monkeypatch.setenv(variable, value)
    else:
        monkeypatch.setattr("gpubench.backends.jax.find_spec", lambda name: None)
    data, run = blobs(), spec.read({"models": "bp", "backends": "all", "device": "cpu"})
    jobs = cases.jobs(cases.for_data(run.variants, data), 1, data)
    skips = {job.case.backend: job.skip for job in jobs}
    assert advice in skips[name]
    assert skips["torch"] is None


def test_jax_without_its_cuda_plug_in_says_what_to_install(monkeypatch):
    require("jax")
    monkeypatch.setattr("gpubench.backends.jax._CUDA_PLUGINS", ("no-such-plugin",))
    assert "jax[cuda13]" in registry.get("jax").unavailable("bp", "cuda")
