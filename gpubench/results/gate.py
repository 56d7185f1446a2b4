"""The regression gate: is one case slower, or less accurate, in a new run than in an old one?

docs/statistics.md gives the reasoning and the measured error rates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from gpubench.errors import InputError
from gpubench.protocol import Array
from gpubench.results.parity import MAX_LOSS
from gpubench.results.statistics import Estimate, accuracy_gain, spread, unpaired_ratio

FALSE_ALARMS = 0.02
"""How often a whole comparison may trip by chance. Its tests share this equally."""

TESTS_PER_CASE = 4
"""Fit time, predict time, accuracy and balanced accuracy."""

MIN_DROP = 0.001
"""A smaller loss of accuracy never trips the gate, however many rows prove it."""

DRIFT_SECONDS = 0.0005
"""What a process's place in memory and on the cores adds to or takes from even a short call."""


@dataclass(frozen=True)
class Limits:
    threshold: float = 0.10
    """The slowdown that is tolerated."""
    drift: float = 0.02
    """How far the machine's speed wanders from run to run, as a standard deviation."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise InputError(f"The {name} must be zero or more, and finite, not {value:.0%}.")


@dataclass(frozen=True)
class TimeChange:
    ratio: Estimate
    """New over old, with a 95% interval that allows for drift."""
    verdict: Literal["slower", "unclear", "same", "faster"]
    """`unclear` is past the threshold, but within the noise."""


@dataclass(frozen=True)
class AccuracyChange:
    measure: str
    gain: float
    verdict: Literal["less accurate", "unclear", "same"]


def confidence_per_test(n_cases: int) -> float:
    """The level of a two-sided interval, one end of which has its share of `FALSE_ALARMS`."""
    return 1 - 2 * FALSE_ALARMS / (TESTS_PER_CASE * n_cases)


def judge_times(
    old: Sequence[float], new: Sequence[float], limits: Limits, n_cases: int
) -> TimeChange:
    """Judge one measure of one of `n_cases` cases. Each run needs `MIN_REPEATS` times."""
    drift = math.hypot(limits.drift, DRIFT_SECONDS / max(median(old), median(new)))
    steady_old, steady_new = _without_stall(old, drift), _without_stall(new, drift)

    def slower(first: Sequence[float], second: Sequence[float]) -> bool:
        # The first test asks whether this run was past the threshold. The second asks whether
        # drift, and the luck of so many tests, could explain that with nothing changed.
        within = unpaired_ratio(first, second, confidence=0.90).interval
        across = unpaired_ratio(first, second, confidence_per_test(n_cases), drift).interval
        return bool(within and across and within[0] > 1 + limits.threshold and across[0] > 1)

    ratio = unpaired_ratio(steady_new, steady_old, drift=drift)
    if slower(steady_new, steady_old):
        return TimeChange(ratio, "slower")
    if slower(steady_old, steady_new):
        return TimeChange(ratio, "faster")
    return TimeChange(ratio, "unclear" if ratio.value > 1 + limits.threshold else "same")


def judge_predictions(
    old: Sequence[Array], new: Sequence[Array], truth: Array, n_cases: int
) -> AccuracyChange:
    """Judge the plain and the balanced accuracy of one of `n_cases` cases. One array per seed."""
    confidence = confidence_per_test(n_cases)
    gains = {
        "accuracy": accuracy_gain(new, old, truth, False, confidence),
        "balanced accuracy": accuracy_gain(new, old, truth, True, confidence),
    }
    for measure, (gain, _, high) in gains.items():
        if high < 0 and gain < -MIN_DROP:
            return AccuracyChange(measure, gain, "less accurate")
    gain = gains["accuracy"][0]
    return AccuracyChange("accuracy", gain, "unclear" if gain < -MAX_LOSS else "same")


def _without_stall(seconds: Sequence[float], drift: float) -> Sequence[float]:
    """Leave out one stalled trial, whose share of the variance would hide any slowdown."""
    *others, slowest = sorted(seconds)
    scatter = spread(others)
    if scatter is not None and math.log(slowest / median(others)) > 5 * max(scatter, drift):
        return others
    return seconds
