"""Our architectures as ordinary torch modules, starting from the native engine's weights."""

import torch
from torch import nn

from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.gpu.tensors import warp
from gpubench.engines.neural.model import (
    Architecture,
    Network,
    initial_network,
    resolve_image_shape,
)
from gpubench.engines.neural.settings import Layers
from gpubench.protocol import ImageShape

_ACTIVATIONS = {"identity": nn.Identity, "relu": nn.ReLU, "logistic": nn.Sigmoid, "tanh": nn.Tanh}


class AsImages(nn.Module):
    """Flat rows as (batch, channels, height, width), without a copy."""

    def __init__(self, image_shape: ImageShape) -> None:
        super().__init__()
        self.image_shape = image_shape

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.reshape(-1, *self.image_shape).permute(0, 3, 1, 2)


class _AsRows(nn.Module):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images.permute(0, 2, 3, 1).flatten(1)


class _RandomWarp(nn.Module):
    def __init__(self, architecture: Architecture, seed: int) -> None:
        super().__init__()
        self._warps, self._image_shape = Warps(architecture, seed), architecture.input_shape

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return rows
        return warp(rows, rows.new_tensor(self._warps.draw(len(rows))), self._image_shape)


def build_module(
    layers: Layers, image_shape: object, seed: int, n_features: int, n_classes: int
) -> nn.Module:
    shape = resolve_image_shape(image_shape, n_features)
    return as_module(initial_network(Architecture(layers, shape, n_classes), seed), seed)


def as_module(network: Network, seed: int = 0) -> nn.Sequential:
    """Maps flat rows to logits. `seed` draws the warps of training."""
    architecture, layers = network.architecture, network.architecture.layers
    weights = [torch.tensor(array) for array in network.weights]
    biases = [torch.tensor(array) for array in network.biases]
    module = nn.Sequential()
    if layers.warped:
        module.append(_RandomWarp(architecture, seed))
    if architecture.convolutions:
        module.append(AsImages(architecture.input_shape))
        pool = nn.MaxPool2d if layers.pooling == "max" else nn.AvgPool2d
        for shape in architecture.convolutions:
            conv = nn.Conv2d(shape.input_shape[2], shape.channels, shape.kernel)
            conv.load_state_dict(
                {"weight": weights.pop(0).permute(3, 2, 0, 1), "bias": biases.pop(0)}
            )
            # Channels-last is torch's faster layout for convolutions and pools.
            conv.to(memory_format=torch.channels_last)
            module.extend([conv, nn.ReLU()])
            if shape.pool != (1, 1):
                module.append(pool(shape.pool))
        module.append(_AsRows())
    if layers.dropout:
        module.append(nn.Dropout(layers.dropout))
    for weight, bias in zip(weights, biases, strict=True):
        linear = nn.Linear(weight.shape[0], weight.shape[1])
        linear.load_state_dict({"weight": weight.T, "bias": bias})
        module.extend([linear, _ACTIVATIONS[layers.activation]()])
    del module[-1]
    return module
