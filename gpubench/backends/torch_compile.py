"""torch with each training step compiled by `torch.compile`."""

import os
import shutil
import sys
import sysconfig
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from gpubench import diagnosis
from gpubench.backends.base import Adapter, Backend, ModelSpec
from gpubench.backends.compilers import Compilation, watching_dynamo
from gpubench.backends.networks import fit_details
from gpubench.engines.neural.settings import read_settings
from gpubench.protocol import Estimator

_SWITCHES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")
_OLDEST_CARD = (7, 0)


def _build(spec: ModelSpec) -> Estimator:
    from gpubench.backends.torch_compile_step import CompiledClassifier, CompiledModule

    layers, training = read_settings(spec.params)
    build = partial(CompiledModule, layers, spec.params.get("image_shape"), spec.seed)
    return CompiledClassifier(
        build, training, device=spec.device, seed=spec.seed, threads=spec.threads
    )


def _cpu_problem() -> str | None:
    """Looks for the compiler that Inductor would call, without the seconds of importing it."""
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    compiler = os.environ.get("CXX", usual)
    # CXX may hold a launcher and a compiler, as in "ccache g++".
    if not any(map(shutil.which, (compiler, compiler.partition(" ")[0]))):
        return (
            f"torch.compile needs a C++ compiler on the CPU, and {compiler!r} was not found; "
            "install one, such as with `apt install g++`, or name it in CXX"
        )
    folders = (sysconfig.get_path("include"), sysconfig.get_path("include", "posix_prefix"))
    if not any(Path(folder, "Python.h").exists() for folder in folders):
        return (
            "torch.compile needs Python's headers; "
            "install them, such as with `apt install python3-dev`"
        )
    return None


def _cuda_problem() -> str | None:
    tools = diagnosis.read_toolchain()
    if tools.capability < _OLDEST_CARD:
        oldest, found = map(diagnosis.dotted, (_OLDEST_CARD, tools.capability))
        return f"torch.compile needs compute capability {oldest}, and this card has {found}"
    problem = diagnosis.triton_problem(tools)
    return str(problem) if problem else None


class TorchCompileBackend(Backend):
    name = "torch-compile"
    adapters = dict.fromkeys(("bp", "cnn"), Adapter(_build, ("cpu", "cuda"), fit_details))
    packages = ("torch", "triton")
    compiles = True

    def unavailable(self, family: str, device: str) -> str | None:
        for switch in _SWITCHES:
            if os.environ.get(switch) == "1":
                return f"{switch} turns torch.compile off; unset it"
        return _cpu_problem() if device == "cpu" else _cuda_problem()

    def watching_compilers(self) -> AbstractContextManager[Compilation]:
        return watching_dynamo()
