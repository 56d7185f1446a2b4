"""Solves many small pairs of classes in one compiled loop, from one kernel matrix among their rows.

One at a time, hundreds of classes would spend nearly all their time in Python.
"""

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.engines.machine import at
from gpubench.engines.padding import round_up
from gpubench.engines.simd import LANES, aligned_empty, aligned_zeros
from gpubench.engines.svm.encoding import Encoded
from gpubench.engines.svm.model import SvmProblem
from gpubench.engines.svm.precision import Bound, allowed_error, decision_errors
from gpubench.engines.svm.smo import SCRATCH_ROWS, STEPS_PER_CALL, optimise
from gpubench.engines.svm.solution import Solved
from gpubench.engines.svm.working_set import WorkingSet
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_SMALL_CLASS = 256
_GROUP_ROWS = 512
_GROUP_CLASSES = 64
_STEPS_PER_ROW = 100
"""A pair that takes more steps than this has its precision checked before it goes on."""


def divide(problem: SvmProblem, pairs: Array, classes: Array) -> tuple[list[Array], Array]:
    """Blocks of the small `pairs`, whose classes are (pairs, 2), and all the other pairs.

    Small classes of like size form groups. A block has the pairs between two groups, or within one.
    """
    sizes, groups = problem.class_sizes, np.full(problem.n_classes, -1)
    group = rows = members = 0
    for label in np.argsort(sizes, kind="stable")[: np.count_nonzero(sizes <= _SMALL_CLASS)]:
        if rows + sizes[label] > _GROUP_ROWS or members == _GROUP_CLASSES:
            group, rows, members = group + 1, 0, 0
        groups[label], rows, members = group, rows + sizes[label], members + 1
    low, high = np.sort(groups[classes], axis=1).T
    small = low >= 0
    keys = (low * (group + 1) + high)[small]
    order = np.argsort(keys, kind="stable")
    blocks = np.split(pairs[small][order], np.flatnonzero(np.diff(keys[order])) + 1)
    return blocks if small.any() else [], pairs[~small]


def solve_block(
    problem: SvmProblem, encoded: Encoded, bound: Bound, pairs: Array, classes: Array, team: Team
) -> Solved:
    sizes = problem.class_sizes[classes].sum(axis=1)
    length = round_up(int(sizes.max()), LANES)
    rows, states = problem.starting_states(classes, length)
    members = np.concatenate([problem.rows_by_class[label] for label in np.unique(classes)])
    place_of = np.empty(len(problem.labels), np.uint32)
    place_of[members] = np.arange(len(members))
    places, steps = place_of[rows], np.zeros(len(pairs), np.int64)
    working = WorkingSet(encoded, members, team)
    working.admit_all()

    def solve(pair: int, stop: int) -> None:
        own = aligned_zeros((length, length), working.matrix.dtype)
        scratch = aligned_empty((SCRATCH_ROWS, length), np.float64)
        job = working.matrix, places, sizes, states, steps, problem.tol, problem.max_iter
        while (pair := _advance(*job, pair, stop, own, scratch)) < stop:
            team.raise_if_stopped()
            beta, gradient = states[pair, :2]
            error = decision_errors(beta, gradient, bound.value_errors[rows[pair]])
            pair += not bound.admits(error, allowed_error(problem.tol))

    team.split(solve, len(pairs), len(pairs) * length**2)
    return Solved(pairs, rows, states.transpose(1, 0, 2), steps)


@kernel
def _advance(
    matrix: Array,
    places: Array,
    sizes: Array,
    states: Array,
    steps: Array,
    tol: float,
    max_iter: int,
    first: int,
    stop: int,
    own: Array,
    scratch: Array,
) -> int:
    """Solve pair after pair for a while, and give the first that is not finished.

    A pair has sizes[pair] rows, at places[pair] in `matrix`. Its own part is copied to `own`.
    """
    budget = STEPS_PER_CALL
    for pair in range(first, stop):
        members = places[pair, : sizes[pair]]
        for row in range(len(members)):
            source, target = matrix[members[row]], own[row]
            for column in range(len(members)):
                target[column] = at(source, members[column])
            for column in range(len(members), len(target)):
                target[column] = 0
        turn = min(budget, _STEPS_PER_ROW * len(members))
        limit = min(turn, max_iter - steps[pair])
        taken = optimise(own[: len(members)], states[pair], scratch, tol, limit)
        steps[pair] += taken
        budget -= taken
        if taken == turn:
            return pair
    return stop
