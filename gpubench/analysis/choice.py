"""Which model, library and device to use: the best, and the fastest that cannot be told from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy import special

from gpubench.analysis.estimates import CONFIDENCE, Estimate
from gpubench.analysis.metrics import Metric
from gpubench.analysis.summary import Row
from gpubench.protocol import Array

CHOOSING = "choosing"
"""In the settings of a run that `choose` made."""


@dataclass(frozen=True)
class Choice:
    ranked: Sequence[Row]
    """Each model that has a score, on its fastest back end and device. The best is first."""
    fastest: Row
    """To fit, of those that are not shown to be worse than the best. It may be the best itself."""
    chance: float
    """The score of answers that ignore the rows."""
    beats_chance: bool

    @property
    def best(self) -> Row:
        return self.ranked[0]


def choose_among(rows: Sequence[Row]) -> Choice | None:
    """None if no case has a score."""
    quickest: dict[str, Row] = {}
    for row in sorted(filter(_counts, rows), key=_fit_seconds):
        quickest.setdefault(row.label, row)
    if not quickest:
        return None
    metric = rows[0].metric
    ranked = sorted(quickest.values(), key=lambda row: -metric.sign * _score(row).value)
    best = ranked[0]
    level = [row for row in ranked if row is best or best.gain_over(row, metric).low <= 0]
    chance = _chance(best.truth, metric)
    return Choice(ranked, min(level, key=_fit_seconds), chance, _beats(best, chance, len(ranked)))


def _counts(row: Row) -> bool:
    return row.status == "ok" and not row.fails_parity and row.test_score is not None


def _score(row: Row) -> Estimate:
    assert row.test_score is not None
    return row.test_score


def _fit_seconds(row: Row) -> float:
    return median(row.fit_times)


def _chance(truth: Array, metric: Metric) -> float:
    """The best of always the commonest class, and of guesses in the classes' own proportions."""
    shares = np.bincount(truth) / len(truth)
    if metric.needs != "labels":
        return metric.compute(truth, np.tile(shares, (len(truth), 1)))
    guesses = np.full_like(truth, shares.argmax()), np.random.default_rng(0).permutation(truth)
    constant, shuffled = (metric.compute(truth, guess) for guess in guesses)
    # For a hit rate no guess does better than a constant, but by luck.
    return constant if metric.is_hit_rate else max(constant, shuffled)


def _beats(best: Row, chance: float, models: int) -> bool:
    """The best of several useless models is above chance by luck, so each has less of the risk."""
    score, sign, tail = _score(best), best.metric.sign, (1 - CONFIDENCE) / 2
    reach = score.value - score.low if sign > 0 else score.high - score.value
    widening = special.ndtri(tail / models) / special.ndtri(tail)
    return bool(sign * (score.value - chance) > widening * reach)
