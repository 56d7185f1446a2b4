"""The loop over epochs: batch order, learning rates, history and the stopping rule."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError
from gpubench.protocol import Array, Observer

History = dict[str, list[float]]

_RISING_SHARE = 0.25
"""The part of a one-cycle schedule in which the rate climbs."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Consecutive optimiser steps. All batches are full but perhaps the last."""

    rows: Array
    rates: Array
    """The learning rate of each step."""
    first: int
    """How many steps came before these."""


class Trainer(Protocol):
    """A network in training, with its data, on some device."""

    def run(self, steps: Steps) -> None: ...

    def take_totals(self) -> tuple[float, float]:
        """The summed loss and the number of right answers since the last call."""

    def predict(self, x: Array) -> Array:
        """Class indices under the current weights."""


def train(
    trainer: Trainer, n_rows: int, training: Training, seed: int, observer: Observer
) -> History:
    """Run epochs until the rule stops them. Each row is scored as its batch is trained on."""
    batch = training.batch_rows(n_rows)
    per_epoch = math.ceil(n_rows / batch)
    parts = min(max(observer.checkpoints_per_epoch, 1), per_epoch)
    cuts = [per_epoch * part // parts for part in range(parts + 1)]
    rng = np.random.default_rng([seed, 1])
    draw_order = rng.permutation if training.shuffle else np.arange
    rule = _StoppingRule(training)
    history: History = {"loss": [], "accuracy": []}

    order = draw_order(n_rows)
    for epoch in range(training.max_iter):
        for start, stop in pairwise(cuts):
            first = epoch * per_epoch + start
            rates = _rates(training, first, stop - start, per_epoch * training.max_iter)
            trainer.run(Steps(order[start * batch : stop * batch], rates, first))
            if observer.checkpoints_per_epoch:
                observer.checkpoint(epoch + stop / per_epoch, trainer.predict)
        order = draw_order(n_rows)  # Before the totals, so that a GPU works meanwhile.
        loss, right = trainer.take_totals()
        if not math.isfinite(loss):
            raise diverged(epoch + 1, training)
        history["loss"].append(loss / n_rows)
        history["accuracy"].append(right / n_rows)
        observer.progress(epoch + 1, training.max_iter)
        if rule.stops_at(loss / n_rows):
            break
    return history


def diverged(epoch: int, training: Training) -> InputError:
    return InputError(
        f"Training diverged in epoch {epoch}: the network's values are no longer finite. "
        f"Lower learning_rate_init (now {training.learning_rate_init:g}) or scale the features."
    )


def step_scalars(steps: Steps, training: Training) -> Array:
    """(steps, 2) float32: the step size and the epsilon, with Adam's bias corrections folded in."""
    scalars = np.zeros((len(steps.rates), 2), np.float32)
    scalars[:, 0] = steps.rates
    if training.solver == "adam":
        taken = np.arange(steps.first + 1, steps.first + 1 + len(steps.rates))
        spread = np.sqrt(1 - training.beta_2**taken)
        scalars[:, 0] *= spread / (1 - training.beta_1**taken)
        scalars[:, 1] = training.epsilon * spread
    return scalars


def _rates(training: Training, first: int, count: int, total: int) -> Array:
    if training.learning_rate == "constant":
        return np.full(count, float(training.learning_rate_init))
    progress = (np.arange(first, first + count) + 0.5) / total
    rates: Array = np.interp(progress, [0, _RISING_SHARE, 1], [0, training.learning_rate_init, 0])
    return rates


class _StoppingRule:
    """scikit-learn's test for a stalled loss, and a threshold on the loss itself."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._best = math.inf
        self._stalled = 0

    def stops_at(self, loss: float) -> bool:
        threshold, patience = self._training.loss_threshold, self._training.n_iter_no_change
        self._stalled = self._stalled + 1 if loss > self._best - self._training.tol else 0
        self._best = min(self._best, loss)
        if threshold is not None and loss <= threshold:
            return True
        return patience is not None and self._stalled > patience
