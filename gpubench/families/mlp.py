"""Dense networks, the paper's "BP", with the parameters of `gpubench.MLPClassifier`."""

from typing import Any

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

    def template(self) -> Any:
        from gpubench.estimators.mlp import MLPClassifier

        return MLPClassifier()
