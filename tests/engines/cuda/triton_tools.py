"""Runs and compiles Triton kernels without a GPU.

Triton picks between its interpreter and its compiler on import, so each needs its own process.
"""

from importlib import import_module
from types import SimpleNamespace
from typing import NamedTuple

from joblib.externals.loky import ProcessPoolExecutor


class Launch(NamedTuple):
    module: str
    kernel: str
    args: tuple
    """A tensor stands here as its dtype."""
    options: tuple


class Binary(NamedTuple):
    name: str
    digest: str
    shared_bytes: int
    fused: bool
    ptx: str


_launches = []


def interpreter_process():
    """A process in which `device="cuda"` means CPU tensors and interpreted kernels."""
    environment = {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return ProcessPoolExecutor(1, initializer=_pose_as_a_gpu, env=environment)


def compiler_process():
    return ProcessPoolExecutor(1, env={"TRITON_INTERPRET": "0"})


def _pose_as_a_gpu():
    import torch
    from triton.runtime.interpreter import InterpretedFunction

    from gpubench import devices
    from gpubench.engines.cuda import card

    devices.unavailable = lambda device: None
    devices.kernels_unavailable = lambda: None
    card.device_for = lambda rows: torch.device("cpu")
    # A tensor made without naming its device, which on a GPU would land on the host, holds no
    # data here, so that using it fails.
    torch.set_default_device("meta")
    run, call, patched = InterpretedFunction.run, InterpretedFunction.__call__, set()

    def call_quickly(self, *args, **options):
        # Most of the interpreter's time goes on patching the language anew for each inner call.
        if self.fn.__module__ in patched:
            return self.rewrite()(*args, **options)
        patched.add(self.fn.__module__)
        return call(self, *args, **options)

    def describe(value):
        if not isinstance(value, torch.Tensor):
            return value
        assert value.is_contiguous(), "a kernel would ignore the strides"
        assert value.data_ptr() % 16 == 0, "another alignment would compile another kernel"
        return value.dtype

    def record_and_run(self, *args, grid, warmup, **options):
        kernel = self.fn.__module__, self.fn.__name__
        _launches.append(Launch(*kernel, tuple(map(describe, args)), tuple(options.items())))
        assert max(grid[1:], default=1) <= 65535, "CUDA limits all but a grid's first axis"
        patched.clear()
        return run(self, *args, grid=grid, warmup=warmup, **options)

    InterpretedFunction.run, InterpretedFunction.__call__ = record_and_run, call_quickly
    _mend_loop_bounds()


def _mend_loop_bounds():
    """Triton 3.6's interpreter calls int() on a one-element array, which NumPy 2.4 refuses."""
    from triton.runtime import interpreter

    patch = interpreter._patch_lang_tensor

    def patch_and_mend(tensor, scope):
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_and_mend


def launches_of(job, *args):
    """In the interpreter's process: the distinct launches that `job(*args)` makes."""
    _launches.clear()
    job(*args)
    return list(dict.fromkeys(_launches))


def compile_launches(launches, capability):
    """In the compiler's process: what Triton would build for these launches on such a card."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: capability,  # Triton keeps its binaries by device
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
    )
    binaries = set()
    for launch in launches:
        kernel = getattr(import_module(launch.module), launch.kernel)
        built = kernel.warmup(*launch.args, grid=(1,), **dict(launch.options))
        shared, fused = built.metadata.shared, built.metadata.enable_fp_fusion
        binaries.add(Binary(launch.kernel, built.hash, shared, fused, built.asm["ptx"]))
    return binaries
