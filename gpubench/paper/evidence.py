"""Single questions put to the measurements. docs/paper.md states each rule and its threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal

import numpy as np

from gpubench.analysis.parity import gain_in_points
from gpubench.analysis.statistics import accuracy_gain, mean_accuracy, unpaired_ratio
from gpubench.analysis.summary import Row
from gpubench.protocol import Array

Outcome = Literal["holds", "does not hold", "not enough evidence"]
HOLDS: Outcome = "holds"
FAILS: Outcome = "does not hold"
UNDECIDED: Outcome = "not enough evidence"

OVERFIT_GAP = 0.01
"""Between the gap that the paper calls overfitting (3.09 points) and the one it does not (0.37)."""
DECISIVE_RATIO = 1.5
DECISIVE_SECONDS = 0.01
"""Times with no interval must differ by this ratio and by this much."""
DISTURBED_RATIO = 10
"""Other load on the machine can explain any smaller ratio."""
SETTLING_EPOCHS, SETTLING_WINDOW = 10, 3
SETTLED_SHARE, UNSETTLED_SHARE = 0.05, 0.10
"""A straight line moves 22% of its way in the window."""


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    evidence: str

    def negated(self) -> "Answer":
        opposite = {HOLDS: FAILS, FAILS: HOLDS, UNDECIDED: UNDECIDED}
        return Answer(opposite[self.outcome], self.evidence)


def all_of(outcomes: Iterable[Outcome]) -> Outcome:
    """One failure refutes a conjunction, whatever else is unknown."""
    found = set(outcomes)
    return FAILS if FAILS in found else HOLDS if found == {HOLDS} else UNDECIDED


def more_accurate(first: Row, second: Row, truth: Array) -> Answer:
    gain, low, high = accuracy_gain(first.predictions, second.predictions, truth)
    return Answer(_above(0, low, high), gain_in_points(gain, low, high))


def overfits(row: Row, truth: Array) -> Answer:
    """Both accuracies are of the first seed's model. Only the one on the test rows is a sample."""
    train = row.trials[0].train_accuracy
    test = mean_accuracy(row.predictions[:1], truth)
    if train is None or test.interval is None:
        return Answer(UNDECIDED, "the training accuracy was not scored")
    low, high = train - test.interval[1], train - test.interval[0]
    gap = gain_in_points(train - test.value, low, high)
    return Answer(_above(OVERFIT_GAP, low, high), f"train minus test is {gap} on one seed")


def slower(first: Row, second: Row, step: Literal["fit", "predict"]) -> Answer:
    """Different models run in different groups, so their times are not paired."""
    above, below = (
        row.fit_times if step == "fit" else row.predict_times for row in (first, second)
    )
    ratio = unpaired_ratio(above, below)
    times = f"{_digits(ratio.value)}x"
    if ratio.interval:
        low, high = ratio.interval
        outcome, times = _above(1, low, high), f"{times} ({_digits(low)} to {_digits(high)})"
    else:
        outcome = _above(1, ratio.value / DECISIVE_RATIO, ratio.value * DECISIVE_RATIO)
        if outcome == UNDECIDED or abs(median(above) - median(below)) < DECISIVE_SECONDS:
            return Answer(UNDECIDED, f"{times} (too close)")
    # Other load only ever lengthens a time, so only that of the slower case can mislead.
    trials = (first if ratio.value > 1 else second).trials
    disturbed = 2 * sum(bool(trial.noise) for trial in trials) >= len(trials)
    if disturbed and 1 / DISTURBED_RATIO < ratio.value < DISTURBED_RATIO:
        return Answer(UNDECIDED, f"{times} (disturbed)")
    return Answer(outcome, times)


def settles(row: Row, measure: Literal["loss", "accuracy"]) -> Answer:
    """How much of a curve's range is still covered in the last epochs, for each seed."""
    curves = [trial.history.get(measure, ())[:SETTLING_EPOCHS] for trial in row.trials]
    if any(len(curve) < SETTLING_EPOCHS for curve in curves):
        return Answer(UNDECIDED, f"fewer than {SETTLING_EPOCHS} epochs were recorded")
    values = np.array(curves)
    rising = values if measure == "accuracy" else -values
    if not (np.isfinite(values).all() and (rising[:, -1] > rising[:, 0]).all()):
        return Answer(FAILS, "it does not improve")
    shares = np.ptp(values[:, -SETTLING_WINDOW:], axis=1) / np.ptp(values, axis=1)
    least, most = shares.min(), shares.max()
    outcome = HOLDS if most <= SETTLED_SHARE else FAILS if least > UNSETTLED_SHARE else UNDECIDED
    share = f"{most:.1%}" if len(shares) == 1 else f"{least:.1%} to {most:.1%}"
    start, end = values[:, [0, -1]].mean(axis=0)
    window = f"epochs {SETTLING_EPOCHS - SETTLING_WINDOW + 1} to {SETTLING_EPOCHS}"
    return Answer(outcome, f"from {start:.4f} to {end:.4f}; {window} span {share} of its range")


def gains_from_data(curve: Sequence[Row], truth: Array) -> Answer:
    """The most data must beat the least, and no step between them may be shown to lose."""
    if len(curve) < 2:
        return Answer(UNDECIDED, "it needs two training sizes")
    steps = [(curve[0], curve[-1]), *pairwise(curve)]
    answers = [(less, more, more_accurate(more, less, truth)) for less, more in steps]
    less, more, answer = next((step for step in answers if step[2].outcome == FAILS), answers[0])
    sizes = f"from {less.case.n_train:,} to {more.case.n_train:,} rows"
    return Answer(answer.outcome, f"{answer.evidence} {sizes}")


def _above(threshold: float, low: float, high: float) -> Outcome:
    return HOLDS if low > threshold else FAILS if high < threshold else UNDECIDED


def _digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
