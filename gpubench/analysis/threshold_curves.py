"""ROC and precision-recall curves, read off at fixed points.

A curve has a corner for each test row. At fixed points it is small enough to draw, and the curves
of several classes, each against the rest, can be averaged.
"""

import numpy as np

from gpubench.analysis.metrics import each_against_the_rest
from gpubench.protocol import Array

POINTS: Array = (1 - np.cos(np.linspace(0, np.pi, 151))) / 2
"""From 0 to 1, and closest at the ends, where a good model's curves bend."""


def roc_curve(truth: Array, scores: Array) -> Array:
    """The true positive rate at each of `POINTS` as the false positive rate."""
    curves = [
        np.interp(POINTS, np.r_[0, wrong / wrong[-1]], np.r_[0, right / right[-1]])
        for right, wrong in _passing(truth, scores)
    ]
    return np.asarray(np.mean(curves, axis=0))


def precision_recall_curve(truth: Array, scores: Array) -> Array:
    """The precision at the highest threshold whose recall reaches each of `POINTS`."""
    curves = [
        (right / (right + wrong))[np.searchsorted(right / right[-1], POINTS)]
        for right, wrong in _passing(truth, scores)
    ]
    return np.asarray(np.mean(curves, axis=0))


def _passing(truth: Array, scores: Array) -> list[tuple[Array, Array]]:
    """By class: how many of its own rows, and of the others, reach each threshold as it falls."""
    counts = []
    for own, others in each_against_the_rest(truth, scores):
        thresholds = np.union1d(own, others)[::-1]
        right, wrong = (len(side) - side.searchsorted(thresholds) for side in (own, others))
        counts.append((right, wrong))
    return counts
