"""Named models as plain data. Parameters are those of our estimators; adapters translate them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Family = Literal["svm", "rf", "bp", "cnn", "custom"]


@dataclass(frozen=True)
class Recipe:
    name: str
    family: Family
    params: Mapping[str, Any]
    train_fraction: float = 1.0
    """The model sees only this leading share of the training rows."""


_SVM = {"kernel": "rbf", "C": 1000.0, "gamma": "auto", "tol": 1e-3}
_FOREST = {
    "n_estimators": 100,
    "criterion": "gini",
    "max_depth": None,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "max_features": "sqrt",
    "bootstrap": True,
}
_BP = {
    "hidden_layer_sizes": (128,),
    "activation": "relu",
    "solver": "sgd",
    "learning_rate_init": 0.01,
    "momentum": 0.0,
    "alpha": 0.0,
    "batch_size": 128,
    "max_iter": 200,
    "n_iter_no_change": None,
}
_CNN = {
    "conv_channels": (30, 15),
    "kernel_sizes": (5, 3),
    "pooling": "max",
    "dropout": 0.2,
    "hidden_layer_sizes": (128, 50),
    "solver": "adam",
    "learning_rate_init": 0.001,
    "alpha": 0.0,
    "batch_size": 200,
    "max_iter": 10,
    "n_iter_no_change": None,
}
# These two were chosen on the last 10,000 of MNIST's training rows, never on its test set.
_CNN_FAST = _CNN | {
    "conv_channels": (16, 32),
    "dropout": 0.1,
    "hidden_layer_sizes": (128,),
    "learning_rate": "one_cycle",
    "learning_rate_init": 0.007,
    "beta_2": 0.99,
    "batch_size": 64,
    "max_iter": 3,
}
_CNN_LIGHT = _CNN | {
    "conv_channels": (16, 16, 16, 26),
    "kernel_sizes": (5, 3, 3, 3),
    "pool_sizes": (2, 1, 2, 1),
    "dropout": 0.05,
    "hidden_layer_sizes": (),
    "shift": 1.5,
    "rotation": 12.0,
    "zoom": 0.12,
    "learning_rate": "one_cycle",
    "learning_rate_init": 0.004,
    "beta_2": 0.99,
    "alpha": 0.005,
    "batch_size": 64,
    "max_iter": 60,
}

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("svm", "svm", _SVM),
        Recipe("svm-reconstructed", "svm", _SVM | {"C": 1.0}),
        Recipe("rf", "rf", _FOREST),
        Recipe("bp", "bp", _BP),
        Recipe("bp-reconstructed", "bp", _BP | {"hidden_layer_sizes": ()}, train_fraction=0.8),
        Recipe("cnn", "cnn", _CNN),
        Recipe("cnn-fast", "cnn", _CNN_FAST),
        Recipe("cnn-light", "cnn", _CNN_LIGHT),
    )
}
