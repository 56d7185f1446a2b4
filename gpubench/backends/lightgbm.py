"""LightGBM's boosted trees, on the CPU."""

from gpubench.backends import installed
from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.families.adapter import given_arguments
from gpubench.protocol import Estimator

_OLDEST = (4, 6)


def _build(spec: ModelSpec) -> Estimator:
    from gpubench.backends.lightgbm_model import LightgbmBooster

    return LightgbmBooster(spec)


class LightgbmBackend(Backend):
    name = "lightgbm"
    adapters = {"gbt": Adapter(_build, details=given_arguments)}
    packages = ("lightgbm",)

    def unavailable(self, family: str, device: str) -> str | None:
        problem = installed.missing("LightGBM", self.packages, _OLDEST)
        return problem and f"{problem}; {installed.advice('boosting')}"
