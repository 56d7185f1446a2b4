"""A training loop for any torch module, with the data resident on the device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gpubench.backends.networks import PREDICT_ROWS, require_width
from gpubench.engines.neural.epochs import Steps, train
from gpubench.engines.neural.gpu.upload import upload
from gpubench.engines.neural.settings import Training
from gpubench.protocol import Array, current_observer

_FromLogits = Callable[[torch.Tensor], torch.Tensor]


class Stepper(Protocol):
    """Takes the optimiser's steps on a module."""

    def schedule(self, steps: Steps) -> Sequence[Any]:
        """The `rate` of each step, in the form that `step` takes."""

    def step(self, rows: torch.Tensor, targets: torch.Tensor, rate: Any) -> torch.Tensor:
        """Train on one batch. Gives its logits from before the update."""


class TorchClassifier:
    """Trains `build(n_features, n_classes)`, a new module that maps flat rows to logits.

    `build` runs under the seed. For a module that takes images, put `torch_modules.AsImages`
    in front of it.

    With `fill_lone_row`, an epoch's last batch is filled up from the batch before if it would hold
    one row, on which batch normalisation cannot train. Otherwise the batches are our engines'.
    """

    def __init__(
        self,
        build: Callable[[int, int], nn.Module],
        training: Training,
        *,
        device: str,
        seed: int,
        threads: int,
        fill_lone_row: bool = False,
    ) -> None:
        self.build = build
        self.training = training
        self.device = device
        self.seed = seed
        self.threads = threads
        self.fill_lone_row = fill_lone_row

    def fit(self, x: Array, y: Array) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.n_features_in_ = x.shape[1]
        with self._settings():
            torch.manual_seed(self.seed)
            self.module_ = self.build(x.shape[1], len(self.classes_)).to(self.device)
            trainer = _BatchTrainer(
                self.module_,
                self._stepper(),
                x,
                labels,
                self.training,
                self.device,
                self.fill_lone_row,
            )
            self.history_ = train(trainer, len(x), self.training, self.seed, current_observer())
        self.n_iter_ = len(self.history_["loss"])
        return self

    def predict(self, x: Array) -> Array:
        labels: Array = self.classes_[self._answer(x, _best_classes)]
        return labels

    def predict_proba(self, x: Array) -> Array:
        # In float64, as our networks give them, and on the host, since MPS lacks that type.
        return self._answer(x, lambda logits: logits.cpu().double().softmax(1))

    def _answer(self, x: Array, from_logits: _FromLogits) -> Array:
        require_width(x, self.n_features_in_)
        with self._settings():
            with current_observer().transfer():
                rows = upload(x, self.device)
            return _evaluate(self.module_, rows, from_logits)

    def _stepper(self) -> Stepper:
        return _EagerStepper(self.module_, self.training)

    @contextmanager
    def _settings(self) -> Iterator[None]:
        """torch's global settings, for the length of a fit or a prediction."""
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


class _EagerStepper:
    def __init__(self, module: nn.Module, training: Training) -> None:
        self._module, self._training = module, training
        self._optimizer = _optimizer(module, training)

    def schedule(self, steps: Steps) -> Sequence[float]:
        rates: list[float] = steps.rates.tolist()
        return rates

    def step(self, rows: torch.Tensor, targets: torch.Tensor, rate: float) -> torch.Tensor:
        weights, biases = self._optimizer.param_groups
        weights["lr"] = biases["lr"] = rate
        weights["weight_decay"] = self._training.alpha / len(rows)
        logits: torch.Tensor = self._module(rows)
        self._optimizer.zero_grad()
        mean_loss(self._training, logits, targets).backward()
        self._optimizer.step()
        return logits.detach()


class _BatchTrainer:
    def __init__(
        self,
        module: nn.Module,
        stepper: Stepper,
        x: Array,
        labels: Array,
        training: Training,
        device: str,
        fill_lone_row: bool,
    ) -> None:
        with current_observer().transfer():
            self._x = upload(x, device)
            self._labels = torch.as_tensor(labels, dtype=torch.int64, device=device)
        self._module, self._training, self._device = module, training, device
        self._stepper, self._fill_lone_row = stepper, fill_lone_row
        self._last_batch = self._labels.new_empty(0)
        self._logits: list[torch.Tensor] = []
        self._targets: list[torch.Tensor] = []

    def run(self, steps: Steps) -> None:
        self._module.train()
        order = torch.as_tensor(steps.rows, device=self._device)
        batches = order.split(self._training.batch_rows(len(self._x)))
        for batch, rate in zip(batches, self._stepper.schedule(steps), strict=True):
            filled = self._fill_lone_row and len(batch) == 1
            rows = torch.cat([self._last_batch[1:], batch]) if filled else batch
            self._last_batch = batch
            targets = self._labels.index_select(0, rows)
            logits = self._stepper.step(self._x.index_select(0, rows), targets, rate)
            if filled:  # The other rows were scored in their own batch.
                logits, targets = logits[-1:], targets[-1:]
            # Scored once an epoch, which keeps the history off the cost of a step.
            self._logits.append(logits)
            self._targets.append(targets)

    def take_totals(self) -> tuple[float, float]:
        logits, targets = torch.cat(self._logits), torch.cat(self._targets)
        self._logits, self._targets = [], []
        right = (logits.argmax(1) == targets).sum()
        return float(mean_loss(self._training, logits, targets)) * len(targets), float(right)

    def predict(self, x: Array) -> Array:
        return _evaluate(self._module, upload(x, self._device), _best_classes)


def mean_loss(training: Training, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if training.loss == "log_loss":
        return functional.cross_entropy(logits, targets)
    errors = logits.softmax(1) - functional.one_hot(targets, logits.shape[1])
    return errors.square().sum(1).mean() / 2


def _optimizer(module: nn.Module, training: Training) -> torch.optim.Optimizer:
    # As in scikit-learn, `alpha` spares the biases.
    groups = [
        {"params": [p for p in module.parameters() if p.dim() > 1]},
        {"params": [p for p in module.parameters() if p.dim() <= 1]},
    ]
    if training.solver == "adam":
        betas = (float(training.beta_1), float(training.beta_2))
        return torch.optim.Adam(groups, betas=betas, eps=training.epsilon, fused=True)
    nesterov = training.nesterovs_momentum and training.momentum > 0
    return torch.optim.SGD(groups, momentum=training.momentum, nesterov=nesterov, fused=True)


def _best_classes(logits: torch.Tensor) -> torch.Tensor:
    return logits.argmax(1)


@torch.no_grad()
def _evaluate(module: nn.Module, rows: torch.Tensor, from_logits: _FromLogits) -> Array:
    module.eval()
    size = PREDICT_ROWS[rows.device.type]
    # A last single row joins the batch before it, since a module may normalise over its batch.
    batches = rows.tensor_split(list(range(size, len(rows) - 1, size)))
    return torch.cat([from_logits(module(batch)) for batch in batches]).cpu().numpy()
