"""Plain eager torch: the reference for the networks."""

from dataclasses import asdict
from functools import partial
from typing import Any

from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.protocol import Estimator


class TorchBackend(Backend):
    name = "torch"
    devices = dict.fromkeys(("bp", "cnn"), ("cpu", "cuda", "mps"))
    packages = ("torch",)

    def make(self, spec: ModelSpec) -> Estimator:
        from gpubench.backends.torch_loop import TorchClassifier
        from gpubench.backends.torch_modules import build_module
        from gpubench.engines.neural.settings import read_settings

        layers, training = read_settings(spec.params)
        build = partial(build_module, layers, spec.params.get("image_shape"), spec.seed)
        return TorchClassifier(
            build, training, device=spec.device, seed=spec.seed, threads=spec.threads
        )

    def details(self, estimator: Any) -> FitDetails:
        params = asdict(estimator.training)
        return FitDetails(epochs=estimator.n_iter_, history=estimator.history_, params=params)
