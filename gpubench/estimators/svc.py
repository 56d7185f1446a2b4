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

from gpubench.engines.svm import cpu
from gpubench.engines.svm.model import KERNELS, Kernel, SvmProblem
from gpubench.engines.svm.prediction import count_votes
from gpubench.engines.threads import Team
from gpubench.errors import InputError
from gpubench.estimators.base import Classifier, Rows, in_batches, shared_constraints
from gpubench.protocol import Array, current_observer

MAX_CLASSES = 1000
"""Time and memory grow with the number of pairs of classes."""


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
        problem = SvmProblem(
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
        if self.gamma == "scale":
            gamma = _scaled_gamma(rows)
        else:
            gamma = 1 / rows.shape[1] if self.gamma == "auto" else float(self.gamma)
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
            return np.ascontiguousarray(decisions if ovo else self._one_against_rest(decisions))

        return self._decide(X, shape)

    def _decide(self, x: Any, reduce: Callable[[Array], Array]) -> Array:
        """Reduce the pairs' decisions batch by batch, so that memory stays bounded."""
        rows = self._test_rows(x)
        width = max(rows.shape[1], len(self._model.intercepts))
        return in_batches(lambda batch: reduce(self._decisions(batch)), rows, width)

    def _decisions(self, rows: Rows) -> Array:
        if self._predict_device == "cuda":
            from gpubench.engines.svm.cuda import engine

            return self._predictor(engine.CudaSvmPredictor).decisions(rows, current_observer())
        with Team(self._threads) as team:
            return self._predictor(cpu.SvmPredictor).decisions(rows, team)

    def _votes(self, decisions: Array) -> Array:
        return count_votes(decisions, len(self.classes_), first_wins_ties=False)[0]

    def _one_against_rest(self, decisions: Array) -> Array:
        """The votes, and the margins squeezed to under a third of a vote, as in scikit-learn."""
        votes, margins = count_votes(decisions, len(self.classes_), first_wins_ties=True)
        return votes + margins / (3 * (abs(margins) + 1))  # type: ignore[no-any-return]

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
        model = self._model
        moved = model.linear_weights() @ model.origin if model.kernel.name == "linear" else 0
        intercepts: Array = self._sign * (model.intercepts - moved)
        return intercepts

    @property
    def coef_(self) -> Array:
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._sign * self._model.linear_weights()


def _scaled_gamma(rows: Rows) -> float:
    """1 / (features * the variance of all values), summed in float64 on either device."""
    count, features = rows.shape
    on_host = isinstance(rows, np.ndarray)
    # Taking one of the values from all keeps the two sums from cancelling under a far offset.
    first, total, squares = float(rows[0, 0]), 0.0, 0.0
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for batch in gen_batches(count, max(1, (1 << 16 if on_host else 1 << 24) // features)):
            if on_host:
                part = np.subtract(rows[batch], first, dtype=np.float64)
            else:
                part = rows[batch].double() - first
            total += float(part.sum())
            part *= part
            squares += float(part.sum())
        mean = np.float64(total) / (count * features)
        gamma = float(1 / (squares / count - features * mean * mean))
    if 1e-290 < gamma < 1e290:
        return gamma
    if rows.min() == rows.max():
        return 1.0
    raise InputError("The variance of X is beyond float64, so gamma='scale' has no value. Scale X.")
