"""Solves a pair of classes: choose some rows, solve for them alone, update the gradient, repeat.

A small problem is one dense SMO. A larger one goes in rounds over a working set, with cached
kernel rows. A very large one goes over subsets, which are solved in the same three ways.
"""

from contextlib import suppress

import numpy as np

from gpubench.engines.simd import aligned_empty
from gpubench.engines.svm.cache import RowCache, add_kernel_rows
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.model import SvmProblem
from gpubench.engines.svm.packing import pack_panels, padded_length
from gpubench.engines.svm.precision import Bound, allowed_error, decision_errors
from gpubench.engines.svm.selection import Gap, find_gap, is_free, least_settled, worst_violators
from gpubench.engines.svm.smo import SCRATCH_ROWS, STEPS_PER_CALL, optimise
from gpubench.engines.svm.solution import Solved
from gpubench.engines.svm.working_set import MAX_SIZE, WorkingSet
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_NEW_ROWS = 512
"""The most that join the working set in a round."""
_ROUND_TOLERANCE = 0.1
"""A round narrows the gap to this share: more is wasted while rows are missing from it."""
_SUBSETS_ABOVE = 8192
_SUBSET_SHARE = 8
_SUBSET_TOLERANCE = 0.02
_NARROW_WORDS = 64
"""A kernel value of so few words is about as cheap to compute as to cache."""
_WHOLE_WORK = 1.5e8
"""A whole kernel matrix of so many multiplications costs less than the Python of a few rounds."""


class _Imprecise(Exception):
    """The betas have grown too large for the precision of the kernel's values."""


class _State:
    """Beta, the gradient and the bounds of some rows, padded with rows that cannot move."""

    def __init__(self, values: Array) -> None:
        count = values.shape[1]
        self.padded = aligned_empty((4, padded_length(count)), np.float64)
        self.padded[:, count:] = 0
        self.values = self.padded[:, :count]
        self.values[:] = values

    def adopt(self, members: Array, beta: Array) -> tuple[Array, Array]:
        """Set the members' beta. Gives those that moved, and the weights of their kernel rows."""
        weights = self.values[0, members] - beta
        moved = np.flatnonzero(weights)
        self.values[0, members] = beta
        return members[moved], weights[moved]


class PairSolver:
    """Caches kernel rows in `memory`, which holds at least one."""

    def __init__(
        self, problem: SvmProblem, encoded: Encoded, bound: Bound, memory: Array, team: Team
    ) -> None:
        self._problem, self._encoded, self._bound = problem, encoded, bound
        self._memory, self._team = memory, team
        self._steps = 0

    def solve(self, pairs: Array, classes: Array) -> Solved:
        """Those of `pairs`, whose classes are (pairs, 2), that take no more precise form."""
        sizes = self._problem.class_sizes[classes].sum(axis=1)
        rows, states = self._problem.starting_states(classes, sizes.max())
        steps = np.full(len(pairs), -1)
        for index, size in enumerate(sizes):
            own, self._steps = states[index, :, :size], 0
            with suppress(_Imprecise):
                own[:] = self._solve(rows[index, :size], own, self._problem.tol)
                steps[index] = self._steps
        kept = steps >= 0
        return Solved(pairs[kept], rows[kept], states[kept].transpose(1, 0, 2), steps[kept])

    def _require_precision(self, rows: Array, values: Array) -> None:
        error = decision_errors(values[0], values[1], self._bound.value_errors[rows])
        if not self._bound.admits(error, allowed_error(self._problem.tol)):
            raise _Imprecise

    def _solve(self, rows: Array, values: Array, tol: float) -> Array:
        count, words = len(rows), self._encoded.words.shape[1]
        if count <= _NEW_ROWS or (count <= MAX_SIZE and count**2 * (words + 16) <= _WHOLE_WORK):
            return self._solve_whole(rows, values, tol)
        state = _State(values)
        cache_helps = words > _NARROW_WORDS and len(self._memory) >= 2 * MAX_SIZE * count
        if count > _SUBSETS_ABOVE and not cache_helps:
            self._solve_by_subsets(rows, state, tol)
        if self._open_gap(state, tol):
            self._solve_in_rounds(rows, state, tol)
        return state.values

    def _open_gap(self, state: _State, tol: float) -> Gap | None:
        """The gap, unless it is closed or the steps are spent."""
        gap = find_gap(state.values)
        return gap if gap.size >= tol and self._steps < self._problem.max_iter else None

    def _solve_whole(self, rows: Array, values: Array, tol: float) -> Array:
        working = WorkingSet(self._encoded, rows, self._team)
        working.admit_all()
        while True:
            before = self._steps
            values = self._optimise(working, rows, values, tol)
            if self._steps - before < STEPS_PER_CALL:
                return values

    def _solve_by_subsets(self, rows: Array, state: _State, tol: float) -> None:
        """Go on while most rows rest at a bound, so that a subset spares work."""
        panels = pack_panels(self._encoded, rows)
        while gap := self._open_gap(state, tol):
            if np.count_nonzero(is_free(state.values)) > len(rows) / 3:
                return
            members = least_settled(state.values, gap, len(rows) // _SUBSET_SHARE)
            inner = max(tol, _SUBSET_TOLERANCE * gap.size)
            solved = self._solve(rows[members], state.values[:, members], inner)
            moved, weights = state.adopt(members, solved[0])
            add_kernel_rows(
                self._encoded, rows[moved], weights, panels, state.padded[1], self._team
            )
            self._require_precision(rows, state.values)

    def _solve_in_rounds(self, rows: Array, state: _State, tol: float) -> None:
        cache = RowCache(self._encoded, rows, self._memory, self._team)
        working = WorkingSet(self._encoded, rows, self._team)
        while gap := self._open_gap(state, tol):
            new = worst_violators(state.values, gap, working.members, _NEW_ROWS)
            working.admit(new, is_free(state.values[:, working.members]), gap, cache)
            inner = max(tol, _ROUND_TOLERANCE * gap.size)
            solved = self._optimise(working, rows, state.values[:, working.members], inner)
            cache.add_rows(*state.adopt(working.members, solved[0]), state.padded[1])
            self._require_precision(rows, state.values)

    def _optimise(self, working: WorkingSet, rows: Array, values: Array, tol: float) -> Array:
        self._team.raise_if_stopped()
        state = _State(values)
        scratch = aligned_empty((SCRATCH_ROWS, state.padded.shape[1]), np.float64)
        limit = min(STEPS_PER_CALL, self._problem.max_iter - self._steps)
        self._steps += optimise(working.matrix, state.padded, scratch, tol, limit)
        self._require_precision(rows[working.members], state.values)
        return state.values
