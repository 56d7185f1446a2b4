"""The loop of `torch_loop`, with the forward pass, backward pass and update compiled as one graph.

The compiled functions take every tensor as an argument, so their code serves all fits of one
architecture. It is specialised on the batch's shape, and never sees the number of training rows.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
import torch._dynamo
from torch import Tensor, nn
from torch.nn import functional

from gpubench.backends.networks import PREDICT_ROWS, count_moments, updated
from gpubench.backends.torch_loop import Stepper, TorchClassifier, mean_loss
from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.epochs import Steps, step_scalars
from gpubench.engines.neural.gpu.engine import compute_dtype
from gpubench.engines.neural.gpu.tensors import forward, warp
from gpubench.engines.neural.model import Architecture, initial_network, resolve_image_shape
from gpubench.engines.neural.settings import Layers, Training


def _train_step(
    architecture: Architecture,
    training: Training,
    dtype: torch.dtype,
    parameters: list[Tensor],
    moments: list[list[Tensor]],
    rows: Tensor,
    targets: Tensor,
    warps: Tensor | None,
    scalars: Tensor,
) -> Tensor:
    """Updates `parameters` and `moments` in place, and gives the batch's logits."""
    if warps is not None:
        rows = warp(rows, warps, architecture.input_shape)
    keep = None
    if dropout := architecture.layers.dropout:
        ones = rows.new_ones((len(rows), math.prod(architecture.flattened_shape)), dtype=dtype)
        keep = functional.dropout(ones, dropout)

    def loss(values: list[Tensor]) -> tuple[Tensor, Tensor]:
        cast = [value.to(dtype) for value in values]
        logits = forward(architecture, cast, rows.to(dtype), keep).float()
        return mean_loss(training, logits, targets), logits

    gradients, logits = torch.func.grad(loss, has_aux=True)(parameters)
    for parameter, gradient, old in zip(parameters, gradients, moments, strict=True):
        value, new = updated(training, parameter, gradient, old, len(rows), scalars, torch.sqrt)
        for tensor, content in zip([parameter, *old], [value, *new], strict=True):
            tensor.copy_(content)
    return logits  # type: ignore[no-any-return]


# With `fullgraph`, code that cannot be compiled is an error and never silently eager.
_STEPS = {
    "cpu": torch.compile(_train_step, fullgraph=True, dynamic=False),
    "cuda": torch.compile(_train_step, fullgraph=True, dynamic=False, mode="reduce-overhead"),
}
_compiled_forward = torch.compile(forward, fullgraph=True, dynamic=False)


class CompiledModule(nn.Module):
    """Maps flat rows to logits, starting from the native engine's weights."""

    def __init__(
        self, layers: Layers, image_shape: object, seed: int, n_features: int, n_classes: int
    ) -> None:
        super().__init__()
        shape = resolve_image_shape(image_shape, n_features)
        self.architecture = Architecture(layers, shape, n_classes)
        start = initial_network(self.architecture, seed)
        # As `forward` takes them: the weights with their outputs first, then the biases.
        arrays = [*(np.moveaxis(weight, -1, 0).copy() for weight in start.weights), *start.biases]
        for index, array in enumerate(arrays):
            self.register_buffer(str(index), torch.tensor(array))

    def forward(self, rows: Tensor) -> Tensor:
        # A short batch runs eagerly, since each new size would take seconds to compile.
        is_full = len(rows) == PREDICT_ROWS[rows.device.type]
        run = _compiled_forward if is_full else forward
        return run(self.architecture, list(self.buffers()), rows, None)


class _CompiledStepper:
    def __init__(self, module: CompiledModule, training: Training, seed: int) -> None:
        self._architecture, self._training = module.architecture, training
        self._parameters = list(module.buffers())
        self._moments = [
            [torch.zeros_like(parameter) for _ in range(count_moments(training))]
            for parameter in self._parameters
        ]
        self._device = self._parameters[0].device
        self._dtype = compute_dtype(self._architecture, self._device)
        self._warps = Warps(self._architecture, seed) if self._architecture.layers.warped else None
        for parameter, moments in zip(self._parameters, self._moments, strict=True):
            for tensor in (parameter, *moments):
                # A CUDA graph may write only to inputs that stay in place. With a guard on the
                # address, each fit would be compiled anew.
                torch._dynamo.mark_static_address(tensor, guard=False)

    def schedule(self, steps: Steps) -> Sequence[Tensor]:
        # Tensors, since a Python number would be compiled in as a constant.
        return torch.as_tensor(step_scalars(steps, self._training), device=self._device).unbind()

    def step(self, rows: Tensor, targets: Tensor, rate: Tensor) -> Tensor:
        warps = rows.new_tensor(self._warps.draw(len(rows))) if self._warps else None
        fixed = (self._architecture, self._training, self._dtype)
        logits = _STEPS[self._device.type](
            *fixed, self._parameters, self._moments, rows, targets, warps, rate
        )
        # The next replay of a CUDA graph overwrites its output.
        return logits.clone() if logits.is_cuda else logits


class CompiledClassifier(TorchClassifier):
    """`build` must give a `CompiledModule`."""

    def _stepper(self) -> Stepper:
        assert isinstance(self.module_, CompiledModule)
        return _CompiledStepper(self.module_, self.training, self.seed)

    @contextmanager
    def _settings(self) -> Iterator[None]:
        # By default a function may be compiled for 8 shapes, and one process may fit many more.
        limits = dict.fromkeys(("recompile_limit", "accumulated_recompile_limit"), sys.maxsize)
        with super()._settings(), torch._dynamo.config.patch(limits), ExitStack() as stack:
            stack.enter_context(torch.no_grad())  # `torch.func.grad` needs no autograd outside it.
            if self.device == "cuda":
                stack.enter_context(_fastest_cuda_kernels())
            yield


@contextmanager
def _fastest_cuda_kernels() -> Iterator[None]:
    """TF32 products, which are JAX's default too, and cuDNN's search for the best convolution."""
    precision, benchmark = torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
        torch.backends.cudnn.benchmark = benchmark
