"""A value with its interval, and the arithmetic that the intervals on scores and times share.

The distributions come from scipy.special, which loads several times faster than scipy.stats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from gpubench.protocol import Array

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """It is shown to be above a margin where `low` is, and below one where `high` is."""

    value: float
    interval: tuple[float, float] | None = None
    """None where there are too few repeats. Nothing is then shown."""

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else -math.inf

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else math.inf


def variance_of_mean(sample: Array) -> tuple[float, float]:
    """The variance, and its degrees of freedom."""
    return float(sample.var(ddof=1)) / len(sample), len(sample) - 1


def half_width(terms: Sequence[tuple[float, float]], confidence: float) -> float:
    """Half an interval, from independent (variance, degrees of freedom), after Satterthwaite."""
    total = sum(variance for variance, _ in terms)
    if total == 0:
        return 0.0
    inverse_freedom = sum((variance / total) ** 2 / freedom for variance, freedom in terms)
    freedom = 1 / max(inverse_freedom, 1e-9)
    return float(special.stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(total)
