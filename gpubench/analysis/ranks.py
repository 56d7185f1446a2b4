"""Which models rank best over several data sets, and whether that may be chance.

Scores on different data sets are on different scales, so only the ranks within each data set are
compared. Friedman's test asks whether the models' mean ranks differ at all. If they do, Nemenyi's
critical difference says how far apart two of them must be.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpubench.analysis.estimates import CONFIDENCE

MIN_DATA_SETS = 5
"""With fewer, the chi-squared distribution is a poor stand-in for that of Friedman's statistic."""
MIN_FOR_TWO_MODELS = 6
"""Even a model that wins on all of five does so by chance 6% of the time, either way round."""
_DIGITS = 12
"""Means that differ only in the order of their sums are a tie."""

ScoreTable = Mapping[str, Mapping[str, float]]
"""By data set and then by model. Higher is better, and a model without a score is not there."""


@dataclass(frozen=True)
class Ranking:
    mean_ranks: Mapping[str, float]
    """By model, the best first. The best on a data set has rank 1, and ties share their ranks."""
    data_sets: Sequence[str]
    """Those that the ranks are from. Every ranked model has a score on each."""
    p_value: float | None
    """Of Friedman's test, or for two models of the sign test. None with too few data sets."""
    critical_difference: float | None
    """Nemenyi's. None with too few data sets, and for two models, where the test says it all."""

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < 1 - CONFIDENCE

    def tells_apart(self, model: str, other: str) -> bool:
        gap = abs(self.mean_ranks[model] - self.mean_ranks[other])
        return self.is_significant and gap > (self.critical_difference or 0)

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of two or more models, by rank, that cannot be told apart."""
        models = list(self.mean_ranks)
        groups: list[list[str]] = []
        for at, first in enumerate(models):
            group = [model for model in models[at:] if not self.tells_apart(first, model)]
            if len(group) > 1 and (not groups or group[-1] != groups[-1][-1]):
                groups.append(group)
        return groups


def data_sets_needed(n_models: int) -> int:
    return MIN_FOR_TWO_MODELS if n_models == 2 else MIN_DATA_SETS


def rank(scores: ScoreTable) -> Ranking | None:
    """None unless two models have scores on the same two data sets."""
    block = _complete_block(scores)
    if block is None:
        return None
    from scipy import stats  # Slow to load, and a report on one data set does not need it.

    models, data_sets = block
    k, n = len(models), len(data_sets)
    table = np.round([[scores[data][model] for model in models] for data in data_sets], _DIGITS)
    ranks = stats.rankdata(-table, axis=1)
    means = zip(models, ranks.mean(axis=0).tolist(), strict=True)
    mean_ranks = dict(sorted(means, key=lambda item: item[1]))
    if n < data_sets_needed(k):
        return Ranking(mean_ranks, data_sets, None, None)
    if (table == table[:, :1]).all():
        p_value = 1.0  # Nothing but ties, for which neither test is defined.
    elif k == 2:
        wins, losses = (int(np.sum(ranks[:, side] == 1)) for side in (0, 1))
        p_value = float(stats.binomtest(wins, wins + losses).pvalue)
    else:
        p_value = float(stats.friedmanchisquare(*table.T).pvalue)
    if k == 2:
        return Ranking(mean_ranks, data_sets, p_value, None)
    widest_range = float(stats.studentized_range.ppf(CONFIDENCE, k, math.inf))
    return Ranking(mean_ranks, data_sets, p_value, widest_range * math.sqrt(k * (k + 1) / (12 * n)))


def _complete_block(scores: ScoreTable) -> tuple[list[str], list[str]] | None:
    """Models and data sets with no score missing among them, since ranks need a full table.

    Models are left out one by one, that with the fewest scores first, and each time the data sets
    that lack one of the rest. The block that keeps the most scores wins. So a model that suits few
    of the data sets goes, and so does a data set on which a usual model failed.
    """
    by_count = [
        model for model, _ in Counter(m for of in scores.values() for m in of).most_common()
    ]
    blocks = []
    for count in range(len(by_count), 1, -1):
        models = by_count[:count]
        data_sets = [data for data, of in scores.items() if all(model in of for model in models)]
        if len(data_sets) > 1:
            blocks.append((models, data_sets))
    return max(blocks, key=lambda block: len(block[0]) * len(block[1]), default=None)
