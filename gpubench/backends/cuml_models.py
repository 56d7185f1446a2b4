"""cuML's classifiers behind our protocol, set up to train the same model as scikit-learn's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from gpubench.backends import accelerated
from gpubench.backends.cupy_arrays import upload
from gpubench.backends.defaults import FOREST, SVM
from gpubench.errors import InputError, UnavailableError
from gpubench.families.registry import recipe
from gpubench.protocol import Array

_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}
_BINS = 256
"""cuML's default of 128 would merge the levels of 8-bit data."""
_LBFGS_MEMORY = 10
"""The steps that scikit-learn's solver remembers. cuML's default is 5."""


class _CumlModel(ABC):
    """Encodes the labels, moves the arrays, and waits for the device."""

    defaults: ClassVar[Mapping[str, Any]]
    """The parameters that cuML has a counterpart for, under scikit-learn's names."""
    _dtype: type = np.float32
    """Of the rows, and so of cuML's arithmetic."""

    def __init__(self, params: Mapping[str, Any], seed: int) -> None:
        if lacking := sorted(params.keys() - self.defaults.keys()):
            raise UnavailableError(f"cuML has no counterpart of {', '.join(lacking)}.")
        self.params = {**self.defaults, **params}
        self.seed = seed
        if self.params["class_weight"] == "balanced_subsample":
            raise UnavailableError("cuML has no class_weight='balanced_subsample'.")

    def fit(self, x: Array, y: Array) -> Self:
        import cupy

        self.classes_, labels = np.unique(y, return_inverse=True)
        rows, on_device = upload(x, self._dtype), upload(labels, np.int32)
        self.arguments_ = {
            **self._translate(rows),
            **self._weighting(y),
            # With several classes, scikit-learn's wrapper inside SVC needs NumPy arrays back.
            "output_type": "numpy",
        }
        self.model_ = self._build(self.arguments_).fit(rows, on_device)
        cupy.cuda.runtime.deviceSynchronize()
        return self

    def predict(self, x: Array) -> Array:
        labels: Array = self.classes_[self._predict_indices(x)]
        return labels

    def _predict_indices(self, x: Array) -> Array:
        return np.asarray(self.model_.predict(upload(x, self._dtype)), np.intp)

    def _weighting(self, y: Array) -> dict[str, Any]:
        """The arguments that weigh the classes, which cuML knows by their numbers."""
        if self.params["class_weight"] is None:
            return {"class_weight": None}
        weights = compute_class_weight(self.params["class_weight"], classes=self.classes_, y=y)
        return {"class_weight": dict(enumerate(weights.tolist()))}

    @abstractmethod
    def _translate(self, rows: Any) -> dict[str, Any]: ...

    @abstractmethod
    def _build(self, arguments: Mapping[str, Any]) -> Any: ...


class CumlSVC(_CumlModel):
    defaults: ClassVar[Mapping[str, Any]] = {**SVM, "cache_size": 1024.0}

    def __init__(self, params: Mapping[str, Any], seed: int) -> None:
        super().__init__(params, seed)
        accelerated.refuse_iteration_limit("cuML", self.params)
        self._dtype = accelerated.svm_dtype(self.params)

    def _translate(self, rows: Any) -> dict[str, Any]:
        params = {name: value for name, value in self.params.items() if name != "break_ties"}
        # cuML would work out "scale" anew for each pair, and train another model for "ovr".
        return params | {
            "gamma": self._gamma(rows),
            "decision_function_shape": "ovo",
            "random_state": self.seed,
        }

    def _gamma(self, rows: Any) -> float:
        gamma, n_features = self.params["gamma"], int(rows.shape[1])
        if gamma == "scale":
            variance = float(rows.var(dtype=np.float64))
            return 1 / (n_features * variance) if variance else 1.0
        return 1 / n_features if gamma == "auto" else float(gamma)

    def _build(self, arguments: Mapping[str, Any]) -> Any:
        from cuml.svm import SVC

        return SVC(**arguments)

    def _predict_indices(self, x: Array) -> Array:
        if len(self.classes_) == 2 or self.params["break_ties"]:
            return super()._predict_indices(x)
        # The scores are votes plus a confidence below 1/3. Without it, a tie goes to the first
        # class, as in libsvm.
        winners: Array = np.rint(self.decision_function(x)).argmax(axis=1)
        return winners

    def decision_function(self, x: Array) -> Array:
        # The rows stay on the host: with several classes, cuML would copy them back anyway.
        return np.asarray(self.model_.decision_function(np.asarray(x, self._dtype)))


class _CumlWithProbabilities(_CumlModel):
    def predict_proba(self, x: Array) -> Array:
        return np.asarray(self.model_.predict_proba(upload(x, self._dtype)))


class CumlForest(_CumlWithProbabilities):
    defaults = FOREST

    def __init__(self, params: Mapping[str, Any], seed: int) -> None:
        super().__init__(params, seed)
        if self.params["criterion"] not in _CRITERIA:
            raise UnavailableError(f"cuML has no criterion {self.params['criterion']!r}.")
        if self.params["min_impurity_decrease"]:
            raise UnavailableError(
                "cuML has no counterpart of min_impurity_decrease: its own is not weighted by the "
                "node's share of the rows."
            )
        accelerated.refuse_row_counts("cuML", self.params)
        if self.params["bootstrap"]:
            return
        if self.params["max_samples"] is not None:  # cuML would ignore it.
            raise InputError("max_samples needs bootstrap=True.")
        if self.params["min_weight_fraction_leaf"] and self.params["class_weight"] is not None:
            raise UnavailableError(
                "cuML has no counterpart of min_weight_fraction_leaf with class weights and no "
                "bootstrap: it limits a leaf's rows, not their weight."
            )

    def _translate(self, rows: Any) -> dict[str, Any]:
        n_rows, n_features = rows.shape
        # cuML tells a count from a share by `isinstance(value, int)`, which NumPy's integers fail.
        params: dict[str, Any] = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.params.items()
        }
        draws = accelerated.draws_per_tree(params, n_rows)
        if draws > n_rows:
            raise UnavailableError(f"cuML has no max_samples above the {n_rows:,} training rows.")
        tried = _features_per_split(params["max_features"], n_features)
        leaf = params["min_samples_leaf"]
        leaf_rows = leaf if isinstance(leaf, int) else math.ceil(leaf * n_rows)
        renamed = ("criterion", "min_weight_fraction_leaf")
        return {name: value for name, value in params.items() if name not in renamed} | {
            "split_criterion": _CRITERIA[params["criterion"]],
            # cuML rounds a share to the nearest count, and scikit-learn rounds it down.
            "max_samples": draws / n_rows,
            # cuML counts a leaf's draws, and those are its weight.
            "min_samples_leaf": max(leaf_rows, accelerated.draws_per_leaf(params, n_rows)),
            # cuML truncates a float32 share times the width, so an exact share can lose one.
            "max_features": min(1.0, (tried + 0.5) / n_features),
            "n_bins": min(_BINS, n_rows),
            "n_streams": 4,
            "random_state": self.seed,
        }

    def _build(self, arguments: Mapping[str, Any]) -> Any:
        from cuml.ensemble import RandomForestClassifier

        return RandomForestClassifier(**arguments)


class CumlLogistic(_CumlWithProbabilities):
    defaults = recipe("logreg").params
    _dtype = np.float64  # As on the CPU, where L-BFGS stalls in float32.

    def __init__(self, params: Mapping[str, Any], seed: int) -> None:
        super().__init__(params, seed)
        if self.params["solver"] != "lbfgs":
            raise UnavailableError(f"cuML has no solver {self.params['solver']!r}, only L-BFGS.")

    def _translate(self, rows: Any) -> dict[str, Any]:
        return self.params | {
            "solver": "qn",
            "penalty": "l2",
            "penalty_normalized": True,
            "lbfgs_memory": _LBFGS_MEMORY,
        }

    def _weighting(self, y: Array) -> dict[str, Any]:
        """cuML divides its loss by the rows' total weight, but its gradient by their number.

        The two agree if the weights average 1. Moving their mean into C keeps the optimum.
        """
        if (weights := super()._weighting(y)["class_weight"]) is None:
            return {"class_weight": None}
        counts = np.unique(y, return_counts=True)[1]
        mean = float(np.average(list(weights.values()), weights=counts))
        return {
            "class_weight": {label: weight / mean for label, weight in weights.items()},
            "C": self.params["C"] * mean,
        }

    def _build(self, arguments: Mapping[str, Any]) -> Any:
        from cuml.linear_model import LogisticRegression

        return LogisticRegression(**arguments)


def _features_per_split(setting: str | float | None, n_features: int) -> int:
    if isinstance(setting, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[setting](n_features)))
    if isinstance(setting, Integral):
        return int(setting)
    return n_features if setting is None else max(1, int(setting * n_features))
