"""Scores under cross-validation: the mean over the folds, with an interval that allows for overlap.

Any two folds share most of their training rows, so their scores are alike for that reason too, and
the plain standard error is too small. Nadeau and Bengio's correction adds the ratio of test rows to
training rows to the usual one over the number of folds.
"""

import math
from collections.abc import Sequence

import numpy as np

from gpubench.analysis.estimates import CONFIDENCE, Estimate, half_width
from gpubench.analysis.metrics import Metric
from gpubench.analysis.score_intervals import mean_score
from gpubench.protocol import Array


def by_fold(answers: Sequence[Array], truth: Array, metric: Metric, sizes: Sequence[int]) -> Array:
    """The score in each fold, as the mean over the repeats. Without folds there is just one."""
    ends = np.cumsum(sizes[:-1], dtype=np.intp)
    truths = np.split(truth, ends)
    scores = [list(map(metric.compute, truths, np.split(repeat, ends))) for repeat in answers]
    return np.asarray(np.mean(scores, axis=0))


def over_folds(scores: Array, of_rows: Estimate, confidence: float = CONFIDENCE) -> Estimate:
    """`scores` are by fold. `of_rows` is the same estimate as if all rows were one test set.

    A few folds may agree by luck, so the interval is never narrower than the rows' own.
    """
    folds, mean = len(scores), float(scores.mean())
    variance = float(scores.var(ddof=1)) * (1 / folds + 1 / (folds - 1))
    reach = half_width([(variance, folds - 1)], confidence)
    below, above = (
        (of_rows.value - of_rows.low, of_rows.high - of_rows.value) if of_rows.interval else (0, 0)
    )
    return Estimate(mean, (mean - max(reach, below), mean + max(reach, above)))


def score_over_folds(
    answers: Sequence[Array], truth: Array, metric: Metric, sizes: Sequence[int]
) -> Estimate:
    of_rows = mean_score(answers, truth, metric)
    if not sizes:
        return of_rows
    score = over_folds(by_fold(answers, truth, metric, sizes), of_rows)
    most = 1 if metric.higher_is_better else math.inf
    return Estimate(score.value, (max(score.low, 0), min(score.high, most)))
