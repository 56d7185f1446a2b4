"""Puts a user's torch module behind the training loop of the `torch` back end."""

import torch
from torch import nn

from gpubench.backends.base import ModelSpec
from gpubench.backends.custom_sources import DataShape
from gpubench.backends.torch_loop import TorchClassifier
from gpubench.backends.torch_modules import AsImages
from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError


def trainable(
    module: nn.Module, training: Training, shape: DataShape, spec: ModelSpec
) -> TorchClassifier:
    adapted = _taking_rows(module.cpu(), shape)
    return TorchClassifier(
        lambda n_features, n_classes: adapted,
        training,
        device=spec.device,
        seed=spec.seed,
        threads=spec.threads,
    )


@torch.no_grad()
def _taking_rows(module: nn.Module, shape: DataShape) -> nn.Module:
    """Modules do not declare their input, so try images and then flat rows."""
    forms = {f"(batch, {shape.n_features})": module}
    if shape.image_shape is not None:
        height, width, channels = shape.image_shape
        on_images = nn.Sequential(AsImages(shape.image_shape), _Contiguous(), module)
        forms = {f"(batch, {channels}, {height}, {width})": on_images, **forms}
    problems = []
    for form, candidate in forms.items():
        try:
            output = candidate.eval()(torch.zeros(2, shape.n_features))
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            problems.append(f"On {form} it fails: {error}.")
            continue
        gave = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if gave == (2, shape.n_classes):
            return candidate
        problems.append(f"On {form}, with a batch of 2, it gives {gave}.")
    raise InputError(
        f"The module must give logits of shape (batch, {shape.n_classes}). {' '.join(problems)} "
        "A factory can take n_features, n_classes and image_shape."
    )


class _Contiguous(nn.Module):
    """Many modules call `view`, which fails on the channels-last layout of our rows."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images.clone(memory_format=torch.contiguous_format)
