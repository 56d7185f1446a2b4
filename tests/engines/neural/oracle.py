"""Random networks and data, and what eager torch with autograd makes of them."""

import numpy as np

from gpubench.backends.torch_loop import TorchClassifier
from gpubench.backends.torch_modules import as_module
from gpubench.engines.neural.model import Architecture, initial_network
from gpubench.engines.neural.settings import Layers, Training


def random_problem(seed):
    """Odd sizes of everything. A quarter each of dense and sparse tables and images."""
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    hidden = tuple(rng.choice([3, 16, 37, 150], rng.integers(3)))
    if seed % 2:
        depth = pick(1, 2, 2, 3)
        channels, kernels = rng.choice([2, 8, 17, 33], depth), rng.integers(1, 6, depth)
        layers = Layers(hidden, "relu", tuple(channels), tuple(kernels), pick("max", "mean"))
        shape = (pick(1, 6, 17, 22), pick(2, 13, 20), pick(1, 3, 4))
    else:
        layers = Layers(hidden, pick("identity", "relu", "logistic", "tanh"))
        shape = (1, 1, pick(1, 64, 131, 500))
    classes, rows = pick(2, 10, 17, 40), pick(41, 64, 75)
    x = rng.normal(size=(rows, *shape)).astype(np.float32)
    if seed % 4 == 2:
        x *= rng.random(x.shape) < 0.15
    if seed % 4 == 3:
        x[::2, : shape[0] // 2] = x[::3, :, shape[1] // 3 :] = x[5] = 0
    network = initial_network(Architecture(layers, shape, classes), seed)
    for bias in network.biases:
        bias += rng.normal(0, 0.1, len(bias)).astype(np.float32)
    training = Training(
        loss=pick("log_loss", "squared_error"),
        solver=pick("sgd", "sgd", "adam"),
        alpha=pick(0.0, 0.5),
        batch_size=pick(7, 24, 40),
        learning_rate=pick("constant", "one_cycle"),
        learning_rate_init=0.02,
        max_iter=2,
        momentum=pick(0.0, 0.8),
        nesterovs_momentum=pick(True, False),
        # Adam would otherwise turn the rounding of a gradient near zero into a whole step.
        epsilon=0.1,
    )
    labels = rng.permutation(np.arange(rows) % classes).astype(np.int32)
    return network, x.reshape(rows, -1), labels, training


def eager(network, x, labels, training, seed=0):
    def build(*_):
        return as_module(network, seed)

    return TorchClassifier(build, training, device="cpu", seed=seed, threads=1).fit(x, labels)


def assert_same_fit(network, history, reference, atol=2e-5):
    pairs = zip(as_module(network).parameters(), reference.module_.parameters(), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours.detach(), theirs.detach(), atol=atol)
    np.testing.assert_allclose(history["loss"], reference.history_["loss"], rtol=5 * atol)
    np.testing.assert_allclose(history["accuracy"], reference.history_["accuracy"])
