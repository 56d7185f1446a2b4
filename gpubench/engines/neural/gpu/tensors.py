"""A network's parameters as one flat tensor, and the forward pass over views of it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gpubench.engines.neural.model import Architecture, Network
from gpubench.protocol import ImageShape

_ALIGNMENT = 8
"""Tensor cores want each matrix to start on 16 bytes, which is 8 half-precision values."""

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda values: values,
    "relu": torch.relu,
    "logistic": torch.sigmoid,
    "tanh": torch.tanh,
}


class FlatLayout:
    """All weights, outputs first, then all biases. One kernel then updates or casts them all."""

    def __init__(self, architecture: Architecture, device: torch.device) -> None:
        self.architecture = architecture
        weights = [(shape[-1], *shape[:-1]) for shape in architecture.weight_shapes]
        self._shapes = [*weights, *(shape[:1] for shape in weights)]
        self._gaps = [-math.prod(shape) % _ALIGNMENT for shape in self._shapes]
        self._sizes = [math.prod(s) + gap for s, gap in zip(self._shapes, self._gaps, strict=True)]
        self._layers = len(weights)
        self.n_weights = sum(self._sizes[: self._layers])
        self._device = device

    def upload(self, network: Network) -> Tensor:
        arrays = [*(np.moveaxis(weight, -1, 0) for weight in network.weights), *network.biases]
        flat = self.join([torch.tensor(array) for array in arrays], torch.zeros(_ALIGNMENT))
        return flat.to(self._device)

    def download(self, flat: Tensor) -> Network:
        arrays = [np.moveaxis(view.numpy(), 0, -1).copy() for view in self.split(flat.cpu())]
        return Network(self.architecture, arrays[: self._layers], arrays[self._layers :])

    def split(self, flat: Tensor) -> list[Tensor]:
        parts = zip(flat.split(self._sizes), self._shapes, strict=True)
        return [part[: math.prod(shape)].view(shape) for part, shape in parts]

    def join(self, tensors: Sequence[Tensor], zeros: Tensor) -> Tensor:
        """The inverse of `split`. `zeros` fills the gaps."""
        pairs = zip(tensors, self._gaps, strict=True)
        return torch.cat(
            [part for tensor, gap in pairs for part in (tensor.flatten(), zeros[:gap])]
        )

    def padding(self, dtype: torch.dtype) -> Tensor:
        """The `zeros` for `join` on the device."""
        return torch.zeros(_ALIGNMENT, dtype=dtype, device=self._device)


def warp(rows: Tensor, matrices: Tensor, image_shape: ImageShape) -> Tensor:
    """Flat images, sampled bilinearly where the matrices of `augmentation.Warps` say."""
    images = rows.reshape(-1, *image_shape).permute(0, 3, 1, 2)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False).permute(0, 2, 3, 1).flatten(1)


def forward(
    architecture: Architecture, parameters: Sequence[Tensor], rows: Tensor, keep: Tensor | None
) -> Tensor:
    """The logits of (batch, features) rows. `keep` is dropout's scaled mask."""
    half, layers = len(parameters) // 2, architecture.layers
    pairs = list(zip(parameters[:half], parameters[half:], strict=True))
    if architecture.convolutions:
        # Images and filters are stored channels-last, so these permutations copy nothing.
        images = rows.view(-1, *architecture.input_shape).permute(0, 3, 1, 2)
        for conv in architecture.convolutions:
            weight, bias = pairs.pop(0)
            images = functional.conv2d(images, weight.permute(0, 3, 1, 2), bias)
            if conv.pool == (1, 1):
                images = images.relu()
            elif layers.pooling == "max":
                # A maximum commutes with the ReLU, which then has a quarter of the work.
                images = functional.max_pool2d(images, conv.pool).relu()
            else:
                images = functional.avg_pool2d(images.relu(), conv.pool)
        rows = images.permute(0, 2, 3, 1).flatten(1)
    if keep is not None:
        rows = rows * keep
    for weight, bias in pairs[:-1]:
        rows = _ACTIVATIONS[layers.activation](functional.linear(rows, weight, bias))
    return functional.linear(rows, *pairs[-1])
