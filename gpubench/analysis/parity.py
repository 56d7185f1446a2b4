"""The parity gate: is a case as accurate as its reference, so that its speed may count?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpubench.analysis.measures import Measures
from gpubench.analysis.statistics import accuracy_gain, row_weights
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
    for name, balanced in (("accuracy", False), ("balanced accuracy", True)):
        gain, low, high = accuracy_gain(predictions, reference, truth, balanced)
        if one_seed and not averaged:
            luck = _luck(predictions[0], reference[0], truth, balanced)
            high = min(gain + math.hypot(high - gain, luck), 1.0)
        verdict: ParityVerdict = (
            "fail" if high < -MAX_LOSS else "unchecked" if low < -MAX_LOSS else "pass"
        )
        evidence = f"{name} {gain_in_points(gain, low, high)}"
        judged.append((verdict, f"{evidence} on one seed" if one_seed else evidence))
    return min(judged, key=lambda outcome: ("fail", "unchecked", "pass").index(outcome[0]))


def _luck(ours: Array, theirs: Array, truth: Array, balanced: bool) -> float:
    """The loss that an unlucky seed could explain, where one seed cannot show their scatter."""
    disputed = (ours == truth) != (theirs == truth)
    return SEED_LUCK * float(np.sum(row_weights(truth, balanced)[disputed]))


def gain_in_points(gain: float, low: float, high: float) -> str:
    return f"{100 * gain:+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"
