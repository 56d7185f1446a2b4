"""Both engines against eager torch. The GPU engine runs on CPU tensors here."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gpubench.backends.torch_modules import as_module
from gpubench.engines.neural.cpu import engine as cpu
from gpubench.engines.neural.cpu import inference, rounds, tasks
from gpubench.engines.neural.cpu.source import smallest_source
from gpubench.engines.neural.gpu import engine as gpu
from gpubench.engines.neural.model import Architecture, initial_network
from gpubench.engines.neural.settings import Layers, Training
from gpubench.engines.threads import Team
from gpubench.protocol import Observer
from tests.engines.neural.oracle import assert_same_fit, eager, random_problem

ENGINES = pytest.mark.parametrize(
    ("engine", "where"), [(cpu, 2), (gpu, "cpu")], ids=["kernels", "tensors"]
)


def logits_of(engine, network, x):
    return (
        inference.logits(network, x, 2)
        if engine is cpu
        else gpu.logits(network, x, "cpu", Observer())
    )


@ENGINES
@pytest.mark.parametrize("seed", range(48))
def test_training_takes_the_steps_of_eager_torch(engine, where, seed):
    start, x, labels, training = random_problem(seed)
    network, history = engine.fit(start, x, labels, training, 0, where, Observer())
    reference = eager(start, x, labels, training)
    assert_same_fit(network, history, reference)
    expected = reference.module_(torch.tensor(x)).detach()
    np.testing.assert_allclose(logits_of(engine, network, x), expected, atol=2e-4)


@ENGINES
@pytest.mark.parametrize("seed", range(201, 233, 2))
@pytest.mark.parametrize(
    "warps", [{}, {"shift": 2.5, "rotation": 40, "zoom": 0.3}], ids=["still", "warped"]
)
def test_unpooled_layers_and_warps_take_the_steps_of_eager_torch(engine, where, seed, warps):
    drawn, x, labels, training = random_problem(seed)
    layers = drawn.architecture.layers
    pools = np.random.default_rng(seed).permutation([1, 1, 2])[: len(layers.conv_channels)]
    layers = replace(layers, pool_sizes=tuple(pools), **warps)
    start = initial_network(replace(drawn.architecture, layers=layers), seed)
    start.biases[:] = drawn.biases
    network, history = engine.fit(start, x, labels, training, seed, where, Observer())
    reference = eager(start, x, labels, training, seed)
    assert_same_fit(network, history, reference)
    expected = reference.module_.eval()(torch.tensor(x)).detach()
    np.testing.assert_allclose(logits_of(engine, network, x), expected, atol=2e-4)


@pytest.mark.parametrize("hidden", [(), (70,), (600,), (20, 20)])
@pytest.mark.parametrize("features", [64, 208, 417, 1030])
@pytest.mark.parametrize("kind", ["floats", "codes", "signed codes", "sparse", "very sparse"])
def test_each_way_to_read_the_rows_takes_the_steps_of_eager_torch(hidden, features, kind):
    rng = np.random.default_rng(features)
    x, levels = rng.normal(size=(150, features)), rng.integers(256, size=(150, features))
    x = {
        "floats": x,
        "codes": levels / 255,
        "signed codes": levels / 128 - 1,
        "sparse": x * (levels < 50),
        "very sparse": x * (levels < 5),
    }[kind].astype(np.float32)
    labels = (np.arange(150) % 11).astype(np.int32)
    start = initial_network(Architecture(Layers(hidden, "logistic"), (1, 1, features), 11), 0)
    training = Training(solver="sgd", alpha=0.3, batch_size=67, learning_rate_init=0.02, max_iter=2)
    network, history = cpu.fit(start, x, labels, training, 0, 3, Observer())
    reference = eager(start, x, labels, training)
    assert_same_fit(network, history, reference)
    for rows in (1, 3, 150):
        expected = reference.module_(torch.tensor(x[:rows])).detach()
        np.testing.assert_allclose(inference.logits(network, x[:rows], 3), expected, atol=2e-4)


def test_rows_are_read_from_codes_only_where_those_give_the_same_numbers():
    levels = np.random.default_rng(0).integers(256, size=(20, 64))
    with Team(1) as team:
        assert smallest_source(np.float32(levels / 255), team).codes.tolist() == levels.tolist()
        # The level that stands for 0 would come back as a rounding error instead.
        assert not len(smallest_source(np.float32((levels - 77) / 255), team).codes)


@pytest.mark.parametrize("layers", [Layers((150,)), Layers((150, 40))], ids=["shallow", "deep"])
def test_one_thread_does_the_work_of_those_that_never_come(monkeypatch, layers):
    rng = np.random.default_rng(0)
    x, labels = rng.random((400, 100), np.float32), rng.integers(2, size=400, dtype=np.int32)
    arguments = initial_network(Architecture(layers, (1, 1, 100), 2), 0), x, labels
    expected, _ = cpu.fit(*arguments, Training(max_iter=2), 0, 1, Observer())
    work, came = cpu._CpuTrainer._work, set()

    def only_the_first(trainer, job, counters, thread):
        came.add(thread)
        if thread == 0:
            work(trainer, job, counters, thread)

    monkeypatch.setattr(cpu._CpuTrainer, "_work", only_the_first)
    network, _ = cpu.fit(*arguments, Training(max_iter=2), 0, 4, Observer())
    assert came == {0, 1, 2, 3}
    np.testing.assert_array_equal(network.weights[0], expected.weights[0])


def test_the_best_class_is_the_first_of_the_highest():
    logits = np.random.default_rng(0).integers(4, size=(301, 7)).astype(np.float32)
    np.testing.assert_array_equal(inference.best_classes(logits), logits.argmax(1))


@pytest.mark.parametrize("seed", range(100, 116))
def test_hand_written_gradients_match_autograd(seed):
    start, x, labels, _ = random_problem(seed)
    one_step = Training(
        solver="sgd", alpha=0, batch_size=len(x), learning_rate_init=1, momentum=0, max_iter=1
    )
    moved, _ = cpu.fit(start, x, labels, one_step, 0, 1, Observer())
    module = as_module(start).double()
    logits = module(torch.tensor(x).double())
    torch.nn.functional.cross_entropy(logits, torch.tensor(labels).long()).backward()
    for before, after in zip(module.parameters(), as_module(moved).parameters(), strict=True):
        np.testing.assert_allclose((before - after).detach(), before.grad, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize(
    ("layers", "density"),
    [
        (Layers((150, 40)), 1.0),
        (Layers((60, 40)), 0.1),
        (Layers((150,)), 1.0),
        (Layers((150,)), 0.1),
        (Layers(()), 1.0),
        (Layers(()), 0.03),
        (Layers((20,), "relu", (12, 20), (5, 3), dropout=0.3), 1.0),
        (Layers((), "relu", (12, 20), (5, 3), pool_sizes=(2, 1), shift=2), 1.0),
    ],
    ids=[
        "deep",
        "deep-sparse",
        "shallow",
        "shallow-sparse",
        "linear",
        "linear-sparse",
        "convolutional",
        "warped",
    ],
)
def test_the_network_is_the_same_on_any_number_of_threads(layers, density):
    rng = np.random.default_rng(0)
    x = (rng.random((700, 900)) * (rng.random((700, 900)) < density)).astype(np.float32)
    labels = rng.integers(5, size=700).astype(np.int32)
    start = initial_network(Architecture(layers, (30, 30, 1), 5), 0)
    fits = [cpu.fit(start, x, labels, Training(max_iter=3), 0, n, Observer()) for n in (1, 2, 7)]
    for network, history in fits[1:]:
        assert history == fits[0][1]
        for ours, single in zip(network.weights, fits[0][0].weights, strict=True):
            np.testing.assert_array_equal(ours, single)


@ENGINES
def test_dropout_zeroes_its_share_anew_each_step_and_scales_the_rest(engine, where):
    """From zero weights, one step leaves each pooled value's mask in the dense layer."""
    layers = Layers((), "relu", (20,), (1,), dropout=0.25)
    start = initial_network(Architecture(layers, (20, 20, 1), 2), 0)
    start.weights[0][:], start.weights[1][:] = 1, 0
    training = Training(solver="sgd", alpha=0, batch_size=1, momentum=0, max_iter=1)

    def summed_masks(steps, seed):
        x, labels = np.ones((steps, 400), np.float32), np.zeros(steps, np.int32)
        tiny_steps = replace(training, learning_rate_init=1e-9)
        network, _ = engine.fit(start, x, labels, tiny_steps, seed, where, Observer())
        return network.weights[1][:, 0] / 1e-9 / 0.5 * 0.75

    mask = summed_masks(1, seed=0)
    np.testing.assert_allclose(mask, mask.round(), atol=1e-4)
    assert set(mask.round()) == {0, 1}
    assert mask.mean() == pytest.approx(0.75, abs=0.04)
    assert np.mean(mask.round() == summed_masks(1, seed=1).round()) == pytest.approx(
        0.625, abs=0.04
    )
    many = summed_masks(40, seed=0)
    assert (many.mean(), many.var()) == pytest.approx((30, 40 * 0.75 * 0.25), rel=0.15)


@ENGINES
def test_dropped_values_pass_no_gradient_down_and_kept_ones_a_scaled_one(engine, where):
    """With one pooled value a channel, the chain rule ties the two layers' steps together."""
    layers = Layers((), "relu", (24,), (1,), dropout=0.5)
    start = initial_network(Architecture(layers, (1, 1, 1), 2), 0)
    start.weights[0][:] = 1
    training = Training(solver="sgd", alpha=0, learning_rate_init=1, momentum=0, max_iter=1)
    x, labels = np.ones((1, 1), np.float32), np.zeros(1, np.int32)
    network, _ = engine.fit(start, x, labels, training, 0, where, Observer())
    expected = ((network.weights[1] - start.weights[1]) * start.weights[1]).sum(1)
    assert 0 < np.count_nonzero(expected) < 24
    np.testing.assert_allclose(network.biases[0], expected, atol=1e-6)


class Recorder(Observer):
    checkpoints_per_epoch = 3

    def __init__(self, x):
        self.x, self.checkpoints, self.done = x, {}, []

    def progress(self, done, total):
        self.done.append((done, total))

    def checkpoint(self, epochs, predict):
        self.checkpoints[epochs] = predict(self.x)


@ENGINES
def test_checkpoints_see_the_current_network_and_change_nothing(engine, where):
    start, x, labels, _ = random_problem(1)
    training = Training(batch_size=-(-len(x) // 6), max_iter=2)
    recorder = Recorder(x)
    watched, history = engine.fit(start, x, labels, training, 0, where, recorder)
    alone, expected = engine.fit(start, x, labels, training, 0, where, Observer())
    np.testing.assert_array_equal(watched.weights[0], alone.weights[0])
    assert history["loss"] == pytest.approx(expected["loss"])
    assert recorder.done == [(1, 2), (2, 2)]
    assert list(recorder.checkpoints) == pytest.approx(np.arange(1, 7) / 3)
    np.testing.assert_array_equal(recorder.checkpoints[2], logits_of(engine, alone, x).argmax(1))


@ENGINES
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 24])
def test_a_bad_value_shows_in_the_logits_even_where_no_layer_reads_it(engine, where, value, column):
    network = initial_network(Architecture(Layers((), "relu", (2,), (1,)), (5, 5, 1), 2), 0)
    x = np.ones((20, 25), np.float32)
    x[13, column] = value
    assert not np.isfinite(logits_of(engine, network, x)[13]).any()


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, 60, 69])
def test_a_bad_value_shows_in_a_linear_network_whose_weights_are_zero(value, column):
    network = initial_network(Architecture(Layers(()), (1, 1, 70), 2), 0)
    network.weights[0][:] = 0
    x = np.ones((21, 70), np.float32)
    x[20, column] = value
    finite = np.isfinite(inference.logits(network, x, 1))
    assert finite[:20].all()
    assert not finite[20].any()


def test_a_fit_leaves_denormals_switched_on():
    cpu.fit(*random_problem(0), 0, 1, Observer())
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.parametrize(("kernels", "hidden"), [(rounds, (100,)), (tasks, (100, 10))])
def test_an_interrupt_stops_the_other_threads_within_the_epoch(monkeypatch, kernels, hidden):
    work = kernels.work

    def interrupted(*arguments):
        *data, counters, thread, _ = arguments
        if thread == 0:
            raise KeyboardInterrupt
        # This thread has no budget, so it would spin for ever if nothing told it to stop.
        return work(*data, counters, thread, int(counters[0] > 0))

    monkeypatch.setattr(kernels, "work", interrupted)
    start = initial_network(Architecture(Layers(hidden), (1, 1, 100), 2), 0)
    x, labels = np.ones((400, 100), np.float32), np.zeros(400, np.int32)
    with pytest.raises(KeyboardInterrupt):
        cpu.fit(start, x, labels, Training(), 0, 2, Observer())
