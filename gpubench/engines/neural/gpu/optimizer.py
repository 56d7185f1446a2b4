"""SGD and Adam on one flat tensor, in a form that a CUDA graph can replay."""

import torch
from torch import Tensor

from gpubench.engines.neural.settings import Training


class Optimizer:
    """All that changes between steps is in tensors, and those are updated in place."""

    def __init__(self, flat: Tensor, n_weights: int, training: Training) -> None:
        self._flat, self._n_weights, self._training = flat, n_weights, training
        self._first, self._second = torch.zeros_like(flat), torch.zeros_like(flat)

    def step(self, gradient: Tensor, batch_rows: int, scalars: Tensor) -> None:
        """`scalars` is the step's row of `epochs.step_scalars`. `gradient` is overwritten."""
        training, (rate, epsilon) = self._training, scalars.unbind()
        if training.alpha:
            weights = slice(self._n_weights)
            gradient[weights].add_(self._flat[weights], alpha=training.alpha / batch_rows)
        move = gradient
        if training.solver == "adam":
            self._first.lerp_(gradient, 1 - training.beta_1)
            self._second.mul_(training.beta_2).addcmul_(
                gradient, gradient, value=1 - training.beta_2
            )
            move = self._first / self._second.sqrt().add_(epsilon)
        elif training.momentum:
            move = torch.add(gradient, self._first, alpha=training.momentum, out=self._first)
            if training.nesterovs_momentum:
                move = gradient.add_(self._first, alpha=training.momentum)
        self._flat.addcmul_(move, rate, value=-1)
