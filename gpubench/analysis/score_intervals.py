"""Intervals on scores. `score_gain` is the one rule by which two models' scores are compared.

Its callers choose a confidence, and the margin that they hold the interval against.
docs/statistics.md gives the reasoning.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, mean

import numpy as np
from scipy import special

from gpubench.analysis.breakdown import Breakdown, breakdown
from gpubench.analysis.estimates import CONFIDENCE, Estimate, half_width, variance_of_mean
from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.errors import UnavailableError
from gpubench.protocol import Array

_UNSEEN_DISAGREEMENTS = 3
"""Rows that a test set can lack by luck: with three expected, it has none 5% of the time."""


def score_gain(
    answers: Sequence[Array],
    reference: Sequence[Array],
    truth: Array,
    metric: Metric = ACCURACY,
    confidence: float = CONFIDENCE,
) -> Estimate:
    """How much better `answers` score than `reference`, so positive also where a loss is lower.

    Each side has one array per seed, of the kind that the metric needs. Both the test rows and the
    seeds are samples. One seed cannot show how much seeds matter, so its interval is about the two
    models as they were fitted.
    """
    seeds, sign = min(len(answers), len(reference)), metric.sign
    sides = answers[:seeds], reference[:seeds]
    try:
        ours, theirs = (breakdown(side, truth, metric) for side in sides)
    except UnavailableError:
        # Too few rows for an interval. Where the metric itself is undefined, this raises again.
        first, second = (fmean(metric.compute(truth, seed) for seed in side) for side in sides)
        return Estimate(sign * (first - second))
    gains = replace(ours, terms=sign * (ours.terms - theirs.terms))
    gain = float(np.sum(gains.weights * gains.terms.mean(axis=0)))

    # Pairing seed with seed cancels their effect where both sides draw the same random numbers.
    # Where they do not, it only halves the degrees of freedom. The many rows that flip tell the
    # two apart; to choose by the few seeds' own scatter would favour whichever is low by luck.
    scatters = min(
        ([_seed_scatter(gains)], [_seed_scatter(ours), _seed_scatter(theirs)]),
        key=lambda found: half_width([(side.flips, side.freedom) for side in found], confidence),
    )
    unseen = _unseen_rows(truth, metric, confidence)  # A few rows that agree prove little.
    reach = math.hypot(_crossed_half_width(gains, scatters, confidence), unseen)
    most = 1.0 if metric.is_hit_rate else math.inf
    return Estimate(gain, (max(gain - reach, -most), min(gain + reach, most)))


def in_points(gain: Estimate) -> str:
    return f"{100 * gain.value:+.2f} points ({100 * gain.low:+.2f} to {100 * gain.high:+.2f})"


def mean_score(answers: Sequence[Array], truth: Array, metric: Metric = ACCURACY) -> Estimate:
    """One model's score over its seeds, with a 95% interval. One array per seed."""
    if metric.is_hit_rate:  # In one division, so that as many hits give exactly the same score.
        score = metric.compute(np.tile(truth, len(answers)), np.concatenate(answers))
    else:
        score = mean(metric.compute(truth, seed) for seed in answers)
    try:
        terms = breakdown(answers, truth, metric)
    except UnavailableError:
        return Estimate(score)  # Too few rows for an interval.
    reach = _crossed_half_width(terms, [_seed_scatter(terms)], CONFIDENCE)
    if metric.higher_is_better:
        return Estimate(score, _around_fraction(score, reach, metric.row_weights(truth)))
    return Estimate(score, _around_loss(score, reach, _unseen_rows(truth, metric, CONFIDENCE)))


def _around_fraction(score: float, reach: float, row_weights: Array) -> tuple[float, float]:
    """Clopper and Pearson's interval, which stays within 0 to 1 and is not empty at either end.

    It counts fewer rows where they weigh unequally (Kish's effective sample size). Where `reach`,
    the half-width that the rows and seeds show, is wider still, it counts as many as would leave
    that uncertainty on their own (Korn and Graubard's).
    """
    relative = row_weights / row_weights.max()
    n_rows = float(relative.sum() ** 2 / np.sum(relative**2))
    binomial = half_width([(score * (1 - score) / n_rows, math.inf)], CONFIDENCE)
    if reach > binomial > 0:
        n_rows *= (binomial / reach) ** 2
    right, wrong, tail = score * n_rows, (1 - score) * n_rows, (1 - CONFIDENCE) / 2
    low = float(special.betaincinv(right, wrong + 1, tail)) if right else 0.0
    high = float(special.betaincinv(right + 1, wrong, 1 - tail)) if wrong else 1.0
    return low, high


def _around_loss(loss: float, reach: float, unseen: float) -> tuple[float, float]:
    """A gamma interval, which reaches further up than down (after Fay and Feuer).

    A few confident mistakes make up much of a loss. A test set that lacks them shows both a low
    loss and little scatter, so the upper end allows for `unseen` more.
    """
    deviation, tail = reach / half_width([(1, math.inf)], CONFIDENCE), (1 - CONFIDENCE) / 2

    def quantile(centre: float, variance: float, share: float) -> float:
        if not centre or not variance:
            return centre
        return float(special.gammaincinv(centre**2 / variance, share)) * variance / centre

    low = quantile(loss, deviation**2, tail)
    return min(low, loss), quantile(loss + unseen, deviation**2 + unseen**2, 1 - tail)


def _unseen_rows(truth: Array, metric: Metric, confidence: float) -> float:
    """The half-width due to rows that the test set lacks, in the class whose rows weigh most."""
    heaviest = float(metric.row_weights(truth).max())
    return half_width([(_UNSEEN_DISAGREEMENTS * heaviest**2, math.inf)], confidence)


def beats_guessing(predictions: Sequence[Array], truth: Array) -> bool:
    """Whether the balanced accuracy is above that of any answers which ignore the rows.

    A guess that names a class for some share of all rows recalls that share of the class, within
    a binomial error. The shares add up to one, so any guess scores one over the number of classes.
    """
    classes, sizes = np.unique(truth, return_counts=True)
    answers = np.concatenate(predictions)
    shares = np.bincount(answers, minlength=classes[-1] + 1)[classes] / len(answers)
    variance = float(np.sum(shares * (1 - shares) / sizes))
    recalls = np.bincount(truth, np.mean(np.stack(predictions) == truth, axis=0))[classes] / sizes
    return bool(recalls.sum() > 1 + half_width([(variance, math.inf)], CONFIDENCE))


@dataclass(frozen=True)
class _SeedScatter:
    variance: float
    """Of the mean score, as the scores of the seeds show it."""
    freedom: float
    flips: float
    """The part of that variance which is due to single rows flipping between seeds."""


def _seed_scatter(score: Breakdown) -> _SeedScatter:
    terms, weights = score.terms, score.weights
    if len(terms) == 1:
        return _SeedScatter(0.0, math.inf, 0.0)
    flips = float(np.sum(weights**2 * terms.var(axis=0, ddof=1, dtype=np.float32))) / len(terms)
    return _SeedScatter(*variance_of_mean((terms * weights).sum(axis=1)), flips)


def _crossed_half_width(
    score: Breakdown, scatters: Sequence[_SeedScatter], confidence: float
) -> float:
    """Half an interval on the mean of `score` over its seeds.

    Every seed is scored on the same rows, so the two are crossed random effects (the
    Obuchowski-Rockette model): more seeds do not shrink the part that is due to the rows.
    """
    by_row, weights = score.terms.mean(axis=0), score.weights
    row_variance = float(np.sum((weights * (by_row - np.sum(weights * by_row))) ** 2))
    # Rows that flip from seed to seed are in both variances: count them with the seeds only.
    flips = sum(scatter.flips for scatter in scatters)
    from_rows = half_width([(max(row_variance - flips, 0), score.freedom)], confidence)
    # A few seeds may score alike by luck, but the flips are counted over many rows.
    from_seeds = max(
        half_width([(scatter.variance, scatter.freedom) for scatter in scatters], confidence),
        half_width([(flips, math.inf)], confidence),
    )
    # Each part keeps its own quantile (Banerjee's rule). Pooled degrees of freedom would be
    # highest just when the seeds agree by luck, and the interval then too narrow.
    return math.hypot(from_rows, from_seeds)
