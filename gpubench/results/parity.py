"""The parity gate: is a case as accurate as its reference, so that its speed may count?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpubench.protocol import Array
from gpubench.results.statistics import accuracy_gain

Verdict = Literal["reference", "pass", "fail", "unchecked"]

SVM_ROWS_PER_DISAGREEMENT = 1000
MAX_LOSS = 0.005


@dataclass(frozen=True)
class Parity:
    verdict: Verdict
    reference: str
    """The case that it was checked against, as `sklearn/cpu`."""
    evidence: str


def judge_agreement(
    predictions: Sequence[Array], reference: Sequence[Array]
) -> tuple[Verdict, str]:
    """For SVMs, whose problem has one solution: the predictions themselves must agree.

    Tied votes cost nothing here, because every adapter breaks them as libsvm does.
    """
    n_rows = len(reference[0])
    differing = max(
        int(np.sum(ours != theirs)) for ours, theirs in zip(predictions, reference, strict=False)
    )
    allowed = 1 + n_rows // SVM_ROWS_PER_DISAGREEMENT
    evidence = f"{differing:,} of {n_rows:,} predictions differ; up to {allowed:,} may"
    return ("pass" if differing <= allowed else "fail"), evidence


def judge_accuracy(
    predictions: Sequence[Array], reference: Sequence[Array], truth: Array
) -> tuple[Verdict, str]:
    """For models that depend on their seed: a loss above `MAX_LOSS` must be ruled out."""
    if all(map(np.array_equal, predictions, reference)):
        return "pass", "the predictions are identical"
    gains = {
        "accuracy": accuracy_gain(predictions, reference, truth),
        "balanced accuracy": accuracy_gain(predictions, reference, truth, balanced=True),
    }
    for name, (gain, low, high) in gains.items():
        if high < -MAX_LOSS:
            return "fail", _describe(name, gain, low, high)
    for name, (gain, low, high) in gains.items():
        if low < -MAX_LOSS:
            return "unchecked", _describe(name, gain, low, high)
    return "pass", _describe("accuracy", *gains["accuracy"])


def _describe(name: str, gain: float, low: float, high: float) -> str:
    return f"{name} {100 * gain:+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"
