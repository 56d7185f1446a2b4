"""Notices compilation, which belongs to a first use and not to a warm time."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass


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
