"""The multi-layer perceptron, which the paper calls a BP network."""

from collections.abc import Sequence
from typing import Any

from gpubench.estimators.network import NetworkClassifier
from gpubench.protocol import ImageShape


class MLPClassifier(NetworkClassifier):
    """Dense layers under a softmax, with scikit-learn's parameters and defaults.

    Parameters that scikit-learn's `MLPClassifier` lacks, or that take more values here:

    loss : "log_loss" or "squared_error"
        The latter is half the squared distance from the softmax to the one-hot label.
    learning_rate : "constant" or "one_cycle"
        One cycle climbs to `learning_rate_init` in a quarter of the steps, then falls to zero.
    n_iter_no_change : int or None
        None never stops on a stalled loss.
    loss_threshold : float or None
        Stop after the first epoch whose mean loss is at most this.
    device : "cpu", "cuda" or "mps"
    n_jobs : int or None
        CPU threads, -1 for all. The network is the same on any number.

    Once fitted, `history_` holds the training `loss` and `accuracy` of each of `n_iter_` epochs.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        loss: str = "log_loss",
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        tol: float = 1e-4,
        n_iter_no_change: int | None = 10,
        loss_threshold: float | None = None,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        random_state: Any = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.loss = loss
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.loss_threshold = loss_threshold
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _input_shape(self, x: Any, n_features: int) -> ImageShape:
        return 1, 1, n_features
