"""The support vector classifier."""

import sys
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import _ovr_decision_function

from gpubench.engines.svm import cpu
from gpubench.engines.svm.model import KERNELS, Kernel, Problem
from gpubench.errors import InputError
from gpubench.estimators.base import Classifier, Rows, shared_constraints
from gpubench.protocol import Array, current_observer

MAX_CLASSES = 1000
"""Time and memory grow with the number of pairs of classes."""
_BATCH_VALUES = 1 << 23


class SVC(Classifier):
    """A kernel SVM, one against one, that solves libsvm's problem to libsvm's tolerance.

    The parameters and fitted attributes mean what they do in `sklearn.svm.SVC`. `cache_size`, in
    MiB, is the budget for kernel rows over all threads. The fit uses no random numbers.
    """

    _dtypes = ("float64", "float32")
    _model_name = "_model"
    _needs_triton = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "C": [Interval(Real, 0, None, closed="right")],
        "kernel": [StrOptions(set(KERNELS))],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        **shared_constraints("cpu", "cuda"),
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, labels = self._training_set(X, y)
        if len(self.classes_) > MAX_CLASSES:
            count = len(self.classes_)
            raise InputError(f"y holds {count} classes; the SVM takes at most {MAX_CLASSES}.")
        problem = Problem(
            labels,
            len(self.classes_),
            self._costs(labels, sample_weight),
            self._kernel(rows),
            float(self.tol),
            sys.maxsize if self.max_iter == -1 else int(self.max_iter),
            int(self.cache_size * 2**20),
        )
        if self.device == "cuda":
            from gpubench.engines.svm.cuda import engine

            self._model = engine.fit(rows, problem, current_observer())
        else:
            self._model = cpu.fit(rows, problem, self._threads, current_observer())
        self.n_iter_ = self._model.iterations
        if self.n_iter_.max() >= problem.max_iter:
            message = f"The solver stopped at max_iter={self.max_iter}, before it converged."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _costs(self, labels: Array, sample_weight: Any) -> Array:
        self.class_weight_ = (
            np.ones(len(self.classes_))
            if self.class_weight is None
            else compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_[labels]
            )
        )
        weights = self.class_weight_[labels] * self._sample_weights(sample_weight, labels)
        weightless = self.classes_[np.bincount(labels, weights) <= 0]
        if len(weightless):
            raise InputError(f"No row of class {weightless[0]} has a positive weight.")
        # An infinite C is a hard margin; the product must not turn a zero weight into NaN.
        return np.multiply(weights, self.C, out=weights, where=weights > 0)

    def _kernel(self, rows: Rows) -> Kernel:
        if self.kernel == "linear":
            return Kernel("linear")
        if isinstance(self.gamma, str):
            variance = _variance(rows) if self.gamma == "scale" else 1.0
            gamma = 1 / (rows.shape[1] * variance) if variance else 1.0
        else:
            gamma = float(self.gamma)
        return Kernel(self.kernel, gamma, float(self.coef0), int(self.degree))

    def predict(self, X: Any) -> Array:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        rank = self._one_against_rest if self.break_ties else self._votes
        winners = self._decide(X, lambda decisions: rank(decisions).argmax(axis=1))
        return self.classes_[winners]

    def decision_function(self, X: Any) -> Array:
        """Shaped and signed as in scikit-learn."""

        def shape(decisions: Array) -> Array:
            if len(self.classes_) == 2:
                return -decisions[:, 0]
            ovo = self.decision_function_shape == "ovo"
            return decisions if ovo else self._one_against_rest(decisions)

        return self._decide(X, shape)

    def _decide(self, x: Any, reduce: Callable[[Array], Array]) -> Array:
        """Reduce the pairs' decisions batch by batch, so that memory stays bounded."""
        rows = self._test_rows(x)
        size = max(256, _BATCH_VALUES // max(rows.shape[1], len(self._model.intercepts)))
        batches = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate([reduce(self._decisions(batch)) for batch in batches])

    def _decisions(self, rows: Rows) -> Array:
        if self._predict_device == "cuda":
            from gpubench.engines.svm.cuda import engine

            return self._predictor(engine.Predictor).decisions(rows, current_observer())
        return self._predictor(cpu.Predictor).decisions(rows, self._threads)

    def _votes(self, decisions: Array) -> Array:
        count = len(self.classes_)
        won = decisions > 0
        votes = np.zeros((len(decisions), count), np.int16)
        for first in range(count - 1):
            own, won = won[:, : count - 1 - first], won[:, count - 1 - first :]
            votes[:, first] += own.sum(axis=1, dtype=np.int16)
            votes[:, first + 1 :] += ~own
        return votes

    def _one_against_rest(self, decisions: Array) -> Array:
        return _ovr_decision_function(decisions < 0, -decisions, len(self.classes_))  # type: ignore[no-any-return]

    @property
    def _sign(self) -> int:
        """scikit-learn turns a two-class model round, to be positive for the second class."""
        return -1 if len(self.classes_) == 2 else 1

    @property
    def support_(self) -> Array:
        return self._model.support

    @property
    def support_vectors_(self) -> Array:
        return self._model.vectors

    @property
    def n_support_(self) -> Array:
        return self._model.n_support

    @property
    def dual_coef_(self) -> Array:
        return self._sign * self._model.coefficients

    @property
    def intercept_(self) -> Array:
        return self._sign * self._model.intercepts

    @property
    def coef_(self) -> Array:
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        by_pair = np.zeros((len(self.intercept_), len(self.support_)))
        np.put_along_axis(by_pair, self._model.coefficient_pairs(), self.dual_coef_, axis=0)
        return by_pair @ self.support_vectors_


def _variance(rows: Rows) -> float:
    """Of all values, on either device, with no temporary the size of `rows`."""
    mean, count = float(rows.mean()), len(rows) * int(rows.shape[1])
    batches = gen_batches(len(rows), max(1, (1 << 20) // rows.shape[1]))
    return sum(float(((rows[batch] - mean) ** 2).sum()) for batch in batches) / count
