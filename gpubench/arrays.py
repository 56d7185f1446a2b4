"""Read-only views of host arrays."""

import numpy as np

from gpubench.protocol import Array


def read_only(array: Array) -> Array:
    """A view that cannot be written, as a mapped file cannot. `array` itself stays as it is.

    Numba compiles a kernel once for writable arrays and again for read-only ones.
    """
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
