"""scikit-learn's logistic regression, in a precision that lets it converge."""

from typing import Self

import numpy as np

from gpubench.backends.sklearn_threads import PooledThreads
from gpubench.protocol import Array


class Float64Logistic(PooledThreads):
    """In float32 the loss stops changing short of the optimum, and L-BFGS ends whatever `tol`."""

    def fit(self, x: Array, y: Array) -> Self:
        return super().fit(np.asarray(x, np.float64), y)
