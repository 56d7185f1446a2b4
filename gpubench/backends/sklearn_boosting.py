"""scikit-learn's histogram boosting, where it needs more than its parameters."""

from typing import Self

import numpy as np

from gpubench.backends.sklearn_threads import PooledThreads
from gpubench.errors import UnavailableError
from gpubench.protocol import Array


class HistogramBoosting(PooledThreads):
    def fit(self, x: Array, y: Array) -> Self:
        bins = self.estimator.max_bins
        for column in self.estimator.categorical_features or ():
            levels = np.count_nonzero(~np.isnan(np.unique(x[:, column])))
            if levels > bins:
                raise UnavailableError(
                    f"sklearn needs a bin for each of a column's {levels} categories, and "
                    f"max_bins is {bins}"
                )
        return super().fit(_without_empty_columns(x), y)

    def _threads_for(self, n_rows: int) -> int:
        # It would wake every thread for each tree, even with one row to share among them.
        return min(self.threads, n_rows)


def _without_empty_columns(x: Array) -> Array:
    """It fails to bin a column that is all gaps. A constant one gives no split either."""
    suspects = np.flatnonzero(np.isnan(x[0]))
    empty = suspects[np.isnan(x[:, suspects]).all(axis=0)]
    if len(empty):
        x = x.copy()
        x[:, empty] = 0
    return x
