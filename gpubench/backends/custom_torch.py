"""Puts a user's torch module behind the training loop of the `torch` back end."""

import torch
from torch import nn

from gpubench.backends.base import ModelSpec
from gpubench.backends.torch_loop import TorchClassifier
from gpubench.backends.torch_modules import AsImages
from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError
from gpubench.families.base import DataShape


def trainable(
    module: nn.Module, training: Training, shape: DataShape, spec: ModelSpec
) -> TorchClassifier:
    adapted = _taking_rows(module.cpu(), shape)
    if training.batch_size == 1:
        _require_training_on_one_row(adapted, shape)
    if _problem(adapted.eval(), 1, shape):
        adapted = _DoublesLoneRow(adapted)
    return TorchClassifier(
        lambda n_features, n_classes: adapted,
        training,
        device=spec.device,
        seed=spec.seed,
        threads=spec.threads,
        fill_lone_row=True,
    )


def _taking_rows(module: nn.Module, shape: DataShape) -> nn.Module:
    """Modules do not declare their input, so try images and then flat rows."""
    forms = {f"(batch, {shape.n_features})": module}
    if shape.image_shape is not None:
        height, width, channels = shape.image_shape
        on_images = nn.Sequential(AsImages(shape.image_shape), _Contiguous(), module)
        forms = {f"(batch, {channels}, {height}, {width})": on_images, **forms}
    problems = []
    for form, candidate in forms.items():
        if not (problem := _problem(candidate.eval(), 2, shape)):
            return candidate
        problems.append(f"On {form}, {problem}.")
    raise InputError(
        f"The module must give logits of shape (batch, {shape.n_classes}). {' '.join(problems)} "
        "A factory can take n_features, n_classes and image_shape."
    )


@torch.no_grad()
def _require_training_on_one_row(module: nn.Module, shape: DataShape) -> None:
    before = [buffer.clone() for buffer in module.buffers()]
    if problem := _problem(module.train(), 1, shape):
        raise InputError(
            f"The module cannot train with batch_size=1: {problem}. Set it to 2 or more."
        )
    # The trial batch must leave no trace in running statistics.
    for buffer, saved in zip(module.buffers(), before, strict=False):
        buffer.copy_(saved)


@torch.no_grad()
def _problem(module: nn.Module, n_rows: int, shape: DataShape) -> str | None:
    """What goes wrong when `module` is given a batch of `n_rows`, if anything does."""
    try:
        output = module(torch.zeros(n_rows, shape.n_features))
    except Exception as error:
        return f"with a batch of {n_rows}, it fails: {error}"
    gave = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
    if gave == (n_rows, shape.n_classes):
        return None
    return f"with a batch of {n_rows}, it gives {gave}"


class _DoublesLoneRow(nn.Module):
    """For a module that cannot predict one row, as when `squeeze()` drops the batch's axis."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.module(rows.repeat(2, 1) if len(rows) == 1 else rows)
        return logits[: len(rows)]


class _Contiguous(nn.Module):
    """Many modules call `view`, which fails on the channels-last layout of our rows."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images.clone(memory_format=torch.contiguous_format)
