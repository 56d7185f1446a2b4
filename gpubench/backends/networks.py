"""What the networks of the `torch`, `torch-compile` and `jax` back ends share."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from gpubench.backends.base import FitDetails
from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError
from gpubench.protocol import Array

PREDICT_ROWS = {"cpu": 256, "cuda": 4096, "mps": 4096}
"""On the CPU, a batch whose activations stay in cache is the fastest."""


def fit_details(network: Any) -> FitDetails:
    return FitDetails(network.n_iter_, network.history_, params=asdict(network.training))


def require_width(x: Array, n_features: int) -> None:
    if x.shape[1:] != (n_features,):
        raise InputError(f"Expected rows of {n_features} features, not {x.shape}.")


def count_moments(training: Training) -> int:
    """How many running averages the optimiser keeps for each parameter."""
    return 2 if training.solver == "adam" else int(training.momentum > 0)


def updated(
    training: Training,
    parameter: Any,
    gradient: Any,
    moments: Sequence[Any],
    batch_rows: int,
    scalars: Any,
    sqrt: Callable[[Any], Any],
) -> tuple[Any, list[Any]]:
    """A parameter and its moments after one step of SGD or Adam.

    This is plain arithmetic, which torch and JAX can both trace and fuse into one kernel.
    `scalars` is the step's row of `epochs.step_scalars`: the rate and Adam's epsilon.
    """
    if training.alpha and parameter.ndim > 1:  # As in scikit-learn, `alpha` spares the biases.
        gradient = gradient + training.alpha / batch_rows * parameter
    if training.solver == "adam":
        mean = training.beta_1 * moments[0] + (1 - training.beta_1) * gradient
        square = training.beta_2 * moments[1] + (1 - training.beta_2) * gradient * gradient
        return parameter - scalars[0] * mean / (sqrt(square) + scalars[1]), [mean, square]
    if not training.momentum:
        return parameter - scalars[0] * gradient, []
    velocity = training.momentum * moments[0] + gradient
    move = gradient + training.momentum * velocity if training.nesterovs_momentum else velocity
    return parameter - scalars[0] * move, [velocity]
