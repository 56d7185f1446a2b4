"""Collects the solved pairs of a fit into a model, if their decisions are precise enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpubench.engines.svm.model import Model, SvmProblem, class_pairs
from gpubench.engines.svm.precision import Bound, allowed_error, decision_errors
from gpubench.protocol import Array, Observer


class Solved(NamedTuple):
    """Some pairs, padded to one length with rows whose bounds are both zero."""

    pairs: Array
    """Their numbers in `class_pairs`."""
    rows: Array
    """(pairs, length): the training rows."""
    state: Array
    """(4, pairs, length): beta, the gradient, the lower and upper bounds."""
    steps: Array


class Solution:
    def __init__(self, problem: SvmProblem, observer: Observer) -> None:
        self._problem, self._observer = problem, observer
        self.classes = class_pairs(problem.n_classes)
        self._coefficients = np.zeros((problem.n_classes - 1, len(problem.labels)))
        self._is_support = np.zeros(len(problem.labels), bool)
        self._intercepts = np.empty(len(self.classes))
        self._iterations = np.full(len(self.classes), -1)
        self._allowed_error = allowed_error(problem.tol)
        self._done = self._reported = 0

    @property
    def pending(self) -> Array:
        """The pairs that are not solved yet."""
        return np.flatnonzero(self._iterations < 0)

    def report(self, nearly_done: int = 0) -> None:
        self._reported = max(self._reported, self._done + nearly_done)
        self._observer.progress(self._reported, len(self.classes))

    def offer(self, solved: Solved, bound: Bound) -> None:
        """Keep the pairs that `bound` admits. The others stay pending."""
        beta, gradient, lower, upper = solved.state
        errors = decision_errors(beta, gradient, bound.value_errors[solved.rows])
        with np.errstate(over="ignore", invalid="ignore"):
            intercepts = _intercepts(beta, gradient, lower, upper)
            # Where C or gamma is tiny, so are all decisions, and the error must be tinier still.
            signs = np.sign(lower + upper)
            decisions = abs(signs - gradient + intercepts[:, None]).clip(max=1)
            allowed = allowed_error(self._problem.tol) * decisions.mean(axis=1, where=signs != 0)
            if bound.kernel_is_narrow:
                allowed = np.minimum(allowed, abs(intercepts) / 10)
        kept = bound.admits(errors, allowed)

        pair, place = np.nonzero((beta != 0) & kept[:, None])
        rows = solved.rows[pair, place]
        own = self._problem.labels[rows]
        other = self.classes[solved.pairs].sum(axis=1)[pair] - own
        self._coefficients[other - (other > own), rows] = beta[pair, place]
        self._is_support[rows] = True
        self._intercepts[solved.pairs[kept]] = intercepts[kept]
        self._iterations[solved.pairs[kept]] = solved.steps[kept]
        self._allowed_error = allowed.min(where=kept, initial=self._allowed_error)
        self._done += int(kept.sum())
        self.report()

    def model(self, origin: Array, take_rows: Callable[[Array], Array]) -> Model:
        """The pairs were solved on rows less `origin`. `take_rows` fetches rows to the host."""
        labels, support = self._problem.labels, np.flatnonzero(self._is_support)
        support = support[np.argsort(labels[support], kind="stable")]
        return Model(
            self._problem.kernel,
            support.astype(np.int32),
            np.bincount(labels[support], minlength=self._problem.n_classes).astype(np.int32),
            take_rows(support),
            self._coefficients.take(support, axis=1),
            self._intercepts,
            self._iterations,
            origin,
            float(self._allowed_error),
        )


def _intercepts(beta: Array, gradient: Array, lower: Array, upper: Array) -> Array:
    """The mean gradient of the free rows, or without any the middle of the feasible range."""
    up, low = beta < upper, beta > lower
    free = (up & low).sum(axis=1)
    highest = np.where(up, gradient, -np.inf).max(axis=1)
    lowest = np.where(low, gradient, np.inf).min(axis=1)
    means: Array = (gradient * (up & low)).sum(axis=1) / free
    return np.where(free, means, (highest + lowest) / 2)
