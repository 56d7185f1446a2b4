"""Writes any metric as a weighted mean of independent terms, whose scatter gives its interval.

Accuracy is such a mean already: each test row is a term of 1 or 0. ROC AUC and F1 are not, so they
take the grouped jackknife. It deals the rows into blocks and computes the metric without each
block in turn. How far that moves the metric is the block's term, its "pseudo-value".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpubench.analysis.metrics import Metric
from gpubench.errors import UnavailableError
from gpubench.protocol import Array

_BLOCKS = 50
"""Each costs one more evaluation. With 50, Student's quantile is within 3% of the normal one."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    """A seed's score is its row of `terms`, averaged with `weights`."""

    terms: Array
    """(seeds, test rows or blocks of them)."""
    weights: Array
    freedom: float
    """The degrees of freedom of the scatter between the terms."""


def breakdown(answers: Sequence[Array], truth: Array, metric: Metric) -> Breakdown:
    """Of one array of answers per seed. Raises UnavailableError if no block can be spared."""
    if metric.is_hit_rate:
        hits = (np.stack(answers) == truth).view(np.int8)
        return Breakdown(hits, metric.row_weights(truth), math.inf)
    n_blocks = min(_BLOCKS, len(truth))
    if n_blocks < 2:
        raise UnavailableError("there is only one test row")
    # Shuffled, since the rows may be sorted; seeded, since all models need the same blocks.
    block_of = np.random.default_rng(0).permutation(len(truth)) % n_blocks
    kept = [block_of != block for block in range(n_blocks)]
    whole = np.array([[metric.compute(truth, seed)] for seed in answers])
    without = np.array([[metric.compute(truth[k], seed[k]) for k in kept] for seed in answers])
    # Centred on the metric itself, and scaled so that their mean has the jackknife's variance.
    moves = without.mean(axis=1, keepdims=True) - without
    terms = whole + math.sqrt(n_blocks * (n_blocks - 1)) * moves
    return Breakdown(terms, np.full(n_blocks, 1 / n_blocks), n_blocks - 1)
