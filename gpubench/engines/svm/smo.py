"""Sequential minimal optimisation on a dense kernel matrix, with second-order selection.

All vectors are padded to whole registers with rows whose bounds are both zero, which never move.
"""

import numpy as np

from gpubench.engines import simd
from gpubench.engines.jit import kernel, step
from gpubench.engines.svm.model import MIN_CURVATURE
from gpubench.protocol import Array

STEPS_PER_CALL = 100_000
"""Compiled code cannot be interrupted, so callers ask for no more than this at once."""
SCRATCH_ROWS = 3
_WIDTH = simd.LANES


@step
def _move_gradient(
    first: Array, second: Array, amount: float, gradient: Array, not_up: Array, not_low: Array
) -> tuple[int, float, float]:
    """gradient -= amount * (first - second). Gives the best up row, its gradient, and the gap."""
    highest = simd.splat(-np.inf, _WIDTH)
    lowest = simd.splat(np.inf, _WIDTH)
    starts = simd.splat(0, _WIDTH)
    for start in range(0, len(gradient), _WIDTH):
        change = simd.convert(simd.load(second, start, _WIDTH), np.float64)
        change -= simd.convert(simd.load(first, start, _WIDTH), np.float64)
        values = simd.fma(change, amount, simd.load(gradient, start, _WIDTH))
        simd.store(gradient, start, values)
        up = values - simd.load(not_up, start, _WIDTH)
        starts = simd.where(up > highest, start, starts)
        highest = simd.maximum(up, highest)
        lowest = simd.minimum(values + simd.load(not_low, start, _WIDTH), lowest)
    top = simd.largest(highest)
    best = simd.largest(simd.where(highest == top, starts + simd.iota(np.int64, _WIDTH), 0))
    return best, top, top - simd.smallest(lowest)


@step
def _best_partner(
    row: Array,
    own: float,
    top: float,
    least: float,
    diagonal: Array,
    gradient: Array,
    not_low: Array,
) -> int:
    """The low row that, paired with the up row whose kernel `row` this is, gains the most."""
    gains = simd.splat(0.0, _WIDTH)
    starts = simd.splat(0, _WIDTH)
    for start in range(0, len(gradient), _WIDTH):
        slope = top - simd.load(gradient, start, _WIDTH) - simd.load(not_low, start, _WIDTH)
        values = simd.convert(simd.load(row, start, _WIDTH), np.float64)
        curvature = simd.fma(values, -2.0, simd.load(diagonal, start, _WIDTH) + own)
        gain = slope * simd.absolute(slope) / simd.maximum(curvature, least)
        starts = simd.where(gain > gains, start, starts)
        gains = simd.maximum(gain, gains)
    winners = simd.where(gains == simd.largest(gains), starts + simd.iota(np.int64, _WIDTH), 0)
    return simd.largest(winners)  # type: ignore[no-any-return]


@kernel
def optimise(matrix: Array, state: Array, scratch: Array, tol: float, max_steps: int) -> int:
    """Step until the gap is under `tol`, and count the steps.

    `state` is (4, n): beta, the gradient, the lower and upper bounds. `scratch` is as long.
    """
    beta, gradient, lower, upper = state[0], state[1], state[2], state[3]
    diagonal, not_up, not_low = scratch[0], scratch[1], scratch[2]
    largest = 0.0
    for row in range(len(beta)):
        diagonal[row] = matrix[row, row] if row < len(matrix) else 0.0
        largest = max(largest, abs(diagonal[row]))
        # Infinite penalties take a row out of a search without a mask.
        not_up[row] = 0.0 if beta[row] < upper[row] else np.inf
        not_low[row] = 0.0 if beta[row] > lower[row] else np.inf

    i, j, amount, least = 0, 0, 0.0, MIN_CURVATURE * min(largest, 1.0) or MIN_CURVATURE
    for steps in range(max_steps + 1):
        i, top, gap = _move_gradient(matrix[i], matrix[j], amount, gradient, not_up, not_low)
        if not gap >= tol or steps == max_steps:
            return steps
        j = _best_partner(matrix[i], diagonal[i], top, least, diagonal, gradient, not_low)
        if j >= len(matrix):
            return steps  # Only after an overflow, which the caller finds in the gradient.
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * matrix[i, j], least)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        amount = min((top - gradient[j]) / curvature, room_i, room_j)
        beta[i] = upper[i] if amount == room_i else beta[i] + amount
        beta[j] = lower[j] if amount == room_j else beta[j] - amount
        for row in (i, j):
            not_up[row] = 0.0 if beta[row] < upper[row] else np.inf
            not_low[row] = 0.0 if beta[row] > lower[row] else np.inf
    return max_steps
