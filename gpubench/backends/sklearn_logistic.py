"""scikit-learn's logistic regression, in a precision that lets it converge."""

from typing import Self

import numpy as np

from gpubench.backends.sklearn_threads import PooledThreads
from gpubench.protocol import Array


class Float64Logistic(PooledThreads):
    """In float32 the loss stops changing short of the optimum, and L-BFGS ends whatever `tol`."""

    # SciPy's wheel has a BLAS of its own for the solver's tiny steps. Its threads would spin
    # beside NumPy's, which can make a fit ten times as long.
    serial_folders = ("scipy.libs", "scipy")

    def fit(self, x: Array, y: Array) -> Self:
        return super().fit(np.asarray(x, np.float64), y)
