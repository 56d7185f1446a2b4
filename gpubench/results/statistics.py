"""A test that users can put stored predictions to."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gpubench.protocol import Array


@dataclass(frozen=True)
class McNemar:
    only_first: int
    """Test rows that only the first model gets right."""
    only_second: int
    p_value: float


def mcnemar(first: Array, second: Array, truth: Array) -> McNemar:
    """McNemar's exact two-sided test of whether two sets of predictions are equally accurate."""
    only_first = int(np.sum((first == truth) & (second != truth)))
    only_second = int(np.sum((first != truth) & (second == truth)))
    tail = special.bdtr(min(only_first, only_second), only_first + only_second, 0.5)
    return McNemar(only_first, only_second, min(2 * float(tail), 1.0))
