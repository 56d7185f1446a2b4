"""Sequential minimal optimisation with second-order selection: a thread block for each pair."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED
from gpubench.engines.svm.model import MIN_CURVATURE

MAX_SIZE = 1024
"""A working set of this size lives in the registers of one block."""
_MIN_CURVATURE = tl.constexpr(MIN_CURVATURE)


def optimise(matrices: Tensor, state: Tensor, tolerances: Tensor, limits: Tensor) -> Tensor:
    """Solve each working set in place to its tolerance or its limit, and give the steps taken.

    `matrices` is (sets, size, size). `state` is (4, sets, size): beta, gradient, lower, upper.
    """
    count, size, _ = matrices.shape
    steps = torch.empty_like(limits)
    _optimise[(count,)](
        matrices, state, tolerances, limits, steps, size, MAX_SIZE, num_warps=8, **UNFUSED
    )
    return steps


@triton.jit
def _optimise(matrices, state, tolerances, limits, steps_taken, size, BLOCK: tl.constexpr):
    slot = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, BLOCK)
    inside = lanes < size
    own, plane = state + slot * size + lanes, tl.num_programs(0).to(tl.int64) * size
    # Lanes past the end get bounds of zero, like padding, so they never move.
    beta = tl.load(own, inside, 0.0)
    gradient = tl.load(own + plane, inside, 0.0)
    lower = tl.load(own + 2 * plane, inside, 0.0)
    upper = tl.load(own + 3 * plane, inside, 0.0)
    matrix = matrices + slot * size * size
    diagonal = tl.load(matrix + lanes * (size + 1), inside, 0.0)
    least = tl.minimum(tl.max(tl.abs(diagonal), 0), 1.0) * _MIN_CURVATURE
    least = tl.where(least > 0, least, _MIN_CURVATURE)
    tolerance, limit = tl.load(tolerances + slot), tl.load(limits + slot)

    steps = 0
    i, top, gap = _worst_violation(beta, gradient, lower, upper)
    while (gap >= tolerance) & (steps < limit):
        first = tl.load(matrix + i * size + lanes, inside, 0.0)
        own_diagonal = tl.load(matrix + i * (size + 1))
        room_up, room_down = upper - beta, beta - lower
        room = tl.sum(tl.where(lanes == i, room_up, 0.0), 0)

        # The partner and the step need not be the best, so the matrix's own precision is enough.
        descent = (top - gradient).to(first.dtype)
        curvature = tl.maximum((own_diagonal - first) + (diagonal - first), least)
        newton = descent / curvature
        gain = descent * newton
        j = tl.argmax(tl.where((room_down > 0) & (descent > 0) & (gain >= 0), gain, -1.0), 0)
        second = tl.load(matrix + j * size + lanes, inside, 0.0)
        feasible = tl.minimum(newton.to(tl.float64), room_down)
        step = tl.minimum(room, tl.sum(tl.where(lanes == j, feasible, 0.0), 0))

        # A row that reaches its bound must equal it, whatever the rounding.
        beta = tl.where(lanes == i, tl.where(step < room_up, beta + step, upper), beta)
        beta = tl.where(lanes == j, tl.where(step < room_down, beta - step, lower), beta)
        gradient -= step * (first.to(tl.float64) - second.to(tl.float64))
        i, top, gap = _worst_violation(beta, gradient, lower, upper)
        steps += 1

    tl.store(own, beta, inside)
    tl.store(own + plane, gradient, inside)
    tl.store(steps_taken + slot, steps)


@triton.jit
def _worst_violation(beta, gradient, lower, upper):
    """The up row with the largest gradient, that gradient, and the gap.

    No argmax here may see a NaN from an overflow: threads could disagree on the winner, leave the
    loop at different times and wait for each other for ever.
    """
    up = (beta < upper) & (gradient == gradient)
    top, i = tl.max(tl.where(up, gradient, -float("inf")), 0, return_indices=True)
    return i, top, top - tl.min(tl.where(beta > lower, gradient, float("inf")), 0)
