"""The parity gate: is a case as accurate as its reference, so that its speed may count?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpubench.analysis.measures import Measures
from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY
from gpubench.analysis.score_intervals import in_points, score_gain
from gpubench.families import registry as families
from gpubench.families.base import ParityRule
from gpubench.protocol import Array

ParityVerdict = Literal["reference", "pass", "fail", "unchecked"]

ROWS_PER_DISAGREEMENT = 1000
MAX_LOSS = 0.005
SEED_LUCK = 0.5
"""Of the rows that only one of two equal networks gets right, the lead that a seed can give."""


@dataclass(frozen=True)
class Parity:
    verdict: ParityVerdict
    reference: str
    """The case that it was checked against, as `sklearn/cpu`."""
    evidence: str


def judge(case: Measures, other: Measures) -> Parity:
    """Whether `case` is as accurate as `other`. The verdict says nothing about any third case."""
    rule = families.family(case.case.family).parity
    if rule is ParityRule.SAME_ANSWERS:
        verdict, evidence = judge_agreement(case.predictions, other.predictions)
    else:
        verdict, evidence = judge_accuracy(
            case.predictions, other.predictions, case.truth, averaged=rule is ParityRule.AVERAGED
        )
    return Parity(verdict, other.engine, evidence)


def judge_agreement(
    predictions: Sequence[Array], reference: Sequence[Array]
) -> tuple[ParityVerdict, str]:
    """Where the problem has one solution, the predictions themselves must agree."""
    n_rows = len(reference[0])
    differing = max(
        int(np.sum(ours != theirs)) for ours, theirs in zip(predictions, reference, strict=False)
    )
    allowed = 1 + n_rows // ROWS_PER_DISAGREEMENT
    evidence = f"{differing:,} of {n_rows:,} predictions differ; up to {allowed:,} may"
    return ("pass" if differing <= allowed else "fail"), evidence


def judge_accuracy(
    predictions: Sequence[Array], reference: Sequence[Array], truth: Array, averaged: bool = False
) -> tuple[ParityVerdict, str]:
    """For models that depend on their seed: a loss above `MAX_LOSS` must be ruled out.

    An `averaged` model, a forest, has evened out the luck of its seed over its members.
    """
    if all(map(np.array_equal, predictions, reference)):
        return "pass", "the predictions are identical"
    one_seed = min(len(predictions), len(reference)) == 1
    judged: list[tuple[ParityVerdict, str]] = []
    for metric in (ACCURACY, BALANCED_ACCURACY):
        gain, fails_past = score_gain(predictions, reference, truth, metric), MAX_LOSS
        evidence = f"{metric.in_words} {in_points(gain)}{' on one seed' if one_seed else ''}"
        if one_seed and not averaged and gain.high < -MAX_LOSS:
            disputed = (predictions[0] == truth) != (reference[0] == truth)
            luck = SEED_LUCK * float(np.sum(metric.row_weights(truth)[disputed]))
            # One seed cannot show how far seeds scatter, so the margin makes room for it. Luck and
            # the choice of test rows are independent errors, which add in squares.
            reach = gain.high - gain.value
            fails_past += math.hypot(reach, luck) - reach
            evidence += f", whose luck could explain {100 * luck:.2f}"
        verdict: ParityVerdict = (
            "fail" if gain.high < -fails_past else "unchecked" if gain.low < -MAX_LOSS else "pass"
        )
        judged.append((verdict, evidence))
    return min(judged, key=lambda outcome: ("fail", "unchecked", "pass").index(outcome[0]))
