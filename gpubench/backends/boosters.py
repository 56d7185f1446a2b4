"""What LightGBM and XGBoost share, as they are set up to grow scikit-learn's trees.

All three libraries give a leaf the value `-learning_rate * G / (H + l2)`, where G and H are the
sums of the loss's gradient and hessian over the leaf's rows, and split the leaf that gains most.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from gpubench.backends.base import ModelSpec
from gpubench.errors import UnavailableError
from gpubench.protocol import Array

MAX_LEVELS = 255
"""Of a categorical column. scikit-learn lets a split send any number of them to one side."""
_MIN_HESSIAN = 1e-3
"""Of a leaf. scikit-learn has this limit built in."""
_TRANSLATED = {
    "class_weight",
    "l2_regularization",
    "learning_rate",
    "max_bins",
    "max_depth",
    "max_features",
    "max_iter",
    "max_leaf_nodes",
    "min_samples_leaf",
}


@dataclass(frozen=True)
class LeafRule:
    """The settings that act on the hessian, in a library's own scale."""

    learning_rate: float
    l2: float
    min_hessian: float


class Booster(ABC):
    """Encodes the labels, weighs the classes, and answers as scikit-learn does."""

    library: ClassVar[str]

    def __init__(self, spec: ModelSpec) -> None:
        for name, value in spec.params.items():
            if name not in _TRANSLATED and value is not None and value is not False:
                raise UnavailableError(f"{self.library} has no counterpart of {name}={value!r}")
        self.spec = spec

    def fit(self, x: Array, y: Array) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        weighting = self.spec.params["class_weight"]
        weights = None if weighting is None else compute_sample_weight(weighting, labels)
        self.arguments_ = self._translate(*x.shape)
        self.model_ = self._train(x, labels, weights)
        return self

    def predict(self, x: Array) -> Array:
        labels: Array = self.classes_[self.predict_proba(x).argmax(axis=1)]
        return labels

    def predict_proba(self, x: Array) -> Array:
        shares = self._probabilities(x)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares

    def _leaf_rule(self, hessian_factor: float) -> LeafRule:
        """For a library that multiplies the hessian by a factor when there are over two classes.

        Multiplying these three by it as well gives every leaf its value back. All gains shrink by
        that same factor, so the same splits win.
        """
        params, factor = self.spec.params, hessian_factor if len(self.classes_) > 2 else 1
        return LeafRule(
            factor * params["learning_rate"],
            factor * params["l2_regularization"],
            factor * _MIN_HESSIAN,
        )

    def _features_per_split(self, n_features: int) -> int:
        """scikit-learn rounds `max_features` up."""
        return math.ceil(float(self.spec.params["max_features"]) * n_features)

    @abstractmethod
    def _translate(self, n_rows: int, n_features: int) -> dict[str, Any]:
        """The library's own parameters."""

    @abstractmethod
    def _train(self, x: Array, labels: Array, weights: Array | None) -> Any: ...

    @abstractmethod
    def _probabilities(self, x: Array) -> Array:
        """Of shape (rows, classes), or for two classes (rows,) with those of the second."""
