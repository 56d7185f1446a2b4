"""Which rows to work on next. `state` is (4, rows): beta, gradient, lower and upper bounds."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.protocol import Array


class Gap(NamedTuple):
    size: float
    top: int
    """The up row with the largest gradient."""
    bottom: int
    """The low row with the smallest."""


def find_gap(state: Array) -> Gap:
    return Gap(*_gap(*state))


def is_free(state: Array) -> Array:
    beta, _, lower, upper = state
    return (lower < beta) & (beta < upper)  # type: ignore[no-any-return]


def worst_violators(state: Array, gap: Gap, excluded: Array, count: int) -> Array:
    """Up to `count` rows outside `excluded` that violate most, from both ends of the gap alike."""
    beta, gradient, lower, upper = state
    eligible = np.ones(len(beta), bool)
    eligible[excluded] = False
    found = np.empty((2, len(beta)), np.intp)
    ends = gradient[gap.top], gradient[gap.bottom]
    ups, lows = _find_violators(beta, gradient, lower, upper, *ends, eligible, found)
    chosen = np.zeros(len(beta), bool)
    for sign, rows in (-1, found[0, :ups]), (1, found[1, :lows]):
        if len(rows) > count // 2:
            rows = rows[np.argpartition(sign * gradient[rows], count // 2)[: count // 2]]
        chosen[rows] = True
    return np.flatnonzero(chosen)


def least_settled(state: Array, gap: Gap, count: int) -> Array:
    """The free rows, the ends of the gap, and the `count` others most likely to move."""
    beta, gradient, _, upper = state
    free = is_free(state)
    middle = gradient[free].mean() if free.any() else gradient[[gap.top, gap.bottom]].mean()
    slack = np.where(beta < upper, middle - gradient, gradient - middle)
    # At the start all rows tie. Golden-ratio steps then spread the choice evenly over them.
    slack += np.arange(len(slack)) * 0.6180339887498949 % 1 * 1e-9
    slack[free] = slack[gap.top] = slack[gap.bottom] = -np.inf
    size = np.count_nonzero(free) + 2 + count
    return np.sort(np.argpartition(slack, size)[:size])


@kernel
def _gap(beta: Array, gradient: Array, lower: Array, upper: Array) -> tuple[float, int, int]:
    highest, lowest, top, bottom = -np.inf, np.inf, 0, 0
    for row in range(len(beta)):
        if gradient[row] > highest and beta[row] < upper[row]:
            highest, top = gradient[row], row
        if gradient[row] < lowest and beta[row] > lower[row]:
            lowest, bottom = gradient[row], row
    return highest - lowest, top, bottom


@kernel
def _find_violators(
    beta: Array,
    gradient: Array,
    lower: Array,
    upper: Array,
    highest: float,
    lowest: float,
    eligible: Array,
    found: Array,
) -> tuple[int, int]:
    """List the violating up rows in found[0] and low rows in found[1], and count them."""
    ups = lows = 0
    for row in range(len(beta)):
        found[0, ups] = found[1, lows] = row
        ups += eligible[row] & (beta[row] < upper[row]) & (gradient[row] > lowest)
        lows += eligible[row] & (beta[row] > lower[row]) & (gradient[row] < highest)
    return ups, lows
