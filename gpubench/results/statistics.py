"""Estimates and their intervals. docs/statistics.md gives the reasoning.

The distributions come from scipy.special, which loads several times faster than scipy.stats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from gpubench.protocol import Array

MIN_REPEATS = 3
"""Fewer times than this get no interval."""

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    """None where there are too few repeats."""


@dataclass(frozen=True)
class McNemar:
    only_first: int
    """Test rows that only the first model gets right."""
    only_second: int
    p_value: float


def median_time(seconds: Sequence[float]) -> Estimate:
    """The median, with Student's interval on the log times."""
    return _with_log_interval(float(np.median(seconds)), np.log(seconds))


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    """The ratio of the medians. The interval pairs the times, which cancels shared disturbances."""
    ratio = float(np.median(numerators) / np.median(denominators))
    pairs = min(len(numerators), len(denominators))
    return _with_log_interval(ratio, np.log(numerators[:pairs]) - np.log(denominators[:pairs]))


def unpaired_ratio(
    numerators: Sequence[float],
    denominators: Sequence[float],
    confidence: float = CONFIDENCE,
    drift: float = 0.0,
) -> Estimate:
    """The ratio of the medians of two separate runs, with Welch's interval on the log times.

    `drift` is the standard deviation of a factor that all log times of one run share. Repeats
    can neither reveal it nor average it away, so it is added to their variance as a known term.
    """
    ratio = float(np.median(numerators) / np.median(denominators))
    if min(len(numerators), len(denominators)) < MIN_REPEATS:
        return Estimate(ratio)
    above, below = np.log(numerators), np.log(denominators)
    terms = [_variance_of_mean(above), _variance_of_mean(below), (2 * drift**2, math.inf)]
    return _around(ratio, float(above.mean() - below.mean()), _margin(terms, confidence))


def spread(seconds: Sequence[float]) -> float | None:
    """The standard deviation of the log times, about their relative scatter. None if too few."""
    return float(np.log(seconds).std(ddof=1)) if len(seconds) >= MIN_REPEATS else None


def wilson(accuracy: float, n_rows: int) -> Estimate:
    """Wilson's score interval for an accuracy measured on `n_rows` rows."""
    prior = float(special.ndtri((1 + CONFIDENCE) / 2)) ** 2 / n_rows
    centre = (accuracy + prior / 2) / (1 + prior)
    margin = math.sqrt(prior * accuracy * (1 - accuracy) + prior**2 / 4) / (1 + prior)
    return Estimate(accuracy, (max(centre - margin, 0.0), min(centre + margin, 1.0)))


def mcnemar(first: Array, second: Array, truth: Array) -> McNemar:
    """McNemar's exact two-sided test of whether two sets of predictions are equally accurate."""
    only_first = int(np.sum((first == truth) & (second != truth)))
    only_second = int(np.sum((first != truth) & (second == truth)))
    tail = special.bdtr(min(only_first, only_second), only_first + only_second, 0.5)
    return McNemar(only_first, only_second, min(2 * float(tail), 1.0))


def row_weights(truth: Array, balanced: bool) -> Array:
    """Weights that sum to one: equal by row, or for balanced accuracy equal by class."""
    if not balanced:
        return np.full(len(truth), 1 / len(truth))
    counts = np.bincount(truth)
    weights: Array = 1 / (counts[truth] * np.count_nonzero(counts))
    return weights


def accuracy_gain(
    predictions: Sequence[Array],
    reference: Sequence[Array],
    truth: Array,
    balanced: bool = False,
    confidence: float = CONFIDENCE,
) -> tuple[float, float, float]:
    """The gain in accuracy over `reference`, and its low and high bounds. One array per seed.

    Both the test rows and the seeds are samples. Every seed is scored on the same rows, so the
    two are crossed random effects (the Obuchowski-Rockette model): more seeds do not shrink the
    part that is due to the rows.
    """
    seeds = min(len(predictions), len(reference))
    ours, theirs = (
        (np.stack(side[:seeds]) == truth).view(np.int8) for side in (predictions, reference)
    )
    gains, weights = ours - theirs, row_weights(truth, balanced)  # (seeds, rows), (rows,)
    by_row = gains.mean(axis=0)
    gain = float(np.sum(weights * by_row))
    from_rows = float(np.sum((weights * (by_row - gain)) ** 2))

    def margin_with(*tables: Array) -> float:
        parts = [_from_seeds(table, weights) for table in tables if seeds > 1]
        # Rows that flip from seed to seed are in both variances: count them once. Then add one
        # imagined disagreement, since a few rows that happen to agree prove little.
        rest = max(from_rows - sum(flips for _, flips in parts), 0) + float(np.sum(weights**3))
        # With the one degree of freedom of two seeds, even a plain loss would stay undecided.
        freedom = max(seeds, MIN_REPEATS) - 1
        terms = [(variance, freedom) for variance, _ in parts]
        return _margin([*terms, (rest, math.inf)], confidence)

    # Pairing seed with seed cancels their effect where both sides draw the same random numbers.
    # Where they do not, it only halves the degrees of freedom.
    margin = min(margin_with(gains), margin_with(ours, theirs))
    return gain, max(gain - margin, -1.0), min(gain + margin, 1.0)


def _from_seeds(table: Array, weights: Array) -> tuple[float, float]:
    """The variance that seeds give the table's mean, and the part due to rows flipping singly."""
    flips = float(np.sum(weights**2 * table.var(axis=0, ddof=1, dtype=np.float32))) / len(table)
    variance, _ = _variance_of_mean((table * weights).sum(axis=1))
    # A few seeds may score alike by luck, but the flips are counted over many rows.
    return max(variance, flips), flips


def _with_log_interval(value: float, logs: Array) -> Estimate:
    if len(logs) < MIN_REPEATS:
        return Estimate(value)
    return _around(value, float(logs.mean()), _margin([_variance_of_mean(logs)], CONFIDENCE))


def _around(value: float, log_centre: float, margin: float) -> Estimate:
    # The interval is centred on the geometric mean; stretch it where skew puts the median outside.
    low, high = math.exp(log_centre - margin), math.exp(log_centre + margin)
    return Estimate(value, (min(low, value), max(high, value)))


def _variance_of_mean(sample: Array) -> tuple[float, float]:
    """The variance, and its degrees of freedom."""
    return float(sample.var(ddof=1)) / len(sample), len(sample) - 1


def _margin(terms: Sequence[tuple[float, float]], confidence: float) -> float:
    """Half an interval, from independent (variance, degrees of freedom), after Satterthwaite."""
    total = sum(variance for variance, _ in terms)
    if total == 0:
        return 0.0
    inverse_freedom = sum((variance / total) ** 2 / freedom for variance, freedom in terms)
    freedom = 1 / max(inverse_freedom, 1e-9)
    return float(special.stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(total)
