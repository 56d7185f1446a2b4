"""What the training kernel is told, besides the network."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.neural.model import ImageShape
from gpubench.engines.neural.settings import Training
from gpubench.protocol import Array

PLAIN_SGD, MOMENTUM, NESTEROV, ADAM = range(4)

_OPTIONS = np.dtype(
    [(name, np.int64) for name in ("batch_rows", "optimizer", "squared_error", "dropout_key")]
    + [(name, np.float64) for name in ("dropout", "alpha", "momentum", "beta_1", "beta_2")],
    align=True,
)


class Job(NamedTuple):
    """A run of consecutive steps."""

    order: Array
    labels: Array
    """Of the rows in `order`."""
    warps: Array
    """Of those rows too, or empty."""
    image_shape: ImageShape
    scalars: Array
    """From `epochs.step_scalars`."""
    rows_seen: int
    """How many rows were trained on before these."""
    losses: Array
    """Filled in for each entry of `order`, as is `right`."""
    right: Array
    blocks: Array
    options: Array


def encode_options(training: Training, batch_rows: int, dropout: float, seed: int) -> Array:
    if training.solver == "adam":
        optimizer = ADAM
    elif training.momentum:
        optimizer = NESTEROV if training.nesterovs_momentum else MOMENTUM
    else:
        optimizer = PLAIN_SGD
    key = np.random.default_rng([seed, 2]).integers(2**62)
    choices = (batch_rows, optimizer, training.loss == "squared_error", key)
    numbers = (dropout, training.alpha, training.momentum, training.beta_1, training.beta_2)
    return np.array([(*choices, *numbers)], _OPTIONS)
