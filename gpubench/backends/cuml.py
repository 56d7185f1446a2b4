"""cuML's SVC and RandomForestClassifier, on CuPy arrays."""

from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from gpubench.backends.base import Adapter, Backend, FitDetails, ModelSpec
from gpubench.protocol import Estimator

_OLDEST = (26, 10)
_INSTALL = 'on Linux, install it with `pip install "gpubench[cuda]"`'


def _adapter(model: str) -> Adapter:
    """For the class of that name in `cuml_models`."""
    return Adapter(partial(_build, model), ("cuda",), _details)


def _build(model: str, spec: ModelSpec) -> Estimator:
    from gpubench.backends import cuml_models

    estimator: Estimator = getattr(cuml_models, model)(spec.params, spec.seed)
    # Not left to the first fit: it takes seconds, and it replaces CuPy's allocator.
    import_module("cuml")
    return estimator


def _details(estimator: Any) -> FitDetails:
    return FitDetails(params=estimator.arguments_)


class CumlBackend(Backend):
    name = "cuml"
    adapters = {"svm": _adapter("CumlSVC"), "rf": _adapter("CumlForest")}
    is_gpu_peer = True
    packages = ("cuml-cu13", "cupy-cuda13x")

    def unavailable(self, family: str, device: str) -> str | None:
        try:
            installed = version("cuml-cu13")
            import cupy
        except PackageNotFoundError:
            return f"cuML is not installed; {_INSTALL}"
        except ImportError as error:
            return f"CuPy does not load ({error}); {_INSTALL}"
        if tuple(map(int, installed.split(".")[:2])) < _OLDEST:
            return f"cuML {installed} is older than {_OLDEST[0]}.{_OLDEST[1]}; {_INSTALL}"
        # Asked before cuML is imported, which fails in less readable ways without a driver.
        try:
            cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            return f"CuPy cannot start CUDA ({error}); cuML needs driver 580.65 or later"
        return None
