"""Convolutional networks, with the parameters of `gpubench.CNNClassifier`."""

from typing import Any

from gpubench.families.base import LogUniform, SearchSpace
from gpubench.families.network import NetworkFamily

_STATED = {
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
_FAST = _STATED | {
    "conv_channels": (16, 32),
    "dropout": 0.1,
    "hidden_layer_sizes": (128,),
    "learning_rate": "one_cycle",
    "learning_rate_init": 0.007,
    "beta_2": 0.99,
    "batch_size": 64,
    "max_iter": 3,
}
_LIGHT = _STATED | {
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


class Cnn(NetworkFamily):
    recipes = {"cnn": _STATED, "cnn-fast": _FAST, "cnn-light": _LIGHT}
    needs_images = True

    def search_space(self, spread: float) -> SearchSpace:
        return SearchSpace(
            {"learning_rate": "one_cycle", "learning_rate_init": 0.005},
            {
                "learning_rate_init": LogUniform(0.001, 0.015),
                "dropout": [0.0, 0.1, 0.2, 0.4],
                "batch_size": [32, 64, 200],
            },
            weighs_classes=False,
        )

    def template(self) -> Any:
        from gpubench.estimators.cnn import CNNClassifier

        return CNNClassifier()
