"""Intervals on times. `time_ratio` is the one rule by which two cases' times are compared.

Disturbances only add time, so times are skewed. The intervals therefore come from the ranks of the
log times, which assume nothing about the noise. docs/statistics.md gives the reasoning.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from gpubench.analysis.estimates import CONFIDENCE, Estimate, half_width, variance_of_mean
from gpubench.protocol import Array

MIN_REPEATS = 3
"""Fewer times than this get no interval."""

_LEVEL_FOR_SKEW = {3: 0.965, 4: 0.96}
"""By the number of times: the level at which Student's interval covers 95% of skewed samples."""


def median_time(seconds: Sequence[float]) -> Estimate:
    """The median, with an interval for the median of endless repeats."""
    median = float(np.median(seconds))
    if len(seconds) < MIN_REPEATS:
        return Estimate(median)
    level = _LEVEL_FOR_SKEW.get(len(seconds), CONFIDENCE)
    return _spanning(median, _median_bounds(np.log(seconds), level))


def time_ratio(
    numerators: Sequence[float],
    denominators: Sequence[float],
    *,
    paired: bool = False,
    confidence: float = CONFIDENCE,
    drift: float = 0.0,
) -> Estimate:
    """The ratio of the medians.

    Times are `paired` if they were taken in turns, which cancels the disturbances that they share.
    If not, `drift` is the standard deviation of a term that all log times of one side share.
    Repeats can neither reveal it nor average it away, so it counts as a known variance.
    """
    ratio = float(np.median(numerators) / np.median(denominators))
    if min(len(numerators), len(denominators)) < MIN_REPEATS:
        return Estimate(ratio)
    above, below = np.log(numerators), np.log(denominators)
    if paired:
        return _spanning(ratio, _paired_bounds(above, below, math.log(ratio), confidence))
    return _spanning(ratio, _unpaired_bounds(above, below, math.log(ratio), confidence, drift))


def spread(seconds: Sequence[float]) -> float | None:
    """The standard deviation of the log times, about their relative scatter. None if too few."""
    return float(np.log(seconds).std(ddof=1)) if len(seconds) >= MIN_REPEATS else None


def _paired_bounds(above: Array, below: Array, centre: float, confidence: float) -> list[float]:
    logs = above[: len(below)] - below[: len(above)]
    # Where one side's noise is more skewed than the other's, the median of the ratios is not the
    # ratio of the medians. So the interval must hold around both.
    return [*_median_bounds(logs, confidence), *(centre + _rank_offsets(logs, confidence))]


def _unpaired_bounds(
    above: Array, below: Array, centre: float, confidence: float, drift: float
) -> list[float]:
    # The errors of the two medians are independent, so the distances to their bounds add in
    # squares. The ratio is lowest where the numerator is low and the denominator high.
    top_down, top_up = _rank_offsets(above, confidence)
    bottom_down, bottom_up = _rank_offsets(below, confidence)
    drifts = (2 * drift**2, math.inf)
    from_drift = half_width([drifts], confidence)
    bounds = [
        centre - math.hypot(top_down, bottom_up, from_drift),
        centre + math.hypot(top_up, bottom_down, from_drift),
    ]
    if _too_few_for_ranks(min(len(above), len(below)), confidence):
        mean = float(above.mean() - below.mean())
        reach = half_width([variance_of_mean(above), variance_of_mean(below), drifts], confidence)
        bounds += [mean - reach, mean + reach]
    return bounds


def _median_bounds(logs: Array, confidence: float) -> list[float]:
    """Values that an interval on the true median must span."""
    bounds = list(np.median(logs) + _rank_offsets(logs, confidence))
    if _too_few_for_ranks(len(logs), confidence):
        mean, reach = float(logs.mean()), half_width([variance_of_mean(logs)], confidence)
        bounds += [mean - reach, mean + reach]
    return bounds


def _too_few_for_ranks(n_times: int, confidence: float) -> bool:
    """Whether even the extremes enclose the true median too seldom: under six times, at 95%.

    An interval then also takes in Student's. That one is about the mean, which disturbances lift
    above the median, so with many times it would close in on the wrong value.
    """
    return 2 * 0.5**n_times > 1 - confidence


def _rank_offsets(logs: Array, confidence: float) -> Array:
    """From the median to the sign test's two bounds on the true median."""
    # Each time falls under the true median with chance 1/2, so these are the chances that the
    # true median lies under the shortest time, under the second shortest, and so on.
    chances = special.bdtr(np.arange(len(logs)), len(logs), 0.5)
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    return np.asarray(np.interp(tails, chances, np.sort(logs)) - np.median(logs))


def _spanning(value: float, log_bounds: Sequence[float]) -> Estimate:
    """`value`, with the narrowest interval that holds it and all the bounds."""
    points = [value, *map(math.exp, log_bounds)]
    return Estimate(value, (min(points), max(points)))
