"""Fitting and predicting on a GPU, with the data resident and many steps to a CUDA graph."""

import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.epochs import History, Steps, step_scalars, train
from gpubench.engines.neural.gpu.graphs import Graphs
from gpubench.engines.neural.gpu.optimizer import Optimizer
from gpubench.engines.neural.gpu.tensors import FlatLayout, forward, warp
from gpubench.engines.neural.gpu.upload import upload
from gpubench.engines.neural.model import Architecture, Network
from gpubench.engines.neural.settings import Training
from gpubench.protocol import Array, Observer

_STEPS_PER_GRAPH = 16
"""Enough to hide a graph's launch. Each step costs as much to capture as to run eagerly."""
_CHUNK_FLOATS = 2**26
"""Bounds the rows that are gathered, or predicted, at once."""


def fit(
    network: Network,
    x: Any,
    labels: Array,
    training: Training,
    seed: int,
    device: str,
    observer: Observer,
) -> tuple[Network, History]:
    """`x` is a float32 host array, or a tensor that is on the device already."""
    with observer.transfer():
        rows = upload(x, device)
        targets = torch.as_tensor(labels, dtype=torch.int64, device=rows.device)
    with Graphs(rows.device) if rows.is_cuda else nullcontext() as graphs:
        trainer = _GpuTrainer(network, rows, targets, training, seed, graphs)
        history = train(trainer, len(rows), training, seed, observer)
    with observer.transfer():
        return trainer.network(), history


def logits(network: Network, x: Any, device: str, observer: Observer) -> Array:
    """If a value of `x` is not finite, neither are its row's logits."""
    with observer.transfer():
        rows = upload(x, device)
        layout = FlatLayout(network.architecture, rows.device)
        flat = layout.upload(network)
    scores = _logits(layout, flat, rows) + 0 * rows.sum(1, keepdim=True)
    with observer.transfer():
        return scores.cpu().numpy()


def _logits(layout: FlatLayout, flat: Tensor, rows: Tensor) -> Tensor:
    architecture, parameters = layout.architecture, layout.split(flat)
    chunks = rows.split(max(1, _CHUNK_FLOATS // _widest_activation(architecture)))
    return torch.cat([forward(architecture, parameters, chunk, None) for chunk in chunks])


def _widest_activation(architecture: Architecture) -> int:
    maps = [math.prod(conv.input_shape[:2]) * conv.channels for conv in architecture.convolutions]
    return max([architecture.n_classes, *architecture.layers.hidden_layer_sizes, *maps])


def compute_dtype(architecture: Architecture, device: torch.device) -> torch.dtype:
    """Convolutional networks use bfloat16 where tensor cores do. It needs no loss scaling."""
    mixed = architecture.convolutions and device.type == "cuda"
    native = mixed and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 if native else torch.float32


class _GpuTrainer:
    """A graph is tied to addresses, so a chunk of steps reads its inputs from fixed tensors."""

    def __init__(
        self,
        network: Network,
        x: Tensor,
        labels: Tensor,
        training: Training,
        seed: int,
        graphs: Graphs | None,
    ) -> None:
        architecture, device = network.architecture, x.device
        self._x, self._labels, self._training = x, labels, training
        self._dtype = compute_dtype(architecture, device)
        self._layout = FlatLayout(architecture, device)
        self._flat = self._layout.upload(network)
        self._padding = self._layout.padding(self._dtype)
        self._optimizer = Optimizer(self._flat, self._layout.n_weights, training)
        self._classes = torch.arange(architecture.n_classes, device=device)
        self._graphs = graphs
        self._generator = torch.Generator(device).manual_seed(seed)
        self._dropout = architecture.layers.dropout

        self._batch = training.batch_rows(len(x))
        pooled = math.prod(architecture.flattened_shape)
        fitting = _CHUNK_FLOATS // (self._batch * max(x.shape[1], pooled))
        self._chunk_steps = max(1, min(_STEPS_PER_GRAPH, fitting))
        chunk_rows = self._chunk_steps * self._batch
        self._rows = torch.zeros(chunk_rows, dtype=torch.int64, device=device)
        self._scalars = x.new_zeros((self._chunk_steps, 2))
        self._draws = x.new_zeros((chunk_rows, pooled if self._dropout else 0))
        self._warps = Warps(architecture, seed) if architecture.layers.warped else None
        self._warped = x.new_zeros((chunk_rows if self._warps else 0, x.shape[1]))
        self._loss = x.new_zeros(())
        self._right = labels.new_zeros(())

    def run(self, steps: Steps) -> None:
        order = torch.as_tensor(steps.rows, device=self._x.device)
        scalars = torch.as_tensor(step_scalars(steps, self._training), device=self._x.device)
        chunks = zip(order.split(len(self._rows)), scalars.split(self._chunk_steps), strict=True)
        if self._warps:
            drawn = torch.as_tensor(self._warps.draw(len(order)), device=self._x.device)
            matrices, shape = drawn.split(len(self._rows)), self._layout.architecture.input_shape
        for index, (rows, chunk_scalars) in enumerate(chunks):
            if self._warps:
                images = self._x.index_select(0, rows)
                self._warped[: len(rows)].copy_(warp(images, matrices[index], shape))
            self._rows[: len(rows)].copy_(rows)
            self._scalars[: len(chunk_scalars)].copy_(chunk_scalars)
            if self._dropout:
                # Drawn outside the graph, so that no generator's state has to be captured.
                self._draws.uniform_(generator=self._generator)
            if self._graphs:
                self._graphs.run(self._train_chunk, len(rows))
            else:
                self._train_chunk(len(rows))

    def _train_chunk(self, count: int) -> None:
        """Train on the first `count` of `_rows`. Nothing here may wait for the device."""
        rows = self._rows[:count]
        x = (self._warped[:count] if self._warps else self._x.index_select(0, rows)).to(self._dtype)
        labels = self._labels.index_select(0, rows).unsqueeze(1)
        targets = (labels == self._classes).float()
        keep = None
        if self._dropout:
            keep = ((self._draws[:count] >= self._dropout) / (1 - self._dropout)).to(self._dtype)
        outputs = []
        for step, start in enumerate(range(0, count, self._batch)):
            batch = slice(start, start + self._batch)
            mask = None if keep is None else keep[batch]
            outputs.append(self._step(x[batch], targets[batch], mask, self._scalars[step]))
        scores = torch.cat(outputs).float()
        if self._training.loss == "log_loss":
            self._loss.sub_(scores.log_softmax(1).gather(1, labels).sum())
        else:
            self._loss.add_((scores.softmax(1) - targets).square().sum(), alpha=0.5)
        self._right.add_((scores.argmax(1, keepdim=True) == labels).sum())

    def _step(self, x: Tensor, targets: Tensor, keep: Tensor | None, scalars: Tensor) -> Tensor:
        # New leaves for each step, so autograd remembers no stream from before the capture.
        views = self._layout.split(self._flat.to(self._dtype))
        parameters = [view.detach().requires_grad_() for view in views]
        with torch.enable_grad():
            scores = forward(self._layout.architecture, parameters, x, keep)
        chances = scores.detach().softmax(1, dtype=torch.float32)
        errors = chances - targets
        if self._training.loss == "squared_error":
            errors = chances * (errors - (errors * chances).sum(1, keepdim=True))
        gradients = torch.autograd.grad(scores, parameters, errors.div_(len(x)).to(self._dtype))
        self._optimizer.step(self._layout.join(gradients, self._padding).float(), len(x), scalars)
        return scores.detach()

    def take_totals(self) -> tuple[float, float]:
        totals = float(self._loss), float(self._right)
        self._loss.zero_()
        self._right.zero_()
        return totals

    def predict(self, x: Array) -> Array:
        rows = upload(x, self._x.device)
        return _logits(self._layout, self._flat, rows).argmax(1).cpu().numpy()

    def network(self) -> Network:
        return self._layout.download(self._flat)
