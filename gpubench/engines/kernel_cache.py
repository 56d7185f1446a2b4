"""Keeps compiled kernels on disk, each in a file named after all that its code depends on.

Numba's own cache misses an edit to a callee in another file. It also finds a kernel through an
index of numbered files, so a failed write or two processes at once can leave an entry that points
at other code. Here there is no index: a file either is the right kernel or has another name.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps


def cache_for(function: Callable[..., Any]) -> Any:
    """A cache for numba's dispatcher. Where no folder can be written, it keeps nothing."""
    try:
        return _KernelCache(function)
    except RuntimeError:
        return NullCache()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@cache
def _source_digest(folder: Path) -> str:
    """Of the modules that a kernel in `folder` may call: those beside it and above it."""
    engines = Path(__file__).parent
    folders = {folder, engines, *(up for up in folder.parents if up.is_relative_to(engines))}
    sources = sorted(path for each in folders for path in each.glob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in sources))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        self._folder, self._kernel = Path(self.cache_path), f"{source.stem}.{function.__name__}"
        self._sources = _source_digest(source.parent)

    def _path(self, signature: Any, codegen: Any) -> Path:
        compiler = numba.__version__, llvmlite.__version__, self._impl.filename_base
        options = numba.config.OPT, numba.config.BOUNDSCHECK
        # The magic tuple names the CPU and its features; the file name base, Python's version.
        build = _digest(repr((signature, codegen.magic_tuple(), compiler, options)).encode())
        return self._folder / f"{self._kernel}-{self._sources}-{build}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return self._impl.rebuild(context, stored)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A kernel that cannot be saved, as on a full disk, is compiled again next time."""
        if not self._impl.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        partial = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with suppress(OSError):
            for other in self._folder.glob(f"{self._kernel}-*.nb[ci]"):
                if self._sources not in other.name:
                    other.unlink(missing_ok=True)
        try:
            partial.write_bytes(dumps(self._impl.reduce(compiled)))
            partial.replace(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()
