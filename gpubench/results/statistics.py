"""A test that users can put stored predictions to. No verdict of gpubench's own rests on it."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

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
    disputed = only_first + only_second
    p_value = float(stats.binomtest(only_first, disputed).pvalue) if disputed else 1.0
    return McNemar(only_first, only_second, p_value)
