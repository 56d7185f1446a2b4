"""How the CPU kernels are compiled: free of the GIL, and cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

from gpubench.engines.kernel_cache import cache_for
from gpubench.engines.threads import call_aside

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The caller allocates every array.

    Without numba's allocator there is no reference counting, whose atomic updates on shared
    arrays would make the threads wait for each other.
    """
    compiled = numba.njit(function, _nrt=False, **_OPTIONS)
    compiled._cache = cache_for(function)
    # In the main thread LLVM would hold up Ctrl-C for seconds, and its callbacks would swallow it.
    compile_for = compiled._compile_for_args
    compiled._compile_for_args = lambda *arguments: call_aside(partial(compile_for, *arguments))
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a part of a kernel, to be inlined there. It may take and return vectors."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(function, _nrt=False, **options))


def routine(function: Function) -> Function:
    """Compile a large part of a kernel that stays a call, so its loops are not copied about."""
    return cast(Function, numba.njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS))


def section(function: Function) -> Function:
    """Paste a function into its one caller before that compiles.

    Compiled apart, it would have all the routines that it calls optimised and assembled again.
    """
    return cast(Function, numba.njit(function, _nrt=False, inline="always", **_OPTIONS))
