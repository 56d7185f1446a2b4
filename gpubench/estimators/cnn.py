"""The convolutional network."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpubench.engines.neural.model import resolve_image_shape
from gpubench.engines.neural.settings import sizes
from gpubench.errors import InputError
from gpubench.estimators.base import Rows
from gpubench.estimators.network import NetworkClassifier
from gpubench.protocol import ImageShape


class CNNClassifier(NetworkClassifier):
    """Unpadded convolutions, each with a ReLU and a pool, then dropout and dense ReLU layers.

    X holds images, (n, height, width[, channels]), or their flattened rows. The defaults are the
    paper's network. The parameters of training are those of `MLPClassifier`.

    conv_channels, kernel_sizes : sequences of int
        An entry for each convolution. A kernel or pool that is larger than its input shrinks.
    hidden_layer_sizes : sequence of int
    pool_sizes : int or sequence of int
        2 for a 2x2 pool and 1 for none, after all convolutions or after each.
    pooling : "max" or "mean"
    dropout : float
        The share of the last pool's values that is dropped in training.
    shift, rotation, zoom : float
        Each time an image is trained on, it is moved by up to `shift` pixels along each axis,
        turned by up to `rotation` degrees and scaled by 1 - `zoom` to 1 + `zoom`, at random.
        Zeros fill the edges.
    image_shape : (height, width[, channels]) or None
        What a flat row holds. None takes it for a grey square, else for a colour square, else for
        one line of pixels. `image_shape_` is the shape that was used.
    """

    def __init__(
        self,
        conv_channels: Sequence[int] = (30, 15),
        kernel_sizes: Sequence[int] = (5, 3),
        hidden_layer_sizes: Sequence[int] | int = (128, 50),
        *,
        pool_sizes: Sequence[int] | int = 2,
        pooling: str = "max",
        dropout: float = 0.2,
        shift: float = 0.0,
        rotation: float = 0.0,
        zoom: float = 0.0,
        image_shape: Sequence[int] | None = None,
        loss: str = "log_loss",
        solver: str = "adam",
        alpha: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        max_iter: int = 10,
        shuffle: bool = True,
        tol: float = 1e-4,
        n_iter_no_change: int | None = None,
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
        self.conv_channels = conv_channels
        self.kernel_sizes = kernel_sizes
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pool_sizes = pool_sizes
        self.pooling = pooling
        self.dropout = dropout
        self.shift = shift
        self.rotation = rotation
        self.zoom = zoom
        self.image_shape = image_shape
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

    @property
    def image_shape_(self) -> ImageShape:
        check_is_fitted(self)
        return self._network.architecture.input_shape

    def _input_shape(self, x: Any, n_features: int) -> ImageShape:
        if not sizes("conv_channels", self.conv_channels):
            raise InputError("conv_channels is empty. MLPClassifier has no convolutions.")
        given = _images(x)[1] if self.image_shape is None else self.image_shape
        shape = resolve_image_shape(given, n_features)
        _check_images(x, shape)
        return shape

    def _rows(self, x: Any, device: str, reset: bool) -> Rows:
        if not reset:
            _check_images(x, self._network.architecture.input_shape)
        return super()._rows(_images(x)[0], device, reset)


def _images(x: Any) -> tuple[Any, tuple[int, ...] | None]:
    """Images as flat rows, with their shape. Anything else is passed on, with None."""
    if isinstance(x, list | tuple):
        x = np.asarray(x)
    shape = tuple(getattr(x, "shape", ()))
    if len(shape) < 3:
        return x, None
    if len(shape) > 4:
        raise InputError(f"X must be (n, height, width[, channels]) or flat rows, not {shape}.")
    return x.reshape(shape[0], math.prod(shape[1:])), shape[1:]


def _check_images(x: Any, expected: ImageShape) -> None:
    found = _images(x)[1]
    if found and (*found, 1)[:3] != expected:
        raise InputError(f"X holds images of {found}, but (height, width, channels) is {expected}.")
