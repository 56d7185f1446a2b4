"""Solves one pair of classes in rounds: the free rows and the worst violators at a time."""

import numpy as np

from gpubench.engines.simd import aligned_empty
from gpubench.engines.svm.cache import RowCache
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.model import PairSolution, Problem, intercept, require_finite
from gpubench.engines.svm.packing import padded_length
from gpubench.engines.svm.smo import optimise
from gpubench.engines.svm.working_set import MAX_NEW, MAX_SIZE, WorkingSet, worst_violators
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_ROUND_TOLERANCE = 0.1
"""A round narrows the gap to this share: more is wasted while rows are missing from the set."""
_ROUND_STEPS = 200_000
"""Compiled code cannot be interrupted, so it returns at least this often."""


class PairSolver:
    """Separates the rows `first` from the rows `second`."""

    def __init__(
        self, problem: Problem, encoded: Encoded, first: Array, second: Array, team: Team
    ) -> None:
        self._problem, self._encoded, self._team = problem, encoded, team
        self._rows = rows = np.concatenate([first, second])
        self._padded = np.zeros((4, padded_length(len(rows))))
        self._state = self._padded[:, : len(rows)]
        _, gradient, lower, upper = self._state
        gradient[: len(first)], gradient[len(first) :] = 1, -1
        upper[: len(first)], lower[len(first) :] = problem.costs[first], -problem.costs[second]
        self._working = WorkingSet(encoded, rows, team)
        self._steps = 0

    def solve(self, memory: Array) -> PairSolution:
        """Cache kernel rows in `memory`, which holds at least one."""
        if len(self._rows) <= MAX_NEW:
            self._solve_whole()
        else:
            self._solve_in_rounds(RowCache(self._encoded, self._rows, memory, self._team))
        beta = self._state[0]
        support = np.flatnonzero(beta)
        return PairSolution(
            self._rows[support], beta[support], intercept(*self._state), self._steps
        )

    def _solve_whole(self) -> None:
        self._working.renew(self._working.members, np.arange(len(self._rows)))
        while True:
            before = self._steps
            self._state[:2] = self._optimise(self._problem.tol)
            require_finite(self._state[1])
            if self._steps - before < _ROUND_STEPS:
                return

    def _solve_in_rounds(self, cache: RowCache) -> None:
        beta, gradient, lower, upper = self._state
        working, tol = self._working, self._problem.tol
        while self._steps < self._problem.max_iter:
            members = working.members
            free = (lower[members] < beta[members]) & (beta[members] < upper[members])
            kept = np.flatnonzero(free)[MAX_NEW - MAX_SIZE :]
            gap, new = worst_violators(gradient, beta, lower, upper, members[kept])
            if gap < tol:
                return
            working.renew(kept, new)
            members = working.members
            solved, _ = self._optimise(max(tol, _ROUND_TOLERANCE * gap))
            change = solved - beta[members]
            moved = np.flatnonzero(change)
            beta[members] = solved
            cache.add_rows(members[moved], -change[moved], self._padded[1])
            require_finite(gradient)

    def _optimise(self, tol: float) -> Array:
        """Run SMO on the working set, and give its members' new beta and gradient."""
        members = self._working.members
        state = aligned_empty((7, padded_length(len(members))), np.float64)
        state[:4, : len(members)] = self._state[:, members]
        state[:4, len(members) :] = 0
        limit = min(_ROUND_STEPS, self._problem.max_iter - self._steps)
        self._steps += optimise(self._working.matrix, state, tol, limit)
        return state[:2, : len(members)]
