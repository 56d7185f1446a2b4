"""Single questions put to the measurements. docs/paper.md states each rule and its threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal

import numpy as np

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.score_intervals import in_points, mean_score
from gpubench.analysis.summary import Row
from gpubench.analysis.time_intervals import time_ratio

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


def more_accurate(first: Row, second: Row) -> Answer:
    gain = first.gain_over(second)
    return Answer(_above(0, gain), in_points(gain))


def overfits(row: Row) -> Answer:
    """Both accuracies are of the first seed's model. Only the one on the test rows is a sample."""
    train = row.trials[0].train_accuracy
    test = mean_score(row.predictions[:1], row.truth)
    if train is None:
        return Answer(UNDECIDED, "the training accuracy was not scored")
    gap = Estimate(train - test.value, (train - test.high, train - test.low))
    return Answer(_above(OVERFIT_GAP, gap), f"train minus test is {in_points(gap)} on one seed")


def slower(first: Row, second: Row, step: Literal["fit", "predict"]) -> Answer:
    """Different models run in different groups, so their times are not paired."""
    above, below = (
        row.fit_times if step == "fit" else row.predict_times for row in (first, second)
    )
    ratio = time_ratio(above, below)
    times = f"{_digits(ratio.value)}x"
    if ratio.interval:
        outcome = _above(1, ratio)
        times += f" ({_digits(ratio.low)} to {_digits(ratio.high)})"
    else:
        assumed = ratio.value / DECISIVE_RATIO, ratio.value * DECISIVE_RATIO
        outcome = _above(1, Estimate(ratio.value, assumed))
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


def gains_from_data(curve: Sequence[Row]) -> Answer:
    """The most data must beat the least, and no step between them may be shown to lose."""
    if len(curve) < 2:
        return Answer(UNDECIDED, "it needs two training sizes")
    steps = [(curve[0], curve[-1]), *pairwise(curve)]
    answers = [(less, more, more_accurate(more, less)) for less, more in steps]
    less, more, answer = next((step for step in answers if step[2].outcome == FAILS), answers[0])
    sizes = f"from {less.case.n_train:,} to {more.case.n_train:,} rows"
    return Answer(answer.outcome, f"{answer.evidence} {sizes}")


def _above(margin: float, estimate: Estimate) -> Outcome:
    return HOLDS if estimate.low > margin else FAILS if estimate.high < margin else UNDECIDED


def _digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
