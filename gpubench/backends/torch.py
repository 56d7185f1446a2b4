"""Plain eager torch: the reference for the networks."""

from functools import partial

from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.backends.networks import fit_details
from gpubench.devices import DEVICES
from gpubench.engines.neural.settings import read_settings
from gpubench.protocol import Estimator


def _build(spec: ModelSpec) -> Estimator:
    from gpubench.backends.torch_loop import TorchClassifier
    from gpubench.backends.torch_modules import build_module

    layers, training = read_settings(spec.params)
    build = partial(build_module, layers, spec.params.get("image_shape"), spec.seed)
    return TorchClassifier(
        build, training, device=spec.device, seed=spec.seed, threads=spec.threads
    )


class TorchBackend(Backend):
    name = "torch"
    adapters = dict.fromkeys(("bp", "cnn"), Adapter(_build, DEVICES, fit_details))
    packages = ("torch",)
    is_gpu_peer = True
