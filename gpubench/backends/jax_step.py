"""A network's forward pass and training step, as pure functions that JAX compiles."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.ndimage import map_coordinates

from gpubench.backends.networks import updated
from gpubench.engines.neural.model import Architecture
from gpubench.engines.neural.settings import Training
from gpubench.protocol import ImageShape

_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda values: values,
    "relu": jax.nn.relu,
    "logistic": jax.nn.sigmoid,
    "tanh": jnp.tanh,
}


@dataclass(frozen=True)
class StepSettings:
    """What is compiled in. Fits with equal settings and shapes share their code."""

    architecture: Architecture
    training: Training
    dtype: str
    """Of the passes. The parameters and the loss are always float32."""


class TrainingState(NamedTuple):
    parameters: list[jax.Array]
    """A `Network`'s weights, then its biases."""
    moments: list[list[jax.Array]]
    seed: jax.Array
    steps_taken: jax.Array


def _forward(
    architecture: Architecture, parameters: list[jax.Array], rows: jax.Array, key: Any = None
) -> jax.Array:
    """The logits of (batch, features) rows. `key` draws dropout's mask, in training."""
    half, layers = len(parameters) // 2, architecture.layers
    pairs = list(zip(parameters[:half], parameters[half:], strict=True))
    for conv in architecture.convolutions:
        weight, bias = pairs.pop(0)
        images = _convolve(rows.reshape(-1, *conv.input_shape), weight)
        if layers.pooling == "max":
            # A maximum commutes with the bias and the ReLU, which then have a quarter of the work.
            images = jax.nn.relu(_max_pool(images, conv.pool) + bias)
        else:
            images = _windows(jax.nn.relu(images + bias), conv.pool).mean((2, 4))
        rows = images.reshape(len(images), -1)
    if key is not None and layers.dropout:
        kept = 1 - layers.dropout
        rows = jnp.where(jax.random.bernoulli(key, kept, rows.shape), rows / kept, 0)
    for weight, bias in pairs[:-1]:
        rows = _ACTIVATIONS[layers.activation](rows @ weight + bias)
    weight, bias = pairs[-1]
    return rows @ weight + bias


def _convolve(images: jax.Array, weight: jax.Array) -> jax.Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(images, weight, (1, 1), "VALID", dimension_numbers=layout)


def _windows(images: jax.Array, pool: tuple[int, int]) -> jax.Array:
    """(batch, rows, pool's height, columns, pool's width, channels). Odd edges are dropped."""
    count, height, width, channels = images.shape
    rows, columns = height // pool[0], width // pool[1]
    whole = images[:, : rows * pool[0], : columns * pool[1]]
    return whole.reshape(count, rows, pool[0], columns, pool[1], channels)


def _max_pool(images: jax.Array, pool: tuple[int, int]) -> jax.Array:
    """By maxima of slices. On the CPU, their gradient is faster than that of `reduce_window`."""
    windows = _windows(images, pool)
    lines = [[windows[:, :, i, :, j] for j in range(pool[1])] for i in range(pool[0])]
    return reduce(jnp.maximum, [reduce(jnp.maximum, line) for line in lines])


def _warp(shape: ImageShape, row: jax.Array, matrix: jax.Array) -> Any:
    """One flat image, sampled bilinearly where its matrix from `augmentation.Warps` says."""
    height, width, _ = shape
    # The matrix works on the centres of pixels, with the image's edges at -1 and 1.
    y, x = (2 * jnp.indices((height, width), jnp.float32) + 1) / jnp.float32(
        [[[height]], [[width]]]
    ) - 1
    across, down = (line[0] * x + line[1] * y + line[2] for line in matrix)
    source = [((down + 1) * height - 1) / 2, ((across + 1) * width - 1) / 2]
    sample = partial(map_coordinates, coordinates=source, order=1)
    return jax.vmap(sample, in_axes=2, out_axes=2)(row.reshape(shape)).ravel()


def _step(
    settings: StepSettings, state: TrainingState, rows: Any, labels: Any, warps: Any, scalars: Any
) -> tuple[TrainingState, jax.Array]:
    """The state after one batch, and that batch's summed loss and number of right answers."""
    architecture, training = settings.architecture, settings.training
    if warps is not None:
        rows = jax.vmap(partial(_warp, architecture.input_shape))(rows, warps)
    key = jax.random.fold_in(jax.random.key(state.seed), state.steps_taken)
    targets = jax.nn.one_hot(labels, architecture.n_classes, dtype=jnp.float32)

    def mean_loss(parameters: list[jax.Array]) -> tuple[jax.Array, jax.Array]:
        cast = [parameter.astype(settings.dtype) for parameter in parameters]
        logits = _forward(architecture, cast, rows.astype(settings.dtype), key).astype(jnp.float32)
        if training.loss == "log_loss":
            return -(targets * jax.nn.log_softmax(logits)).sum() / len(rows), logits
        return jnp.square(jax.nn.softmax(logits) - targets).sum() / (2 * len(rows)), logits

    (loss, logits), gradients = jax.value_and_grad(mean_loss, has_aux=True)(state.parameters)
    new = [
        updated(training, parameter, gradient, moments, len(rows), scalars, jnp.sqrt)
        for parameter, gradient, moments in zip(
            state.parameters, gradients, state.moments, strict=True
        )
    ]
    parameters, moments = map(list, zip(*new, strict=True))
    totals = jnp.stack([loss * len(rows), (logits.argmax(1) == labels).sum(dtype=jnp.float32)])
    return TrainingState(parameters, moments, state.seed, state.steps_taken + 1), totals


def _scan(
    settings: StepSettings,
    state: TrainingState,
    x: Any,
    y: Any,
    batches: Any,
    warps: Any,
    scalars: Any,
) -> tuple[TrainingState, jax.Array]:
    """A step for each line of `batches`, (steps, batch) indices into all the rows `x`."""

    def step(state: TrainingState, inputs: Any) -> tuple[TrainingState, jax.Array]:
        batch, *others = inputs
        rows, labels = (array.at[batch].get(mode="promise_in_bounds") for array in (x, y))
        return _step(settings, state, rows, labels, *others)

    return lax.scan(step, state, (batches, warps, scalars))


# A donated state is updated in place.
train_batch = jax.jit(_step, static_argnums=0, donate_argnums=1)
train_batches = jax.jit(_scan, static_argnums=0, donate_argnums=1)
logits_of = jax.jit(_forward, static_argnums=0)
