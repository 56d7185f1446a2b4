"""Notices compilation, which belongs to a first use and not to a warm time."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class Compilation:
    seconds: float = 0.0


@contextmanager
def watching_numba_and_triton() -> Iterator[Compilation]:
    """The time that numba and Triton spend in this block on compiling or loading kernels."""
    spent = Compilation()

    def add(seconds: float) -> None:
        spent.seconds += seconds

    with ExitStack() as stack:
        if "numba" in sys.modules:
            from numba.core.event import install_timer

            stack.enter_context(install_timer("numba:compiler_lock", add))
        if "triton" in sys.modules:
            from triton.knobs import runtime

            starts: list[float] = []
            stack.enter_context(runtime.scope())
            runtime.jit_cache_hook = lambda **_: starts.append(time.perf_counter())
            runtime.jit_post_compile_hook = lambda **_: add(time.perf_counter() - starts.pop())
        yield spent


@contextmanager
def watching_dynamo() -> Iterator[Compilation]:
    """The time that `torch.compile` spends in this block on tracing, compiling or loading."""
    from torch._dynamo.callback import CallbackTrigger, callback_handler

    spent, starts = Compilation(), list[float]()

    def start(event: Any) -> None:
        starts.append(time.perf_counter())

    def end(event: Any) -> None:
        seconds = time.perf_counter() - starts.pop()
        # A CUDA graph is tied to one fit's tensors, so recording it is part of that fit.
        if event.callback_trigger is not CallbackTrigger.CUDAGRAPH_RECORDING:
            spent.seconds += seconds

    callback_handler.register_start_callback(start)
    callback_handler.register_end_callback(end)
    try:
        yield spent
    finally:
        callback_handler.remove_start_callback(start)
        callback_handler.remove_end_callback(end)


@contextmanager
def watching_xla() -> Iterator[Compilation]:
    """The time that JAX spends in this block on lowering and compiling."""
    from jax import monitoring

    spent = Compilation()

    def add(event: str, duration_secs: float, **details: str | int) -> None:
        # Tracing is left out: nested functions report it too, so it would count several times.
        if event.endswith(("/jaxpr_to_mlir_module_duration", "/backend_compile_duration")):
            spent.seconds += duration_secs

    monitoring.register_event_duration_secs_listener(add)
    try:
        yield spent
    finally:
        monitoring.unregister_event_duration_listener(add)
