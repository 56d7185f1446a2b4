"""Gradient-boosted trees, with the parameters of scikit-learn's histogram boosting."""

from collections.abc import Collection
from typing import Any

from gpubench.families.base import (
    Family,
    InputForm,
    LogUniform,
    Params,
    ParityRule,
    Rehearsal,
    SearchSpace,
)

_REHEARSED_ROUNDS = 2
_NOT_SETTINGS = {"categorical_features", "loss", "verbose", "warm_start"}
"""The data says which columns are categories, and the other three leave nothing to compare."""


class BoostedTrees(Family):
    recipes = {
        "gbt": {
            "max_iter": 100,
            "learning_rate": 0.1,
            "max_leaf_nodes": 31,
            "max_depth": None,
            # scikit-learn by itself asks for 20 rows in a leaf, which XGBoost cannot count. A
            # penalty restrains small leaves too, and means the same in every library.
            "min_samples_leaf": 1,
            "l2_regularization": 1.0,
            "max_features": 1.0,
            "max_bins": 255,
            "class_weight": None,
            "early_stopping": False,
        }
    }
    # Each library places its own bins, so the trees are alike but not the same.
    parity = ParityRule.AVERAGED
    quickest = ("lightgbm", "xgboost")
    form = InputForm.CODES
    quick_changes = {"max_iter": 10, "max_leaf_nodes": 8}

    def search_space(self, spread: float) -> SearchSpace:
        return SearchSpace(
            {"max_iter": 100, "learning_rate": 0.1, "max_leaf_nodes": 31},
            {
                "max_iter": [100, 200, 300],
                "learning_rate": LogUniform(0.03, 0.3),
                "max_leaf_nodes": [6, 15, 31, 63, 127],
                "l2_regularization": LogUniform(0.1, 30),
                "max_features": [0.3, 0.6, 1.0],
            },
        )

    def template(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier()

    def parameter_names(self) -> Collection[str]:
        return set(super().parameter_names()) - _NOT_SETTINGS

    def rehearsal(self, params: Params, n_rows: int) -> Rehearsal:
        return Rehearsal({**params, "max_iter": min(params["max_iter"], _REHEARSED_ROUNDS)})
