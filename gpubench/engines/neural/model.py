"""The shapes and weights of a network, the same on every device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gpubench.engines.neural.settings import Layers, sizes
from gpubench.errors import InputError
from gpubench.protocol import Array, ImageShape

MAX_WEIGHTS = 500_000_000


@dataclass(frozen=True)
class Convolution:
    """An unpadded convolution and its pool. Both shrink to fit an image that is too small."""

    input_shape: ImageShape
    size: int
    channels: int
    pool_size: int

    @property
    def kernel(self) -> tuple[int, int]:
        height, width, _ = self.input_shape
        return min(self.size, height), min(self.size, width)

    @property
    def pool(self) -> tuple[int, int]:
        height, width = self._convolved
        return min(self.pool_size, height), min(self.pool_size, width)

    @property
    def output_shape(self) -> ImageShape:
        height, width = self._convolved
        return height // self.pool[0], width // self.pool[1], self.channels

    @property
    def _convolved(self) -> tuple[int, int]:
        height, width, _ = self.input_shape
        return height - self.kernel[0] + 1, width - self.kernel[1] + 1


@dataclass(frozen=True)
class Architecture:
    layers: Layers
    input_shape: ImageShape
    """(height, width, channels); a table's rows are (1, 1, features)."""
    n_classes: int

    def __post_init__(self) -> None:
        count = sum(math.prod(shape) for shape in self.weight_shapes)
        if count > MAX_WEIGHTS:
            raise InputError(
                f"The network would have {count:,} weights and the limit is {MAX_WEIGHTS:,}. "
                "Use smaller layers."
            )

    @cached_property
    def convolutions(self) -> tuple[Convolution, ...]:
        found, shape, layers = [], self.input_shape, self.layers
        for entry in zip(layers.kernel_sizes, layers.conv_channels, layers.pool_sizes, strict=True):
            found.append(Convolution(shape, *entry))
            shape = found[-1].output_shape
        return tuple(found)

    @property
    def flattened_shape(self) -> ImageShape:
        """What the first dense layer reads, in this order."""
        return self.convolutions[-1].output_shape if self.convolutions else self.input_shape

    @property
    def weight_shapes(self) -> list[tuple[int, ...]]:
        """(height, width, inputs, outputs) for a convolution, then (inputs, outputs)."""
        widths = (math.prod(self.flattened_shape), *self.layers.hidden_layer_sizes, self.n_classes)
        filters = [(*conv.kernel, conv.input_shape[2], conv.channels) for conv in self.convolutions]
        return [*filters, *pairwise(widths)]


@dataclass(frozen=True, eq=False)
class Network:
    """Float32 host arrays, so a network from any device pickles and predicts on any other."""

    architecture: Architecture
    weights: list[Array]
    biases: list[Array]


def initial_network(architecture: Architecture, seed: int) -> Network:
    """Glorot-uniform weights and zero biases."""
    rng = np.random.default_rng(seed)
    weights = []
    for shape in architecture.weight_shapes:
        bound = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
        weights.append((2 * rng.random(shape, dtype=np.float32) - 1) * np.float32(bound))
    return Network(architecture, weights, [np.zeros(w.shape[-1], np.float32) for w in weights])


def resolve_image_shape(given: object, n_features: int) -> ImageShape:
    """`given` with its channels; for None a grey square, a colour square or else one line."""
    if given is None:
        for channels in (1, 3):
            side = math.isqrt(n_features // channels)
            if side * side * channels == n_features:
                return side, side, channels
        return 1, n_features, 1
    shape = sizes("image_shape", given)
    if len(shape) not in (2, 3):
        raise InputError(f"image_shape must be (height, width[, channels]), not {given!r}.")
    if math.prod(shape) != n_features:
        raise InputError(
            f"image_shape {shape} holds {math.prod(shape)} values, but a row has {n_features}."
        )
    return shape[0], shape[1], math.prod(shape[2:])
