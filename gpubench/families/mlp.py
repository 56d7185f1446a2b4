"""Dense networks, the paper's "BP", with the parameters of `gpubench.MLPClassifier`."""

from typing import Any

from gpubench.families.base import LogUniform, SearchSpace
from gpubench.families.network import NetworkFamily

_STATED = {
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


class Mlp(NetworkFamily):
    recipes = {"bp": _STATED, "bp-reconstructed": _STATED | {"hidden_layer_sizes": ()}}
    train_fractions = {"bp-reconstructed": 0.8}

    def search_space(self, spread: float) -> SearchSpace:
        # The paper's plain SGD needs hundreds of epochs where this needs tens.
        start = {"solver": "adam", "learning_rate": "one_cycle", "learning_rate_init": 0.01}
        return SearchSpace(
            start | {"max_iter": 30, "alpha": 0.01},
            {
                "hidden_layer_sizes": [(32,), (128,), (256,), (64, 64), (128, 128)],
                "learning_rate_init": LogUniform(0.002, 0.03),
                "alpha": LogUniform(1e-4, 1),
                "max_iter": [15, 30, 60],
            },
            weighs_classes=False,
        )

    def template(self) -> Any:
        from gpubench.estimators.mlp import MLPClassifier

        return MLPClassifier()
