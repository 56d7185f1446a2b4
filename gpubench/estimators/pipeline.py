"""The two steps of the pipeline that `gpubench choose --save` writes."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if

from gpubench.data.preparation import Preparation
from gpubench.protocol import Array, Estimator


class PreparedRows(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Prepares raw rows as the training rows were. It is fitted already, and `fit` keeps it so."""

    def __init__(self, preparation: Preparation, as_codes: bool = False) -> None:
        self.preparation, self.as_codes = preparation, as_codes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"PreparedRows({self.preparation.cell_columns} columns)"

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Array:
        rows = self.preparation.transform(X)
        return self.preparation.with_codes(rows) if self.as_codes else rows


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


class WithOwnLabels(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Gives `model` the numbers of the classes, as a run does, and answers with their labels."""

    def __init__(self, model: Estimator) -> None:
        self.model: Any = model

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.model.fit(X, numbers)
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[np.ravel(self.model.predict(X)).astype(np.intp)])

    @_model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self.model.predict_proba(X))

    @_model_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        return np.asarray(self.model.decision_function(X))
