"""Simulated models and timings whose true values are known, put through the real intervals."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import optimize, special

from gpubench.analysis.score_intervals import mean_score, score_gain
from gpubench.analysis.time_intervals import median_time, time_ratio

_ROW_SPREAD, _MODEL_SPREAD = 2.0, 1.0
"""In logits: how much rows differ in difficulty for every model, and for one model alone."""


@dataclass(frozen=True)
class Models:
    """Two models. A row's odds of a right answer depend on the row, the model and the seed."""

    seeds: int
    seed_effect: float = 0.0
    """The standard deviation of what a seed adds to the logit of every row."""
    rows: int = 2000
    accuracies: tuple[float, float] = (0.9, 0.88)
    """Over endless rows and seeds."""
    second: str = "independent"
    """Or `shared`, with the first model's random numbers, or `fixed`, the same on every seed."""


@dataclass(frozen=True)
class Coverage:
    share: float
    """Of the intervals that hold the true value."""
    width: float
    """Their median width, over the width that would do if the scatter were known."""


def accuracy_coverage(models, runs):
    """Of the interval on the first model's accuracy, and of that on its gain over the second."""
    rng, truth = np.random.default_rng(0), np.ones(models.rows, np.int8)
    singles, gains = [], []
    for _ in range(runs):
        first, second = _predictions(models, rng)
        singles.append(mean_score(first, truth))
        gains.append(score_gain(first, second, truth))
    ours, theirs = models.accuracies
    return {"accuracy": coverage(singles, ours), "gain": coverage(gains, ours - theirs)}


def _predictions(models, rng):
    """For each model a (seeds, rows) array, with 1 for the right answer."""
    difficulty = rng.normal(0, _ROW_SPREAD, models.rows)

    def draw(seeds):
        logits = difficulty + rng.normal(0, _MODEL_SPREAD, models.rows)
        return logits + rng.logistic(size=(seeds, models.rows)), rng.normal(size=(seeds, 1))

    def answers(accuracy, effect, logits, luck):
        right = _level(accuracy, effect) + logits + effect * luck > 0
        return np.broadcast_to(right.view(np.int8), (models.seeds, models.rows))

    ours, fixed = draw(models.seeds), models.second == "fixed"
    theirs = ours if models.second == "shared" else draw(1 if fixed else models.seeds)
    return (
        answers(models.accuracies[0], models.seed_effect, *ours),
        answers(models.accuracies[1], 0 if fixed else models.seed_effect, *theirs),
    )


@cache
def _level(accuracy, seed_effect):
    """The mean logit that gives `accuracy`, by Gauss-Hermite quadrature over the random effects."""
    points, weights = special.roots_hermitenorm(100)
    effects = points * np.linalg.norm([_ROW_SPREAD, _MODEL_SPREAD, seed_effect])
    return optimize.brentq(
        lambda level: np.average(special.expit(level + effects), weights=weights) - accuracy,
        -50,
        50,
    )


def metric_coverage(metric, runs, seeds=1, rows=300, rare=0.3):
    """Of the interval on a gain in any metric, on two classes of which the second is `rare`."""
    draw = partial(_two_classes, np.random.default_rng(0), metric, rare, 1)
    (ours,), (theirs,), truth = draw(1, 400_000)
    true = metric.compute(truth, ours) - metric.compute(truth, theirs)
    gains = [score_gain(*draw(seeds, rows), metric) for _ in range(runs)]
    return coverage(gains, true if metric.higher_is_better else -true)


def score_coverage(metric, runs, seeds=1, rows=300, rare=0.3, signal=1):
    """Of the interval on one model's score. A `signal` of 1 gives a ROC AUC of 0.9; 2, 0.994."""
    draw = partial(_two_classes, np.random.default_rng(0), metric, rare, signal)
    (answers,), _, truth = draw(1, 400_000)
    samples = (draw(seeds, rows) for _ in range(runs))
    scores = [mean_score(ours, tested, metric) for ours, _, tested in samples]
    return coverage(scores, metric.compute(truth, answers))


def _two_classes(rng, metric, rare, signal, seeds, rows):
    """The answers of a better model and of a worse one, by seed, and the true labels."""
    truth = (rng.random(rows) < rare).astype(int)
    evidence = signal * (2 * truth - 1) + rng.normal(size=rows)
    sides = []
    for error in (0.5, 0.8):  # Half of its variance is the model's, and half its seed's.
        noise = rng.normal(size=rows) + rng.normal(size=(seeds, rows))
        logits = 2 * signal * (evidence + error * noise / np.sqrt(2)) + special.logit(rare)
        chances = special.expit(np.stack([-logits, logits], axis=-1))
        sides.append(chances.argmax(axis=-1) if metric.needs == "labels" else chances)
    return *sides, truth


def _sometimes(rng, size, chance, slowdown):
    return rng.lognormal(0, 0.02, size) * np.where(rng.random(size) < chance, slowdown, 1)


NOISES = {
    "symmetric": lambda rng, size: rng.lognormal(0, 0.05, size),
    "skewed": lambda rng, size: 1 + rng.exponential(0.05, size),
    "stalls": lambda rng, size: _sometimes(rng, size, 0.1, 1 + rng.exponential(0.5, size)),
    "two speeds": lambda rng, size: _sometimes(rng, size, 0.3, 1.45),
}


def time_coverage(noise, repeats, runs, drift=0.02):
    """Of the intervals on a time with this noise, and on its ratio to one with symmetric noise."""
    rng = np.random.default_rng(0)
    true = np.median(NOISES[noise](rng, 10**6))
    times, others = (NOISES[kind](rng, (runs, repeats)) for kind in (noise, "symmetric"))
    drifted = [side * rng.lognormal(0, drift, (runs, 1)) for side in (times, others)]
    estimates = {
        "time": map(median_time, times),
        "speed-up": map(partial(time_ratio, paired=True), times, others),
        "ratio": map(time_ratio, times, others),
        "ratio with drift": map(partial(time_ratio, drift=drift), *drifted),
    }
    return {name: coverage(found, true) for name, found in estimates.items()}


def coverage(estimates, true):
    values, lows, highs = np.transpose([(each.value, each.low, each.high) for each in estimates])
    needed = 2 * np.quantile(abs(values - true), 0.95)
    return Coverage(np.mean((lows <= true) & (true <= highs)), np.median(highs - lows) / needed)
