"""What `MLPClassifier` and `CNNClassifier` share: all but their parameters."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpubench import devices
from gpubench.engines.neural.cpu import engine as cpu
from gpubench.engines.neural.cpu import inference
from gpubench.engines.neural.epochs import diverged
from gpubench.engines.neural.model import Architecture, Network, initial_network
from gpubench.engines.neural.settings import read_settings
from gpubench.errors import InputError
from gpubench.estimators.base import Classifier, Rows, in_batches, shared_constraints
from gpubench.protocol import Array, ImageShape, current_observer


class NetworkClassifier(Classifier, ABC):
    # The other parameters are checked by `read_settings`, as they are for eager torch.
    _parameter_constraints: ClassVar[dict[str, Any]] = shared_constraints("cpu", "cuda", "mps")

    _model_name = "_network"

    random_state: Any
    _network: Network

    @abstractmethod
    def _input_shape(self, x: Any, n_features: int) -> ImageShape:
        """How the network reads a row of the training data `x`."""

    def fit(self, X: Any, y: Any) -> Self:
        layers, training = read_settings(self.get_params(deep=False))
        rows, labels = self._training_set(X, y)
        input_shape = self._input_shape(X, rows.shape[1])
        seed, observer = self._seed(), current_observer()
        start = initial_network(Architecture(layers, input_shape, len(self.classes_)), seed)
        if self.device == "cpu":
            # The threads wait for each other at every step, so more than the cores only hinder.
            threads = min(self._threads, devices.usable_cores())
            network, history = cpu.fit(start, rows, labels, training, seed, threads, observer)
        else:
            from gpubench.engines.neural.gpu import engine as gpu

            network, history = gpu.fit(start, rows, labels, training, seed, self.device, observer)
        if not all(np.isfinite(array).all() for array in (*network.weights, *network.biases)):
            raise diverged(len(history["loss"]), training)
        self._network, self.history_ = network, history
        self.n_iter_ = len(history["loss"])
        self.loss_curve_, self.loss_ = history["loss"], history["loss"][-1]
        return self

    def _seed(self) -> int:
        """An integer is used as it is, so that eager torch starts from the same weights."""
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, read-only: (inputs, outputs), after (height, width) for filters."""
        check_is_fitted(self)
        return [np.broadcast_to(array, array.shape) for array in self._network.weights]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases, read-only."""
        check_is_fitted(self)
        return [np.broadcast_to(array, array.shape) for array in self._network.biases]

    def predict(self, X: Any) -> Array:
        rows = self._unscanned_rows(X)
        best = in_batches(self._best_classes, rows, len(self.classes_))
        labels: Array = self.classes_.take(best)
        return labels

    def predict_log_proba(self, X: Any) -> Array:
        logits = self._logits(self._unscanned_rows(X))
        return log_softmax(logits.astype(np.float64, order="C"), axis=1)  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Array:
        chances: Array = np.exp(self.predict_log_proba(X))
        return chances

    def _best_classes(self, rows: Rows) -> Array:
        return inference.best_classes(self._logits(rows))

    def _logits(self, rows: Rows) -> Array:
        device = self._predict_device
        if device == "cpu":
            logits = inference.logits(self._network, rows, self._threads)
        else:
            from gpubench.engines.neural.gpu import engine as gpu

            logits = gpu.logits(self._network, rows, device, current_observer())
        if not np.isfinite(logits).all():
            raise InputError("Input X contains NaN, infinity or values too large for the network.")
        return logits

    def _unscanned_rows(self, x: Any) -> Rows:
        """Checked for all but NaN, which the engines find as they read, at no cost."""
        if self._is_plain(x):
            return x
        with config_context(assume_finite=True):
            return self._test_rows(x)
