"""The problem and the fitted model, the same on every device.

Each pair of classes is solved in signed form. With y = +1 for the pair's first class and -1 for
its second, beta = y * alpha lies in [0, C] or [-C, 0], and the gradient is y - K @ beta. A row is
"up" while its beta can rise and "low" while it can fall. The solution is reached when the gap,
the largest gradient of an up row less the smallest of a low row, is under `tol`: libsvm's test.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from gpubench.engines.simd import aligned_zeros
from gpubench.protocol import Array

KERNELS = ("rbf", "linear", "poly")
MOST_ERROR = 2e-3
"""What rounding may add to a decision at the most. The margin is 1."""
MIN_CURVATURE = 1e-12
"""libsvm's stand-in for a curvature that is not positive. It shrinks with a tiny kernel."""
_SAMPLE_ROWS = 64


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma |a - b|^2) for rbf, else (gamma a.b + coef0)^degree. Linear keeps the defaults."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


@dataclass(frozen=True, eq=False)
class SvmProblem:
    labels: Array
    """int32 class indices, one a row."""
    n_classes: int
    costs: Array
    """Each row's C, weights included. Rows that cost nothing take no part."""
    kernel: Kernel
    tol: float
    max_iter: int
    """The most SMO steps for one pair."""
    cache_bytes: int

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.labels[self.costs > 0], minlength=self.n_classes)

    @cached_property
    def rows_in_class_order(self) -> Array:
        active = np.flatnonzero(self.costs)
        return active[np.argsort(self.labels[active], kind="stable")]

    @cached_property
    def rows_by_class(self) -> list[Array]:
        return np.split(self.rows_in_class_order, np.cumsum(self.class_sizes)[:-1])

    def starting_states(self, classes: Array, length: int) -> tuple[Array, Array]:
        """For (pairs, 2) `classes`, the (pairs, length) rows and their (pairs, 4, length) state.

        That is beta, the gradient, and the lower and upper bounds. A pair lists its first class,
        its second, and then padding, whose bounds are both zero.
        """
        starts = (np.cumsum(self.class_sizes) - self.class_sizes)[classes]
        first, second = self.class_sizes[classes].T[:, :, None]
        places = np.arange(length)
        in_first, used = places < first, places < first + second
        offsets = np.where(in_first | ~used, starts[:, :1], starts[:, 1:] - first)
        rows = self.rows_in_class_order[offsets + places * used]
        states, costs = aligned_zeros((len(classes), 4, length), np.float64), self.costs[rows]
        states[:, 1] = 2 * in_first - 1
        np.negative(costs, out=states[:, 2], where=used & ~in_first)
        np.copyto(states[:, 3], costs, where=in_first)
        return rows, states


@dataclass(frozen=True, eq=False)
class Model:
    """libsvm's layout. A pair's decision is positive for its first class."""

    kernel: Kernel
    support: Array
    """The training rows that are support vectors, class by class."""
    n_support: Array
    vectors: Array
    """(support vectors, features)."""
    coefficients: Array
    """(classes - 1, support vectors): a vector's beta against each other class, in order."""
    intercepts: Array
    """One a pair, as are the `iterations`."""
    iterations: Array
    origin: Array
    """The point that is taken from all rows before the kernel. The `intercepts` allow for that."""
    allowed_error: float
    """What rounding may add to a decision."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 0.1.0 stored neither of the last two, and moved only the RBF kernel's rows."""
        if "origin" not in state:
            kernel, vectors = state["kernel"], state["vectors"]
            moves = kernel.name == "rbf" and len(vectors)
            origin = choose_origin(kernel, vectors) if moves else np.zeros(vectors.shape[1])
            state |= {"origin": origin, "allowed_error": MOST_ERROR}
        vars(self).update(state)

    def coefficient_pairs(self) -> Array:
        """The pair that each of the `coefficients` belongs to."""
        n_classes = len(self.n_support)
        pair_of = np.zeros((n_classes, n_classes), np.int32)
        pair_of[np.triu_indices(n_classes, 1)] = np.arange(len(self.intercepts))
        others = (pair_of + pair_of.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
        return np.repeat(others, self.n_support, axis=0).T

    def coefficients_by_pair(self) -> csc_array:
        """(pairs, support vectors)."""
        vectors, others = np.nonzero(self.coefficients.T)
        starts = np.searchsorted(vectors, np.arange(len(self.vectors) + 1))
        entries = self.coefficients[others, vectors], self.coefficient_pairs()[others, vectors]
        return csc_array((*entries, starts), (len(self.intercepts), len(self.vectors)))

    def linear_weights(self) -> Array:
        """(pairs, features), for the linear kernel."""
        moved = np.subtract(self.vectors, self.origin, dtype=np.float64)
        return self.coefficients_by_pair() @ moved  # type: ignore[no-any-return]


def class_pairs(n_classes: int) -> Array:
    """(pairs, 2)."""
    return np.column_stack(np.triu_indices(n_classes, 1))


def sample_of(rows: Any) -> Any:
    return rows[:: len(rows) // _SAMPLE_ROWS + 1]


def choose_origin(kernel: Kernel, rows: Any) -> Any:
    """A point to take from all rows, so that a far offset costs no precision. Array or tensor.

    Distances ignore such a shift, and with the linear kernel it moves only the intercept. A median
    also turns a background into zeros, which the products skip.
    """
    sample = sample_of(rows)
    ordered = np.sort(sample, axis=0) if isinstance(sample, np.ndarray) else sample.sort(0).values
    return ordered[len(ordered) // 2] * (kernel.name != "poly")
