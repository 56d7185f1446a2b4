"""scikit-learn's network, where it would start or train otherwise than ours."""

import math
from typing import Any

from sklearn.neural_network import MLPClassifier

from gpubench.errors import UnavailableError
from gpubench.protocol import Array

# Up to these, what scikit-learn does otherwise with the setting is too small to matter.
_NEGLIGIBLE_EPSILON = 1e-6
_NEGLIGIBLE_ALPHA = 1e-4


class GlorotMLP(MLPClassifier):  # type: ignore[misc]
    """Draws its first weights from Glorot's range for every activation, as our network does."""

    def _init_coef(self, *shape: Any) -> tuple[Array, Array]:
        weights, biases = super()._init_coef(*shape)
        if self.activation == "logistic":
            # scikit-learn narrows the range from sqrt(6 / units) to sqrt(2 / units).
            weights *= math.sqrt(3)
        return weights, biases


def refuse_other_training(network: GlorotMLP) -> None:
    if network.solver == "adam" and network.epsilon > _NEGLIGIBLE_EPSILON:
        raise UnavailableError(
            f"sklearn has no counterpart of epsilon={network.epsilon}: its Adam adds epsilon "
            "before the bias correction, which shortens the early steps"
        )
    if network.n_iter_no_change < network.max_iter and network.alpha > _NEGLIGIBLE_ALPHA:
        raise UnavailableError(
            f"sklearn has no counterpart of n_iter_no_change with alpha={network.alpha}: the loss "
            "that it watches includes the penalty, so it would stop at another epoch"
        )
