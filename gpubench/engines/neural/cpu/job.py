"""What a training kernel is told, besides the network, and what it answers."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import step
from gpubench.engines.machine import X86
from gpubench.engines.neural.settings import Training
from gpubench.protocol import Array, ImageShape

PLAIN_SGD, MOMENTUM, NESTEROV, ADAM = range(4)
DONE, PAUSED, STALLED = range(3)
"""Why a thread has left the kernel."""
SPINS = 10_000 if X86 else 500_000
"""How long it waits there: a fraction of a millisecond, with and without x86's slow pause."""
WORK_PER_CALL = 4 * 10**9
"""A kernel returns after about so many multiply-adds, which lets Ctrl-C through."""
ROWS_AHEAD = 16
"""Rows come in random order, so each is fetched from memory this long before it is read."""
COUNTER_STRIDE = 16
"""Keeps the threads' counters on different cache lines."""

_OPTIONS = np.dtype(
    [(name, np.int64) for name in ("batch_rows", "optimizer", "squared_error", "dropout_key")]
    + [(name, np.float64) for name in ("dropout", "alpha", "momentum", "beta_1", "beta_2")],
    align=True,
)


class TrainingJob(NamedTuple):
    """A run of consecutive steps."""

    order: Array
    labels: Array
    """Of the rows in `order`, and then a vector's worth of padding."""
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
    options: Array


class Batch(NamedTuple):
    """The `size` rows from `order[start]` on."""

    number: int
    start: int
    size: int


@step
def batch_of(job: TrainingJob, number: int) -> Batch:
    """Empty before the job's first batch and after its last."""
    rows = job.options[0].batch_rows
    size = min(rows, len(job.order) - number * rows) if 0 <= number < len(job.scalars) else 0
    return Batch(number, number * rows, size)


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
