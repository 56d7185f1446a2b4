"""cuML's SVM, forest and logistic regression, on CuPy arrays."""

from functools import partial
from importlib import import_module

from gpubench.backends import cupy_arrays, installed
from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.families.adapter import given_arguments
from gpubench.protocol import Estimator

_OLDEST = (26, 10)


def _adapter(model: str) -> Adapter:
    """For the class of that name in `cuml_models`."""
    return Adapter(partial(_build, model), ("cuda",), given_arguments)


def _build(model: str, spec: ModelSpec) -> Estimator:
    from gpubench.backends import cuml_models

    estimator: Estimator = getattr(cuml_models, model)(spec.params, spec.seed)
    # Not left to the first fit: it takes seconds, and it replaces CuPy's allocator.
    import_module("cuml")
    return estimator


class CumlBackend(Backend):
    name = "cuml"
    adapters = {
        "svm": _adapter("CumlSVC"),
        "rf": _adapter("CumlForest"),
        "logreg": _adapter("CumlLogistic"),
    }
    is_gpu_peer = True
    packages = ("cuml-cu13", "cupy-cuda13x")

    def unavailable(self, family: str, device: str) -> str | None:
        if problem := installed.missing("cuML", ("cuml-cu13",), _OLDEST):
            return f"{problem}; {cupy_arrays.INSTALL}"
        # Asked before cuML is imported, which fails in less readable ways without a driver.
        return cupy_arrays.unavailable()
