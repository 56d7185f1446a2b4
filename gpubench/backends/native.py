"""Our own estimators."""

from importlib import import_module
from typing import Any

from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.devices import kernels_unavailable
from gpubench.protocol import Estimator

_CLASSES = {
    "svm": ("gpubench.estimators.svc", "SVC"),
    "rf": ("gpubench.estimators.forest", "RandomForestClassifier"),
    "bp": ("gpubench.estimators.mlp", "MLPClassifier"),
    "cnn": ("gpubench.estimators.cnn", "CNNClassifier"),
}


def estimator_class(family: str) -> Any:
    """Our estimator for `family`. Its parameters are the ones that every back end is given."""
    module, name = _CLASSES[family]
    return getattr(import_module(module), name)


class NativeBackend(Backend):
    name = "native"
    devices = {  # noqa: RUF012
        "svm": ("cpu", "cuda"),
        "rf": ("cpu", "cuda"),
        "bp": ("cpu", "cuda", "mps"),
        "cnn": ("cpu", "cuda", "mps"),
    }
    packages = ("numba", "torch", "triton")

    def unavailable(self, family: str, device: str) -> str | None:
        return kernels_unavailable() if device == "cuda" and family in ("svm", "rf") else None

    def make(self, spec: ModelSpec) -> Estimator:
        estimator: Estimator = estimator_class(spec.family)(
            **spec.params, device=spec.device, n_jobs=spec.threads, random_state=spec.seed
        )
        return estimator

    def details(self, estimator: Any) -> FitDetails:
        params = estimator.get_params()
        if "hidden_layer_sizes" not in params:
            return FitDetails(params=params)
        return FitDetails(epochs=int(estimator.n_iter_), history=estimator.history_, params=params)
