"""LightGBM, set up to grow the trees of scikit-learn's histogram boosting."""

from __future__ import annotations

from typing import Any

import lightgbm
import numpy as np

from gpubench.backends.boosters import MAX_LEVELS, Booster
from gpubench.errors import UnavailableError
from gpubench.protocol import Array

_MOST_LEAVES = 131_072
_HISTOGRAM_MEGABYTES = 2048
"""By itself it sets a histogram aside for every leaf that a tree may have, however many."""
# scikit-learn's way with categories: it sorts the levels that have 10 rows or more, even if there
# are few, and adds no penalty of its own.
_CATEGORIES = {
    "max_cat_to_onehot": 1,
    "max_cat_threshold": MAX_LEVELS,
    "cat_smooth": 10.0,
    "cat_l2": 0.0,
    "min_data_per_group": 1,
}


class LightgbmBooster(Booster):
    library = "LightGBM"

    def _translate(self, n_rows: int, n_features: int) -> dict[str, Any]:
        params, n_classes = self.spec.params, len(self.classes_)
        leaf = self._leaf_rule(hessian_factor=n_classes / max(1, n_classes - 1))
        least_rows = params["min_samples_leaf"]
        return {
            "objective": "multiclass" if n_classes > 2 else "binary",
            "num_class": n_classes if n_classes > 2 else 1,
            "boost_from_average": True,
            "num_iterations": params["max_iter"],
            "learning_rate": leaf.learning_rate,
            "lambda_l2": leaf.l2,
            "min_sum_hessian_in_leaf": leaf.min_hessian,
            "num_leaves": self._leaves(n_rows),
            "histogram_pool_size": _HISTOGRAM_MEGABYTES,
            "max_depth": params["max_depth"] or -1,
            # It estimates a leaf's rows from their share of the hessian, so even a limit of 1
            # would forbid leaves of rows that are already well fitted.
            "min_data_in_leaf": least_rows if least_rows > 1 else 0,
            "feature_fraction_bynode": self._features_per_split(n_features) / n_features,
            "max_bin": params["max_bins"],
            "min_data_in_bin": 1,
            **_CATEGORIES,
            "num_threads": self.spec.threads,
            "seed": self.spec.seed,
            # By itself it times two ways to sum histograms, so a seed would not fix the model.
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }

    def _leaves(self, n_rows: int) -> int:
        """It needs a number, so without `max_leaf_nodes` this is the most that a tree can have."""
        leaves, depth = self.spec.params["max_leaf_nodes"], self.spec.params["max_depth"]
        most: int = min(n_rows, leaves or n_rows, 2 ** int(depth) if depth else n_rows)
        if most > _MOST_LEAVES:
            raise UnavailableError(
                f"LightGBM has no trees of more than {_MOST_LEAVES:,} leaves; set max_leaf_nodes"
            )
        return most

    def _train(self, x: Array, labels: Array, weights: Array | None) -> Any:
        categorical = list(self.spec.categorical)
        rows = lightgbm.Dataset(x, labels, weight=weights, categorical_feature=categorical)
        return lightgbm.train(self.arguments_, rows)

    def _probabilities(self, x: Array) -> Array:
        return np.asarray(self.model_.predict(x, num_threads=self.spec.threads))
