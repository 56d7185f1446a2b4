"""Simulated pairs of runs, put through the real gate."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gpubench.analysis.gate import Limits, Timing, judge_scores, judge_times
from gpubench.analysis.metrics import ACCURACY
from gpubench.analysis.score_intervals import score_gain

N_ROWS = 10_000
TRUTH = (np.arange(N_ROWS) % 10).astype(np.int8)


@dataclass(frozen=True)
class Scenario:
    cases: int = 6
    repeats: int = 10
    seconds: float = 1.0
    """Of one trial."""
    noise: float = 0.05
    drift: float = 0.02
    """Drawn anew for each run, case and measure, which gives chance the most tries."""
    slowdown: float = 0.0
    """Of the first case's fit."""
    drop: float = 0.0
    """In the first case's accuracy."""
    seed_spread: float = 0.001
    """Of the accuracy, from seed to seed. The two runs share no seed."""


def trip_rate(scenario, comparisons=1000):
    """How often the gate trips: on the changed measure if there is one, or else on any."""
    rng = np.random.default_rng(0)
    return sum(_trips(scenario, rng) for _ in range(comparisons)) / comparisons


def _trips(scenario, rng):
    def times(factor=1.0):
        level = factor * scenario.seconds * rng.lognormal(0, scenario.drift)
        seconds = level * rng.lognormal(0, scenario.noise, scenario.repeats)
        return Timing(list(seconds), seconds.sum())

    def predictions(drop=0.0):
        """97% right. Any seed misses the first 2% of the rows, and others by chance."""
        answers = np.tile(TRUTH, (scenario.repeats, 1))
        hard = N_ROWS // 50
        answers[:, :hard] = -1
        for labels in answers:
            chance = abs(rng.normal(0.01 + drop, scenario.seed_spread)) / 0.98
            count = rng.binomial(N_ROWS - hard, chance)
            labels[hard + rng.choice(N_ROWS - hard, count, replace=False)] = -1
        return list(answers)

    def slower(factor=1.0):
        return judge_times(times(), times(factor), Limits(), scenario.cases).verdict == "slower"

    def less_accurate(drop=0.0):
        old, new = predictions(), predictions(drop)
        change = judge_scores(partial(score_gain, new, old, TRUTH), ACCURACY, scenario.cases)
        return change.verdict == "less accurate"

    if scenario.slowdown:
        return slower(1 + scenario.slowdown)
    if scenario.drop:
        return less_accurate(scenario.drop)
    return any(slower() or slower() or less_accurate() for _ in range(scenario.cases))
