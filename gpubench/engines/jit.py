"""How the CPU kernels are compiled: free of the GIL, and cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest(engine: Path) -> bytes:
    sources = sorted({*engine.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _EngineCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache misses an edit to a callee in another file, so key it on the whole engine."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_digest(Path(function.__code__.co_filename).parent)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The caller allocates every array.

    Without numba's allocator there is no reference counting, whose atomic updates on shared
    arrays would make the threads wait for each other.
    """
    compiled = numba.njit(function, _nrt=False, **_OPTIONS)
    compiled._cache = _EngineCache(function)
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
