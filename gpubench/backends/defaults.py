"""What a recipe leaves unsaid, under scikit-learn's names. Libraries' own defaults differ."""

from collections.abc import Mapping
from typing import Any

SVM: Mapping[str, Any] = {
    "C": 1.0,
    "kernel": "rbf",
    "degree": 3,
    "gamma": "scale",
    "coef0": 0.0,
    "tol": 1e-3,
    "max_iter": -1,
    "class_weight": None,
    "decision_function_shape": "ovr",
    "break_ties": False,
}
FOREST: Mapping[str, Any] = {
    "n_estimators": 100,
    "criterion": "gini",
    "max_depth": None,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
    "max_features": "sqrt",
    "bootstrap": True,
    "max_samples": None,
    "class_weight": None,
}
