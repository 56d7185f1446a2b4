"""XGBoost's boosted trees, on the CPU and on CUDA."""

from gpubench.backends import cupy_arrays, installed
from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.families.adapter import given_arguments
from gpubench.protocol import Estimator

_OLDEST = (3, 1)
"""Before it, a model of several classes did not start from their shares."""


def _build(spec: ModelSpec) -> Estimator:
    from gpubench.backends.xgboost_model import XgboostBooster

    return XgboostBooster(spec)


class XgboostBackend(Backend):
    name = "xgboost"
    adapters = {"gbt": Adapter(_build, ("cpu", "cuda"), given_arguments)}
    is_gpu_peer = True
    packages = ("xgboost", "xgboost-cu13", "xgboost-cu12", "xgboost-cpu")

    def unavailable(self, family: str, device: str) -> str | None:
        install = installed.advice("boosting")
        if problem := installed.missing("XGBoost", self.packages, _OLDEST):
            return f"{problem}; {install}"
        if device == "cpu":
            return None
        import xgboost

        if not xgboost.build_info()["USE_CUDA"]:
            return f"this XGBoost was built without CUDA; uninstall it, then {install}"
        return cupy_arrays.unavailable()
