"""The problem and the fitted model, the same on every device.

Each pair of classes is solved in signed form. With y = +1 for the pair's first class and -1 for
its second, beta = y * alpha lies in [0, C] or [-C, 0], and the gradient is y - K @ beta. A row is
"up" while its beta can rise and "low" while it can fall. The solution is reached when the gap,
the largest gradient of an up row less the smallest of a low row, is under `tol`: libsvm's test.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from gpubench.errors import InputError
from gpubench.protocol import Array

KERNELS = ("rbf", "linear", "poly")


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma |a - b|^2) for rbf, else (gamma a.b + coef0)^degree. Linear keeps the defaults."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


@dataclass(frozen=True, eq=False)
class Problem:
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

    def rows_by_class(self) -> list[Array]:
        active = np.flatnonzero(self.costs)
        ordered = active[np.argsort(self.labels[active], kind="stable")]
        sizes = np.bincount(self.labels[active], minlength=self.n_classes)
        return np.split(ordered, np.cumsum(sizes)[:-1])


@dataclass(frozen=True, eq=False)
class PairSolution:
    support: Array
    """The training rows whose beta is not zero."""
    beta: Array
    intercept: float
    iterations: int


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

    def coefficient_pairs(self) -> Array:
        """The pair that each of the `coefficients` belongs to."""
        n_classes = len(self.n_support)
        pair_of = np.zeros((n_classes, n_classes), np.int32)
        pair_of[np.triu_indices(n_classes, 1)] = np.arange(len(self.intercepts))
        others = (pair_of + pair_of.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
        return np.repeat(others, self.n_support, axis=0).T


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def require_finite(gradient: Array) -> None:
    if not np.isfinite(gradient).all():
        raise InputError("The kernel's values overflow. Scale X, or lower gamma or the degree.")


def intercept(beta: Array, gradient: Array, lower: Array, upper: Array) -> float:
    """The mean gradient of the free rows, or without any the middle of the feasible range."""
    up, low = beta < upper, beta > lower
    free = gradient[up & low]
    if len(free):
        return float(free.sum() / len(free))
    return float(gradient[up].max() + gradient[low].min()) / 2


def assemble(
    problem: Problem, solutions: Sequence[PairSolution], take_rows: Callable[[Array], Array]
) -> Model:
    """Merge the solutions of `class_pairs`. `take_rows` fetches training rows to the host."""
    rows = np.concatenate([solution.support for solution in solutions])
    support = np.unique(rows)
    support = support[np.argsort(problem.labels[support], kind="stable")]
    column = np.empty(len(problem.labels), np.intp)
    column[support] = np.arange(len(support))

    sizes = [len(solution.support) for solution in solutions]
    own = problem.labels[rows]
    other = np.repeat([sum(pair) for pair in class_pairs(problem.n_classes)], sizes) - own
    coefficients = np.zeros((problem.n_classes - 1, len(support)))
    coefficients[other - (other > own), column[rows]] = np.concatenate([s.beta for s in solutions])
    n_support = np.bincount(problem.labels[support], minlength=problem.n_classes)
    return Model(
        problem.kernel,
        support.astype(np.int32),
        n_support.astype(np.int32),
        take_rows(support),
        coefficients,
        np.array([solution.intercept for solution in solutions]),
        np.array([solution.iterations for solution in solutions]),
    )
