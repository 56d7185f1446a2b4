"""The regression gate: is one case slower, or less accurate, in a new run than in an old one?

docs/statistics.md gives the reasoning and the measured error rates.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.measures import Measures
from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY, Metric
from gpubench.analysis.parity import MAX_LOSS
from gpubench.analysis.time_intervals import spread, time_ratio
from gpubench.errors import InputError
from gpubench.results.schema import SHARED_CPU, SHARED_GPU

FALSE_ALARMS = 0.02
"""How often a whole comparison may trip by chance. Its tests share this equally."""

TESTS_PER_CASE = 4
"""Fit time, predict time, and at most two scores."""

MIN_DROP = 0.001
"""A smaller change of a score never trips the gate, however many rows prove it."""

ASSUMED_DRIFT = 0.02
"""Between long runs, on a machine whose drift is not given."""

DRIFT_SECONDS = 0.0005
"""What a process's place in memory and on the cores adds to or takes from even a short call."""

SPELL_SECONDS = 8
SPELL_SLOWDOWN = 0.7
"""A machine has slow spells that nothing shows, as when its host has other guests. One can cover
all the trials of a short case, which then agree closely and are all slow."""

_CORES_MOVED = 2
"""The latency between cores varies by less than this factor while they stay in place."""

_DISTURBED_SHARE = 0.2
"""A disturbance counts once more than this share of a case's trials saw it."""


@dataclass(frozen=True)
class Limits:
    threshold: float = 0.10
    """The slowdown that is tolerated."""
    drift: float | None = None
    """How far times wander between runs, as a standard deviation, where the user knows it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"The {name} must be zero or more, and finite, not {value:.0%}.")


@dataclass(frozen=True)
class Timing:
    """The fits or the predictions of one case in one run, and what is known of their conditions."""

    seconds: Sequence[float]
    span: float
    """How long the case's trials watched the machine: all its fits and predictions together."""
    disturbances: Sequence[str] = ()
    core_latency: float | None = None
    """Its median over the trials, for a case whose threads share the CPU's work."""


@dataclass(frozen=True)
class TimeChange:
    ratio: Estimate
    """New over old, with a 95% interval that allows for drift."""
    verdict: Literal["slower", "undecided", "same", "faster"]
    doubt: str = ""
    """For `undecided`, which is past the threshold: what else could explain it, and what to do."""


@dataclass(frozen=True)
class ScoreChange:
    metric: Metric
    gain: float
    verdict: Literal["less accurate", "undecided", "same"]

    @property
    def loss_in_words(self) -> str:
        moved = "fell" if self.metric.higher_is_better else "rose"
        amount = (
            f"{-100 * self.gain:.2f} points" if self.metric.is_hit_rate else f"{-self.gain:.4f}"
        )
        return f"{self.metric.in_words} {moved} by {amount}"


def confidence_per_test(n_cases: int) -> float:
    """The level of a two-sided interval, one end of which has its share of `FALSE_ALARMS`."""
    return 1 - 2 * FALSE_ALARMS / (TESTS_PER_CASE * n_cases)


def timings(case: Measures) -> dict[str, Timing]:
    """By step: `fit` and `predict`."""
    steps = {"fit": case.fit_times, "predict": case.predict_times}
    span = sum(map(sum, steps.values()))
    seen = Counter(cause for trial in case.trials for cause in trial.noise)
    lasting = [cause for cause, n in seen.items() if n > _DISTURBED_SHARE * len(case.trials)]
    latencies = [trial.core_latency_seconds for trial in case.trials if trial.core_latency_seconds]
    threaded = case.case.device == "cpu" and case.case.threads > 1
    latency = median(latencies) if latencies and threaded else None
    return {step: Timing(seconds, span, lasting, latency) for step, seconds in steps.items()}


def judge_times(old: Timing, new: Timing, limits: Limits, n_cases: int) -> TimeChange:
    """Judge one measure of one of `n_cases` cases. Each run needs `MIN_REPEATS` times."""
    longer = max(median(old.seconds), median(new.seconds))
    assumed = limits.drift is None
    drift = math.hypot(
        ASSUMED_DRIFT if limits.drift is None else limits.drift, DRIFT_SECONDS / longer
    )

    def doubt(slow: Timing, fast: Timing) -> str:
        """Why `slow` may not be slower than `fast`. Empty where it is."""
        if reason := _blame_on_machine(slow, fast, spells=assumed):
            return reason
        # The first test asks whether this run was past the threshold. The second asks whether
        # drift, and the luck of so many tests, could explain that with nothing changed.
        steady = _without_stall(slow.seconds, drift), _without_stall(fast.seconds, drift)
        if (
            time_ratio(*steady, confidence=0.90).low > 1 + limits.threshold
            and time_ratio(*steady, confidence=confidence_per_test(n_cases), drift=drift).low > 1
        ):
            return ""
        return "scatter and drift could explain that: run both again with more repeats"

    ratio = time_ratio(
        _without_stall(new.seconds, drift), _without_stall(old.seconds, drift), drift=drift
    )
    if ratio.value <= 1 + limits.threshold:
        return TimeChange(ratio, "same" if doubt(old, new) else "faster")
    reason = doubt(new, old)
    return TimeChange(ratio, "undecided" if reason else "slower", reason)


def judge_scores(
    gain_in: Callable[[Metric, float], Estimate], metric: Metric, n_cases: int
) -> ScoreChange:
    """Judge one of `n_cases` cases. `gain_in` gives its new score over its old, at a confidence."""
    # Plain accuracy alone would pass a model that has lost a rare class.
    watched = (ACCURACY, BALANCED_ACCURACY) if metric is ACCURACY else (metric,)
    gains = {each: gain_in(each, confidence_per_test(n_cases)) for each in watched}
    for each, gain in gains.items():
        if gain.high < 0 and gain.value < -MIN_DROP:
            return ScoreChange(each, gain.value, "less accurate")
    change = gains[metric].value
    return ScoreChange(metric, change, "undecided" if change < -MAX_LOSS else "same")


def _blame_on_machine(slow: Timing, fast: Timing, spells: bool) -> str:
    """How the machine could have made `slow` the slower, with what to do. Empty if it could not.

    A drift that was measured already holds the `spells`.
    """
    for cause in (SHARED_CPU, SHARED_GPU):
        if cause in slow.disturbances:  # Sharing can cost any multiple of the time.
            return f"{cause}: run it again on an idle machine"
    # A disturbance only adds time, so the fastest trials are the best evidence of the code's speed.
    slowdown = min(slow.seconds) / min(fast.seconds)
    if slow.core_latency and fast.core_latency:
        farther = slow.core_latency / fast.core_latency
        if farther > max(_CORES_MOVED, slowdown):
            return (
                f"the machine's cores took {farther:.1f} times as long to reach each other: run "
                "it again, or both on one thread"
            )
    if slowdown > 1 + SPELL_SLOWDOWN:
        return ""
    if slow.disturbances:
        return f"{slow.disturbances[0]}: run it again without that"
    if spells and min(slow.span, fast.span) < SPELL_SECONDS:
        shortest_trial = min(run.span / len(run.seconds) for run in (slow, fast))
        repeats = math.ceil(1.25 * SPELL_SECONDS / shortest_trial)  # With room for a faster day.
        return (
            "in so short a run a slow spell of the machine could explain that: run both again "
            f"with {repeats:,} repeats or on more rows, or give the machine's --drift"
        )
    if min(slow.seconds) <= median(fast.seconds):
        return "its fastest trial was no slower than before: run it again on an idle machine"
    return ""


def _without_stall(seconds: Sequence[float], drift: float) -> Sequence[float]:
    """Leave out one stalled trial, whose share of the variance would hide any slowdown."""
    *others, slowest = sorted(seconds)
    scatter = spread(others)
    if scatter is not None and math.log(slowest / median(others)) > 5 * max(scatter, drift):
        return others
    return seconds
