"""sklearnex's classifiers, set up to train the same model as scikit-learn's, or refused.

It takes all of scikit-learn's parameters, but oneDAL, which does its work, reads some otherwise.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gpubench.backends import accelerated
from gpubench.backends.sklearn_logistic import Float64Logistic
from gpubench.backends.sklearnex_fallbacks import NotesFallbacks
from gpubench.errors import UnavailableError
from gpubench.protocol import Array

_LIBRARY = "sklearnex"


class _SklearnexModel(NotesFallbacks):
    translated: Mapping[str, Any] = {}
    """The settings that the last fit was given in place of the estimator's own."""


class SklearnexSVC(_SklearnexModel):
    def __init__(self, estimator: Any, threads: int) -> None:
        super().__init__(estimator, threads)
        params = estimator.get_params()
        accelerated.refuse_iteration_limit(_LIBRARY, params)
        if params["gamma"] == 0 and params["kernel"] != "linear":
            raise UnavailableError(f"{_LIBRARY} has no setting gamma=0: it divides by gamma")
        if params["tol"] >= 1:
            raise UnavailableError(f"{_LIBRARY} has no setting tol={params['tol']}, only below 1")
        self._least_dtype = accelerated.svm_dtype(params)

    def fit(self, x: Array, y: Array) -> Self:
        return super().fit(self._precise_enough(x), y)

    def _answer(self, method: str, x: Array) -> Array:
        return super()._answer(method, self._precise_enough(x))

    def _precise_enough(self, x: Array) -> Array:
        return x if self._least_dtype is np.float32 else np.asarray(x, self._least_dtype)


class SklearnexForest(_SklearnexModel):
    def __init__(self, estimator: Any, threads: int) -> None:
        super().__init__(estimator, threads)
        params = estimator.get_params()
        if _falls_back(params):
            return
        accelerated.refuse_row_counts(_LIBRARY, params)
        if params["class_weight"] is not None:
            raise UnavailableError(
                f"{_LIBRARY} has no counterpart of class_weight={params['class_weight']!r}: its "
                "forest applies the weights in another way than scikit-learn's"
            )

    def fit(self, x: Array, y: Array) -> Self:
        asked = self.estimator.get_params()
        self.translated = _shares_of_all_rows(asked, len(x))
        self.estimator.set_params(**self.translated)
        try:
            return super().fit(x, y)
        finally:
            # Or another fit would translate them again.
            self.estimator.set_params(**{name: asked[name] for name in self.translated})


class SklearnexLogistic(_SklearnexModel, Float64Logistic):
    """oneDAL computes the loss, on `n_jobs` threads. The solver is SciPy's, on those of BLAS."""


def _falls_back(params: Mapping[str, Any]) -> bool:
    """Whether sklearnex hands the fit to scikit-learn, which reads every setting rightly."""
    by_subsample = params["bootstrap"] and params["class_weight"] == "balanced_subsample"
    return bool(params["criterion"] != "gini" or by_subsample)


def _shares_of_all_rows(params: Mapping[str, Any], n_rows: int) -> dict[str, float]:
    """The limits that are shares of a tree's draws to scikit-learn, and of all rows to oneDAL."""
    draws = accelerated.draws_per_tree(params, n_rows)
    if draws >= n_rows or _falls_back(params):  # With more draws than rows it falls back too.
        return {}
    shares = {"min_impurity_decrease": params["min_impurity_decrease"] * draws / n_rows}
    if params["min_weight_fraction_leaf"]:
        # Half a draw less, so that rounding cannot ask for one more.
        least = accelerated.draws_per_leaf(params, n_rows) - 0.5
        shares["min_weight_fraction_leaf"] = least / n_rows
    return shares
