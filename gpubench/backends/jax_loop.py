"""Fitting and predicting with JAX, on the batches and from the weights of our engines.

All work on a device goes through the compiled functions of `jax_step`. The rest is NumPy, since
JAX would compile each other operation for each new shape.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np
from scipy.special import softmax

from gpubench.backends import jax_step
from gpubench.backends.jax_devices import find_device
from gpubench.backends.networks import PREDICT_ROWS, count_moments, require_width
from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.epochs import Steps, step_scalars, train
from gpubench.engines.neural.model import Architecture, initial_network, resolve_image_shape
from gpubench.engines.neural.settings import Layers, Training
from gpubench.protocol import Array, current_observer

_SCANNED_PREDICT_ROWS = 4096


def scans(layers: Layers, device: str) -> bool:
    """Whether an epoch is one compiled loop. On the CPU, XLA's convolutions crawl inside one."""
    return device != "cpu" or not layers.conv_channels


class JaxClassifier:
    def __init__(
        self,
        layers: Layers,
        image_shape: object,
        training: Training,
        *,
        device: str,
        seed: int,
        threads: int,
    ) -> None:
        self.layers = layers
        self.image_shape = image_shape
        self.training = training
        self.device = device
        self.seed = seed
        self.threads = threads
        find_device(device, threads)  # Starting a device is no part of a fit.

    def fit(self, x: Array, y: Array) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.n_features_in_ = x.shape[1]
        shape = resolve_image_shape(self.image_shape, x.shape[1])
        self.architecture_ = Architecture(self.layers, shape, len(self.classes_))
        device = find_device(self.device, self.threads)
        trainer = _JaxTrainer(self.architecture_, self.training, self.seed, device, x, labels)
        self.history_ = train(trainer, len(x), self.training, self.seed, current_observer())
        self.parameters_ = trainer.state.parameters
        self.n_iter_ = len(self.history_["loss"])
        return self

    def predict(self, x: Array) -> Array:
        labels: Array = self.classes_[self._logits(x).argmax(1)]
        return labels

    def predict_proba(self, x: Array) -> Array:
        chances: Array = softmax(self._logits(x).astype(np.float64), axis=1)
        return chances

    def _logits(self, x: Array) -> Array:
        require_width(x, self.n_features_in_)
        if isinstance(self.parameters_[0], np.ndarray):  # As they are after unpickling.
            device = find_device(self.device, self.threads)
            self.parameters_ = jax.device_put(self.parameters_, device)
        return _logits(self.architecture_, self.parameters_, x)

    def __getstate__(self) -> dict[str, Any]:
        """With host arrays, since JAX would unpickle its own onto its default device."""
        state = dict(vars(self))
        if "parameters_" in state:
            state["parameters_"] = jax.device_get(self.parameters_)
        return state


class _JaxTrainer:
    def __init__(
        self,
        architecture: Architecture,
        training: Training,
        seed: int,
        device: Any,
        x: Array,
        labels: Array,
    ) -> None:
        # A step does not depend on the number of epochs, of which a warm-up has fewer.
        stepping = replace(training, max_iter=1)
        self._settings = jax_step.StepSettings(architecture, stepping, _dtype(architecture, device))
        self._batch = training.batch_rows(len(x))
        self._scans = scans(architecture.layers, device.platform)
        self._warps = Warps(architecture, seed) if architecture.layers.warped else None
        self._totals: list[jax.Array] = []
        start = initial_network(architecture, seed)
        parameters = [*start.weights, *start.biases]
        moments = [[np.zeros_like(p) for _ in range(count_moments(training))] for p in parameters]
        state: Any = (parameters, moments, np.uint32(seed), np.uint32(0))
        self._data = (np.ascontiguousarray(x, np.float32), labels.astype(np.int32))
        self.state = jax.device_put(jax_step.TrainingState(*state), device)
        if self._scans:
            self._data = _upload(self._data, device)

    def run(self, steps: Steps) -> None:
        order, scalars = steps.rows.astype(np.int32), step_scalars(steps, self._settings.training)
        full = len(order) // self._batch
        if full:
            self._train(order[: full * self._batch].reshape(full, -1), scalars[:full])
        if full < len(scalars):
            self._train(order[None, full * self._batch :], scalars[full:])
        if current_observer().checkpoints_per_epoch:
            # JAX returns before the work is done, and a checkpoint is about to pause the clock.
            jax.block_until_ready(self.state)

    def _train(self, batches: Array, scalars: Array) -> None:
        """`batches` is (steps, batch) indices of rows."""
        (x, y), settings = self._data, self._settings
        if self._scans:
            self.state, totals = jax_step.train_batches(
                settings, self.state, x, y, batches, self._draw_warps(batches), scalars
            )
            self._totals.append(totals)
            return
        for batch, scalar in zip(batches, scalars, strict=True):
            self.state, totals = jax_step.train_batch(
                settings, self.state, x[batch], y[batch], self._draw_warps(batch), scalar
            )
            self._totals.append(totals)

    def _draw_warps(self, rows: Array) -> Array | None:
        return self._warps.draw(rows.size).reshape(*rows.shape, 2, 3) if self._warps else None

    def take_totals(self) -> tuple[float, float]:
        loss, right = np.vstack(jax.device_get(self._totals)).sum(0, dtype=np.float64)
        self._totals = []
        return float(loss), float(right)

    def predict(self, x: Array) -> Array:
        best: Array = _logits(self._settings.architecture, self.state.parameters, x).argmax(1)
        return best


def _dtype(architecture: Architecture, device: Any) -> str:
    """As in our GPU engine: convolutional networks use bfloat16 where tensor cores do."""
    mixed = architecture.convolutions and device.platform != "cpu"
    return "bfloat16" if mixed and float(device.compute_capability) >= 8 else "float32"


def _upload(arrays: Any, device: Any) -> Any:
    with current_observer().transfer():
        return jax.block_until_ready(jax.device_put(arrays, device))


def _logits(architecture: Architecture, parameters: list[Any], x: Array) -> Array:
    device, rows = parameters[0].device, np.ascontiguousarray(x, np.float32)
    scanned = scans(architecture.layers, device.platform)
    size = _SCANNED_PREDICT_ROWS if scanned else PREDICT_ROWS["cpu"]
    chunks = np.split(rows, range(size, len(rows), size))
    if len(chunks) > 1 and not scanned:
        # The warm-up saw only some of the rows, and so another size of the last chunk.
        chunks[-1] = np.pad(chunks[-1], [(0, size - len(chunks[-1])), (0, 0)])
    if device.platform != "cpu":
        chunks = _upload(chunks, device)
    logits = [jax_step.logits_of(architecture, parameters, chunk) for chunk in chunks]
    return np.concatenate(logits)[: len(rows)]
