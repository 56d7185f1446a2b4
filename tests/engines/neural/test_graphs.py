"""The CUDA-graph path without a GPU, on a stand-in that has a graph's rules.

It records tensor operations with their arguments frozen, has no effect while it records, refuses
whatever would wait for the device, and replays on the same tensors.
"""

import gc
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gpubench.engines.neural.epochs import Steps, train
from gpubench.engines.neural.gpu import engine, graphs
from gpubench.engines.neural.model import Architecture, initial_network
from gpubench.engines.neural.settings import Layers, Training
from gpubench.protocol import Observer

WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Recording(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        assert not WAITING & set(op.tags), f"{op} waits for the device"
        assert torch.Tag.nondeterministic_seeded not in op.tags, f"{op} needs a generator"
        assert op is not torch.ops.aten.lift_fresh.default, "a copy from the host"
        assert not gc.isenabled(), "a finaliser could free device memory"
        kwargs = kwargs or {}
        if op._schema.is_mutable:
            target = kwargs.get("out", args[0])
            self.overwritten.append((target, target.clone()))
        result = op(*args, **kwargs)
        if not op.is_view:
            self.calls.append((op, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        Recording.replays += 1
        for op, args, kwargs, result in self.calls:
            for old, new in zip(tree_leaves(result), tree_leaves(op(*args, **kwargs)), strict=True):
                if old is not None:
                    old.copy_(new)


@contextmanager
def capture(recording, stream, capture_error_mode):
    with recording:
        yield
    for target, before in reversed(recording.overwritten):
        target.copy_(before)


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    monkeypatch.setattr(graphs, "_side_stream", Mock())
    monkeypatch.setattr(Recording, "replays", 0)


def fit(layers, training, replayed=False):
    rng = np.random.default_rng(0)
    labels = torch.tensor(rng.integers(3, size=147))
    x = torch.tensor(rng.normal(size=(3, 100)), dtype=torch.float32)[labels]
    start = initial_network(Architecture(layers, (10, 10, 1), 3), 0)
    with graphs.Graphs(x.device) as replayer:
        trainer = engine._GpuTrainer(start, x, labels, training, 0, replayer if replayed else None)
        history = train(trainer, len(x), training, 0, Observer())
    return trainer.network(), history


CNN = Layers((9,), "relu", (4, 5), (3, 3), dropout=0.2)
ADAM = Training(batch_size=4, max_iter=3, learning_rate="one_cycle", learning_rate_init=0.01)


RECIPES = pytest.mark.parametrize(
    ("layers", "training"),
    [
        (CNN, ADAM),
        (replace(CNN, pool_sizes=(1, 2), shift=1, rotation=10), ADAM),
        (replace(CNN, pooling="mean"), replace(ADAM, solver="sgd", momentum=0)),
        (Layers((9,), "tanh"), replace(ADAM, solver="sgd", loss="squared_error")),
    ],
)


@RECIPES
def test_replayed_graphs_train_exactly_as_eager_steps_do(stand_in, layers, training):
    network, history = fit(layers, training, replayed=True)
    # An epoch is two full chunks and a ragged one. The first of each size is the warm-up.
    assert Recording.replays == 3 * 3 - 2
    assert gc.isenabled()
    expected, expected_history = fit(layers, training)
    assert history == expected_history
    for ours, eager in zip(network.weights, expected.weights, strict=True):
        np.testing.assert_array_equal(ours, eager)


class OnOneDevice(TorchDispatchMode):
    """The "meta" device stands for a GPU that, like Apple's, has no float64."""

    operations = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor)]
        if on_gpu := [tensor for tensor in tensors if tensor.is_meta]:
            self.operations += 1
            assert len(on_gpu) == len(tensors) or op is torch.ops.aten._to_copy.default, op
            assert all(tensor.dtype != torch.float64 for tensor in on_gpu), op
        return result


@RECIPES
def test_steps_and_predictions_keep_to_one_device_and_out_of_float64(monkeypatch, layers, training):
    monkeypatch.setattr(torch, "Generator", lambda device: Mock(manual_seed=lambda seed: None))
    x, labels = torch.empty(7, 100, device="meta"), torch.empty(7, dtype=int, device="meta")
    start = initial_network(Architecture(layers, (10, 10, 1), 3), 0)
    with OnOneDevice() as watch:
        trainer = engine._GpuTrainer(start, x, labels, training, 0, None)
        trainer.run(Steps(np.arange(4), np.ones(1), 0))
        engine._logits(trainer._layout, trainer._flat, x)
    assert watch.operations


def test_mixed_precision_keeps_float32_weights_and_follows_the_float32_fit(monkeypatch):
    _, expected = fit(CNN, replace(ADAM, batch_size=32))
    monkeypatch.setattr(engine, "compute_dtype", lambda *_: torch.bfloat16)
    network, history = fit(CNN, replace(ADAM, batch_size=32))
    assert network.weights[0].dtype == np.float32
    assert history["loss"] != expected["loss"]
    assert history["loss"] == pytest.approx(expected["loss"], abs=0.02)
