"""XGBoost, set up to grow the trees of scikit-learn's histogram boosting."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import xgboost

from gpubench.backends import cupy_arrays
from gpubench.backends.base import ModelSpec
from gpubench.backends.boosters import MAX_LEVELS, Booster
from gpubench.errors import UnavailableError
from gpubench.protocol import Array


class XgboostBooster(Booster):
    library = "XGBoost"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if (rows := spec.params["min_samples_leaf"]) > 1:
            raise UnavailableError(
                f"XGBoost has no counterpart of min_samples_leaf={rows}: it limits a leaf's "
                "hessian, which shrinks as the model learns, and not its rows"
            )

    def _translate(self, n_rows: int, n_features: int) -> dict[str, Any]:
        params, n_classes = self.spec.params, len(self.classes_)
        leaf = self._leaf_rule(hessian_factor=2)
        several = {"objective": "multi:softprob", "num_class": n_classes}
        # With no `base_score` it starts from the classes' shares, as scikit-learn does.
        return {
            **(several if n_classes > 2 else {"objective": "binary:logistic"}),
            "tree_method": "hist",
            "grow_policy": "lossguide",
            "learning_rate": leaf.learning_rate,
            "reg_lambda": leaf.l2,
            "min_child_weight": leaf.min_hessian,
            "max_leaves": params["max_leaf_nodes"] or 0,
            "max_depth": params["max_depth"] or 0,
            # It truncates a float32 share times the width, so an exact share can lose one.
            "colsample_bynode": min(1.0, (self._features_per_split(n_features) + 0.5) / n_features),
            "max_bin": params["max_bins"],
            "max_cat_to_onehot": 1,
            "max_cat_threshold": MAX_LEVELS,
            "device": self.spec.device,
            "nthread": self.spec.threads,
            "seed": self.spec.seed,
        }

    def _train(self, x: Array, labels: Array, weights: Array | None) -> Any:
        spec, categorical = self.spec, set(self.spec.categorical)
        rows = xgboost.QuantileDMatrix(
            self._on_device(x),
            labels,
            weight=weights,
            feature_types=["c" if column in categorical else "q" for column in range(x.shape[1])],
            enable_categorical=True,
            max_bin=spec.params["max_bins"],
            nthread=spec.threads,
        )
        model = xgboost.train(self.arguments_, rows, spec.params["max_iter"])
        # Where it finds no card, it only warns and goes on with the CPU.
        used = json.loads(model.save_config())["learner"]["generic_param"]["device"]
        if not used.startswith(spec.device):
            raise UnavailableError(f"XGBoost cannot use {spec.device} here: it ran on {used}")
        return model

    def _probabilities(self, x: Array) -> Array:
        shares = self.model_.inplace_predict(self._on_device(x))
        return np.asarray(shares) if self.spec.device == "cpu" else cupy_arrays.download(shares)

    def _on_device(self, x: Array) -> Any:
        """Given host rows, it would bin them on the CPU even for a fit on the GPU."""
        return x if self.spec.device == "cpu" else cupy_arrays.upload(x, np.float32)
