"""Rows that a model can be given without changing them for the next one."""

from typing import Any

import numpy as np

from gpubench.protocol import Array


def read_only(array: Array) -> Array:
    """A view that cannot be written, as a mapped file cannot. `array` itself stays as it is.

    Numba compiles a kernel once for writable arrays and again for read-only ones.
    """
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def protected(x: Any, rows: Any = slice(None)) -> Any:
    """These rows of an array, read-only, or of a data frame, as a copy that may be changed."""
    if isinstance(x, np.ndarray):
        return read_only(x[rows])
    return x.iloc[rows].reset_index(drop=True).copy()
