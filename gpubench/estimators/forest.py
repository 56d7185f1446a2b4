"""The random forest classifier."""

import math
import sys
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from gpubench.engines.forest import cpu, traversal
from gpubench.engines.forest.model import CRITERIA, ForestProblem, Rules
from gpubench.errors import InputError
from gpubench.estimators.base import Classifier, Rows, in_batches, shared_constraints
from gpubench.protocol import Array, current_observer

_POSITIVE = Interval(Integral, 1, None, closed="left")
_FRACTION = Interval(RealNotInt, 0, 1, closed="right")
_MOST_DRAWS = 2**48
"""A larger bootstrap would give the same shares, in counts whose products overflow float32."""


class RandomForestClassifier(Classifier):
    """Bagged CART trees on random subsets of the features.

    The parameters mean what they do in `sklearn.ensemble.RandomForestClassifier`; `criterion` may
    also be "gain_ratio". A `random_state` gives the same forest on any number of threads.
    """

    _model_name = "_forest"
    _needs_triton = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [_POSITIVE],
        "criterion": [StrOptions(set(CRITERIA))],
        "max_depth": [_POSITIVE, None],
        "min_samples_split": [Interval(Integral, 2, None, closed="left"), _FRACTION],
        "min_samples_leaf": [_POSITIVE, Interval(RealNotInt, 0, 1, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "max_features": [_POSITIVE, _FRACTION, StrOptions({"sqrt", "log2"}), None],
        "min_impurity_decrease": [Interval(Real, 0, None, closed="left")],
        "bootstrap": ["boolean"],
        "max_samples": [_POSITIVE, Interval(RealNotInt, 0, None, closed="neither"), None],
        "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, None],
        **shared_constraints("cpu", "cuda"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        device: str = "cpu",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, labels = self._training_set(X, y)
        weights = self._weights(labels, sample_weight)
        problem = ForestProblem(
            labels,
            len(self.classes_),
            weights / weights.max() if np.ptp(weights) else None,
            self._draws(weights),
            self.class_weight == "balanced_subsample",
            self._rules(*rows.shape),
            check_random_state(self.random_state).randint(
                2**63, size=self.n_estimators, dtype="i8"
            ),
        )
        if self.device == "cuda":
            from gpubench.engines.forest.cuda import engine

            self._forest = engine.fit(rows, problem, current_observer())
        else:
            self._forest = cpu.fit(rows, problem, self._threads, current_observer())
        self.n_classes_ = len(self.classes_)
        return self

    def _weights(self, labels: Array, sample_weight: Any) -> Array:
        weights = self._sample_weights(sample_weight, labels)
        if self.class_weight == "balanced":
            totals = np.bincount(labels, weights)
            weights = weights * totals.mean() / np.where(totals > 0, totals, 1)[labels]
        elif isinstance(self.class_weight, dict):
            y = self.classes_[labels]
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            weights = self._sample_weights(weights * by_class[labels], labels)
        return weights

    def _draws(self, weights: Array) -> int | None:
        if not self.bootstrap:
            if self.max_samples is not None:
                raise InputError("max_samples needs bootstrap=True.")
            return None
        if self.max_samples is None:
            return len(weights)
        if isinstance(self.max_samples, Integral):
            return min(int(self.max_samples), _MOST_DRAWS)
        # scikit-learn reads a weight as a number of copies of its row. Weights that average under
        # 1 cannot mean that, and would leave a tree hardly any rows.
        copies = max(weights.sum(), np.count_nonzero(weights))
        return max(1, int(min(self.max_samples * copies, _MOST_DRAWS)))

    def _rules(self, count: int, features: int) -> Rules:
        def of_rows(value: float) -> int:
            return int(value) if isinstance(value, Integral) else math.ceil(value * count)

        drawn = self.max_features
        if isinstance(drawn, str):
            drawn = math.sqrt(features) if drawn == "sqrt" else math.log2(features)
        elif not isinstance(drawn, Integral):
            drawn = features * (drawn or 1)
        return Rules(
            CRITERIA[self.criterion],
            min(features, max(1, int(drawn))),
            int(self.max_depth or sys.maxsize),
            max(2, of_rows(self.min_samples_split)),
            of_rows(self.min_samples_leaf),
            float(self.min_weight_fraction_leaf),
            float(self.min_impurity_decrease),
        )

    def predict_proba(self, X: Any) -> Array:
        return self._class_shares(self._test_rows(X))

    def predict(self, X: Any) -> Array:
        winners = in_batches(self._winners, self._test_rows(X), self.n_classes_)
        return self.classes_[winners]

    def _class_shares(self, rows: Rows) -> Array:
        if self._predict_device == "cuda":
            from gpubench.engines.forest.cuda.traversal import CudaForestPredictor

            return self._predictor(CudaForestPredictor).class_shares(rows, current_observer())
        return traversal.class_shares(self._forest, rows, self._threads)

    def _winners(self, rows: Rows) -> Array:
        if self._predict_device == "cuda":
            return self._class_shares(rows).argmax(axis=1)  # type: ignore[no-any-return]
        return traversal.winners(self._forest, rows, self._threads)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the decrease in impurity, averaged over the trees."""
        check_is_fitted(self)
        importances = self._forest.importances
        return importances / (importances.sum() or 1)
