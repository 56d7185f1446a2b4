"""Seeded problems from the regimes in which a shortcut for speed would show.

`GPUBENCH_SWEEP=N pytest -k regime` tries N seeds in each test, in place of the few that CI runs.
"""

import os
from typing import NamedTuple

import numpy as np


def seeds(count):
    return range(int(os.environ.get("GPUBENCH_SWEEP", count)))


class Case(NamedTuple):
    about: str
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    unseen: np.ndarray
    unseen_y: np.ndarray


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


FEATURES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "lognormal": lambda rng, shape: rng.lognormal(0, 2.5, shape),
    "8-bit": lambda rng, shape: rng.integers(256, size=shape) / 64,
    "flags": lambda rng, shape: 1.0 * (rng.random(shape) < 0.3),
    "mostly zero": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.3),
    "repeated rows": lambda rng, shape: rng.normal(size=(40, shape[1]))[
        rng.integers(40, size=shape[0])
    ],
    "far clusters": lambda rng, shape: (
        rng.normal(size=shape) + 10 ** rng.uniform(2, 6) * (rng.random((shape[0], 1)) < 0.5)
    ),
}


def _score(rng, x):
    """A noisy mix of the features' ranks, so that it suits any distribution."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T]) / len(x)
    score = ranks @ rng.normal(size=x.shape[1])
    return score + pick(rng, 0.01, 0.3, 1) * (score.std() or 1) * rng.normal(size=len(x))


def _quantiles(score, classes):
    return score.argsort().argsort() * classes // len(score)


def _rare(rng, x):
    """A class of a few neighbours in the first feature: in either tail, or anywhere between."""
    count = max(8, int(len(x) * 10 ** rng.uniform(-3.3, -1.5)))
    start = pick(rng, 0, len(x) - count, rng.integers(len(x) - count))
    y = _quantiles(_score(rng, x), pick(rng, 1, 1, 2))
    y[x[:, 0].argsort(kind="stable")[start : start + count]] = y.max() + 1
    return y


LABELS = {
    "few classes": lambda rng, x: _quantiles(_score(rng, x), rng.integers(2, 6)),
    "imbalanced": lambda rng, x: 1 * (_quantiles(_score(rng, x), 15) == 0),
    "rare class": _rare,
    "stripes": lambda rng, x: _quantiles(x[:, 0], rng.integers(4, max(5, len(x) // 40))) % 2,
    "many classes": lambda rng, x: _quantiles(_score(rng, x), min(300, len(x) // 8)),
}

WEIGHTS = {
    "no weights": lambda rng, count: None,
    "mild weights": lambda rng, count: rng.uniform(0.2, 3, count),
    "extreme weights": lambda rng, count: 10 ** rng.uniform(-9, 3, count),
    "a few heavy rows": lambda rng, count: np.where(rng.random(count) < 0.02, 1e3, 1e-5),
}


def draw_case(rng, rows, features):
    """`rows` to train on and as many unseen ones. Every class has some of each."""
    kinds = pick(rng, *FEATURES), pick(rng, *LABELS), pick(rng, *WEIGHTS, "no weights")
    x = FEATURES[kinds[0]](rng, (2 * rows, features))
    y = LABELS[kinds[1]](rng, x)
    order = np.lexsort([rng.random(len(y)), y])
    train, test = rng.permutation(order[::2]), order[1::2]
    about = f"{rows} x {features}, " + ", ".join(kinds)
    return Case(about, x[train], y[train], WEIGHTS[kinds[2]](rng, rows), x[test], y[test])
