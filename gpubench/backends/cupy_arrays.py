"""Copies to and from the card, for the libraries that take CuPy's arrays."""

from typing import Any

from gpubench.backends import installed
from gpubench.protocol import Array, current_observer

INSTALL = f"on Linux, {installed.advice('cuda')}"


def unavailable() -> str | None:
    """Why CuPy cannot use the card, or None."""
    try:
        import cupy
    except ImportError as error:
        return f"CuPy does not load ({error}); {INSTALL}"
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"CuPy cannot start CUDA ({error}); it needs driver 580.65 or later"
    return None


def upload(array: Array, dtype: type) -> Any:
    import cupy

    with current_observer().transfer():
        return cupy.asarray(array, dtype=dtype)


def download(array: Any) -> Array:
    import cupy

    with current_observer().transfer():
        on_host: Array = cupy.asnumpy(array)
    return on_host
