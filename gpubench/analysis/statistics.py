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

_MIN_FOR_RANKS = 6
"""The fewest times whose extremes enclose the true median in 95% of samples, whatever the noise.

With fewer, an interval on times also takes in Student's. That one is about the mean, which
disturbances lift above the median, so with many times it would close in on the wrong value.
"""

_LEVEL_FOR_SKEW = {3: 0.965, 4: 0.96}
"""By the number of times: the level at which Student's interval covers 95% of skewed samples."""

_UNSEEN_DISAGREEMENTS = 3
"""Rows that a test set can lack by luck: with three expected, it has none 5% of the time."""


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    """None where there are too few repeats."""


def median_time(seconds: Sequence[float]) -> Estimate:
    """The median, with an interval for the median of endless repeats."""
    median = float(np.median(seconds))
    if len(seconds) < MIN_REPEATS:
        return Estimate(median)
    level = _LEVEL_FOR_SKEW.get(len(seconds), CONFIDENCE)
    return _spanning(median, _median_bounds(np.log(seconds), level))


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    """The ratio of the medians. The interval pairs the times, which cancels shared disturbances."""
    ratio = float(np.median(numerators) / np.median(denominators))
    pairs = min(len(numerators), len(denominators))
    if pairs < MIN_REPEATS:
        return Estimate(ratio)
    logs = np.log(numerators[:pairs]) - np.log(denominators[:pairs])
    # Where one side's noise is more skewed than the other's, the median of the ratios is not the
    # ratio of the medians. So the interval must hold around both.
    around_ratio = _rank_bounds(logs) - np.median(logs) + math.log(ratio)
    return _spanning(ratio, [*_median_bounds(logs, CONFIDENCE), *around_ratio])


def unpaired_ratio(
    numerators: Sequence[float], denominators: Sequence[float], drift: float = 0.0
) -> Estimate:
    """The ratio of the medians of two separate runs. `drift` is as for `welch_ratio`."""
    welch = welch_ratio(numerators, denominators, drift=drift)
    if welch.interval is None:
        return welch
    # The errors of the two medians are independent, so the distances to their bounds add in
    # squares. The ratio is lowest where the numerator is low and the denominator high.
    (top_down, top_up), (bottom_down, bottom_up) = (
        _rank_bounds(logs) - np.median(logs) for logs in (np.log(numerators), np.log(denominators))
    )
    from_drift = _margin([(2 * drift**2, math.inf)], CONFIDENCE)
    bounds = [
        math.log(welch.value) - math.hypot(top_down, bottom_up, from_drift),
        math.log(welch.value) + math.hypot(top_up, bottom_down, from_drift),
    ]
    if min(len(numerators), len(denominators)) < _MIN_FOR_RANKS:
        bounds.extend(np.log(welch.interval))
    return _spanning(welch.value, bounds)


def welch_ratio(
    numerators: Sequence[float],
    denominators: Sequence[float],
    confidence: float = CONFIDENCE,
    drift: float = 0.0,
) -> Estimate:
    """The ratio of the medians of two separate runs, with Welch's interval on the log times.

    Unlike ranks, it reaches any `confidence` from a few times, which the regression gate needs.
    `drift` is the standard deviation of a factor that all log times of one run share. Repeats
    can neither reveal it nor average it away, so it is added to their variance as a known term.
    """
    ratio = float(np.median(numerators) / np.median(denominators))
    if min(len(numerators), len(denominators)) < MIN_REPEATS:
        return Estimate(ratio)
    above, below = np.log(numerators), np.log(denominators)
    terms = [_variance_of_mean(above), _variance_of_mean(below), (2 * drift**2, math.inf)]
    centre, margin = float(above.mean() - below.mean()), _margin(terms, confidence)
    return _spanning(ratio, [centre - margin, centre + margin])


def spread(seconds: Sequence[float]) -> float | None:
    """The standard deviation of the log times, about their relative scatter. None if too few."""
    return float(np.log(seconds).std(ddof=1)) if len(seconds) >= MIN_REPEATS else None


def mean_accuracy(predictions: Sequence[Array], truth: Array) -> Estimate:
    """The accuracy over the seeds, with Clopper and Pearson's interval. One array per seed.

    Scatter between seeds lowers the number of rows that the interval counts, to as many as would
    leave the same uncertainty on their own (Korn and Graubard's effective sample size).
    """
    hits, weights = _hits(predictions, truth), row_weights(truth, balanced=False)
    accuracy, n_rows = float(hits.mean()), float(len(truth))
    binomial = _margin([(accuracy * (1 - accuracy) / n_rows, math.inf)], CONFIDENCE)
    margin = _crossed_margin(hits, [_seed_scatter(hits, weights)], weights, CONFIDENCE)
    if margin > binomial > 0:
        n_rows *= (binomial / margin) ** 2
    right, wrong, tail = accuracy * n_rows, (1 - accuracy) * n_rows, (1 - CONFIDENCE) / 2
    low = float(special.betaincinv(right, wrong + 1, tail)) if right else 0.0
    high = float(special.betaincinv(right + 1, wrong, 1 - tail)) if wrong else 1.0
    return Estimate(accuracy, (low, high))


def row_weights(truth: Array, balanced: bool) -> Array:
    """Weights that sum to one: equal by row, or for balanced accuracy equal by class."""
    if not balanced:
        return np.full(len(truth), 1 / len(truth))
    counts = np.bincount(truth)
    weights: Array = 1 / (counts[truth] * np.count_nonzero(counts))
    return weights


def beats_guessing(predictions: Sequence[Array], truth: Array) -> bool:
    """Whether the balanced accuracy is above that of any answers which ignore the rows.

    A guess that names a class for some share of all rows recalls that share of the class, within
    a binomial error. The shares add up to one, so any guess scores one over the number of classes.
    """
    classes, sizes = np.unique(truth, return_counts=True)
    answers = np.concatenate(predictions)
    shares = np.bincount(answers, minlength=classes[-1] + 1)[classes] / len(answers)
    variance = float(np.sum(shares * (1 - shares) / sizes))
    recalls = np.bincount(truth, _hits(predictions, truth).mean(axis=0))[classes] / sizes
    return bool(recalls.sum() > 1 + _margin([(variance, math.inf)], CONFIDENCE))


def accuracy_gain(
    predictions: Sequence[Array],
    reference: Sequence[Array],
    truth: Array,
    balanced: bool = False,
    confidence: float = CONFIDENCE,
) -> tuple[float, float, float]:
    """The gain in accuracy over `reference`, and its low and high bounds. One array per seed.

    Both the test rows and the seeds are samples. One seed cannot show how much seeds matter, so
    its interval is about the two models as they were fitted.
    """
    seeds = min(len(predictions), len(reference))
    ours, theirs = (_hits(side[:seeds], truth) for side in (predictions, reference))
    gains, weights = ours - theirs, row_weights(truth, balanced)  # (seeds, rows), (rows,)
    gain = float(np.sum(weights * gains.mean(axis=0)))

    # Pairing seed with seed cancels their effect where both sides draw the same random numbers.
    # Where they do not, it only halves the degrees of freedom. The many rows that flip tell the
    # two apart; to choose by the few seeds' own scatter would favour whichever is low by luck.
    paired = [_seed_scatter(gains, weights)]
    unpaired = [_seed_scatter(ours, weights), _seed_scatter(theirs, weights)]
    scatters = min(
        (paired, unpaired),
        key=lambda sides: _margin([(side.flips, side.freedom) for side in sides], confidence),
    )
    # A few rows that happen to agree prove little, and least in the class whose rows weigh most.
    unseen = _margin([(_UNSEEN_DISAGREEMENTS * float(weights.max()) ** 2, math.inf)], confidence)
    margin = math.hypot(_crossed_margin(gains, scatters, weights, confidence), unseen)
    return gain, max(gain - margin, -1.0), min(gain + margin, 1.0)


@dataclass(frozen=True)
class _SeedScatter:
    variance: float
    """Of the mean score, as the scores of the seeds show it."""
    freedom: float
    flips: float
    """The part of that variance which is due to single rows flipping between seeds."""


def _hits(predictions: Sequence[Array], truth: Array) -> Array:
    """(seeds, rows): 1 where the prediction is right, and 0 where it is wrong."""
    hits: Array = (np.stack(predictions) == truth).view(np.int8)
    return hits


def _seed_scatter(table: Array, weights: Array) -> _SeedScatter:
    if len(table) == 1:
        return _SeedScatter(0.0, math.inf, 0.0)
    flips = float(np.sum(weights**2 * table.var(axis=0, ddof=1, dtype=np.float32))) / len(table)
    return _SeedScatter(*_variance_of_mean((table * weights).sum(axis=1)), flips)


def _crossed_margin(
    table: Array, scatters: Sequence[_SeedScatter], weights: Array, confidence: float
) -> float:
    """Half an interval on the weighted mean of a (seeds, rows) table.

    Every seed is scored on the same rows, so the two are crossed random effects (the
    Obuchowski-Rockette model): more seeds do not shrink the part that is due to the rows.
    """
    by_row = table.mean(axis=0)
    row_variance = float(np.sum((weights * (by_row - np.sum(weights * by_row))) ** 2))
    # Rows that flip from seed to seed are in both variances: count them with the seeds only.
    flips = sum(scatter.flips for scatter in scatters)
    from_rows = _margin([(max(row_variance - flips, 0), math.inf)], confidence)
    # A few seeds may score alike by luck, but the flips are counted over many rows.
    from_seeds = max(
        _margin([(scatter.variance, scatter.freedom) for scatter in scatters], confidence),
        _margin([(flips, math.inf)], confidence),
    )
    # Each part keeps its own quantile (Banerjee's rule). Pooled degrees of freedom would be
    # highest just when the seeds agree by luck, and the interval then too narrow.
    return math.hypot(from_rows, from_seeds)


def _median_bounds(logs: Array, students_level: float) -> list[float]:
    """Values that an interval on the true median must span."""
    bounds = list(_rank_bounds(logs))
    if len(logs) < _MIN_FOR_RANKS:
        mean, margin = float(logs.mean()), _margin([_variance_of_mean(logs)], students_level)
        bounds += [mean - margin, mean + margin]
    return bounds


def _rank_bounds(logs: Array) -> Array:
    """The sign test's bounds on the true median, which assume nothing about the noise."""
    # Each time falls under the true median with chance 1/2, so these are the chances that the
    # true median lies under the shortest time, under the second shortest, and so on.
    chances = special.bdtr(np.arange(len(logs)), len(logs), 0.5)
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    return np.asarray(np.interp(tails, chances, np.sort(logs)))


def _spanning(value: float, log_bounds: Sequence[float]) -> Estimate:
    """`value`, with the narrowest interval that holds it and all the bounds."""
    points = [value, *map(math.exp, log_bounds)]
    return Estimate(value, (min(points), max(points)))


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
