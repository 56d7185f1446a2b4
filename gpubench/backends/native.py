"""Our own estimators."""

from typing import Any

from gpubench.backends.base import Adapter, Backend, FitDetails, ModelSpec
from gpubench.devices import DEVICES, kernels_unavailable
from gpubench.families import registry as families
from gpubench.protocol import Estimator


def _build(spec: ModelSpec) -> Estimator:
    """Where we have an engine, the family's parameters are those of our estimator."""
    estimator: Estimator = (
        families.family(spec.family)
        .template()
        .set_params(**spec.params, device=spec.device, n_jobs=spec.threads, random_state=spec.seed)
    )
    return estimator


def _network_details(network: Any) -> FitDetails:
    return FitDetails(int(network.n_iter_), network.history_, params=network.get_params())


_ON_TRITON = Adapter(_build, ("cpu", "cuda"))
_NETWORK = Adapter(_build, DEVICES, _network_details)


class NativeBackend(Backend):
    name = "native"
    adapters = {"svm": _ON_TRITON, "rf": _ON_TRITON, "bp": _NETWORK, "cnn": _NETWORK}
    packages = ("numba", "torch", "triton")
    compiles = True

    def unavailable(self, family: str, device: str) -> str | None:
        needs_triton = device == "cuda" and self.adapters[family] == _ON_TRITON
        return kernels_unavailable() if needs_triton else None
