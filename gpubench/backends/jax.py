"""JAX, with training compiled by XLA."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.backends.compilers import Compilation, watching_xla
from gpubench.backends.networks import fit_details
from gpubench.engines.neural.settings import read_settings
from gpubench.protocol import Estimator

_OLDEST = (0, 10)
_CUDA_PLUGINS = ("jax-cuda13-plugin", "jax-cuda12-plugin")


def _build(spec: ModelSpec) -> Estimator:
    from gpubench.backends.jax_loop import JaxClassifier

    layers, training = read_settings(spec.params)
    shape = spec.params.get("image_shape")
    return JaxClassifier(
        layers, shape, training, device=spec.device, seed=spec.seed, threads=spec.threads
    )


class JaxBackend(Backend):
    name = "jax"
    adapters = dict.fromkeys(("bp", "cnn"), Adapter(_build, ("cpu", "cuda"), fit_details))
    packages = ("jax", "jaxlib", *_CUDA_PLUGINS)
    compiles = True

    def unavailable(self, family: str, device: str) -> str | None:
        if not find_spec("jax"):
            return "JAX is not installed; add gpubench's `jax` extra"
        installed = metadata.version("jax")
        if tuple(map(int, installed.split(".")[:2])) < _OLDEST:
            return f"JAX {installed} is older than {_OLDEST[0]}.{_OLDEST[1]}; add the `jax` extra"
        plugins = (found for name in _CUDA_PLUGINS for found in metadata.distributions(name=name))
        if device == "cuda" and not any(plugins):
            return 'JAX has no CUDA plug-in; install it with `pip install "jax[cuda13]"`'
        return None

    def compiles_for_row_count(self, params: Mapping[str, Any], device: str) -> bool:
        from gpubench.backends.jax_loop import scans

        return scans(read_settings(params)[0], device)

    def watching_compilers(self) -> AbstractContextManager[Compilation]:
        return watching_xla()
