"""What a reader must know of a case before trusting its figures."""

from collections.abc import Iterable

import numpy as np

from gpubench.analysis.summary import Row
from gpubench.report import text

ONE_SEED = "With one repeat, an accuracy's interval leaves out the luck of the seed."


def remarks(row: Row) -> Iterable[str]:
    if row.status != "ok":
        reason = " ".join((row.reason or "no reason was recorded").split())
        yield f"{row.name}: {text.status(row.status)}: {reason}"
    elif row.reason:
        yield f"{row.name}: {row.reason}"
    if row.parity and row.parity.verdict == "fail":
        yield f"{row.name} fails parity with {row.parity.reference}: {row.parity.evidence}."
    if row.parity and row.parity.verdict == "unchecked":
        yield f"{row.name} is unchecked, as a loss is not ruled out: {row.parity.evidence}."
    if row.test_accuracy and not row.beats_majority:
        yield _against_majority(row)
    if row.fallback:
        yield f"{row.name} fell back: {row.fallback}"
    if row.noise:
        yield f"{row.name} is noisy: {'; '.join(row.noise)}."


def _against_majority(row: Row) -> str:
    balanced = text.percent(row.balanced_accuracy)
    if not row.has_learned:
        return (
            f"{row.name} is no better than always answering the majority class, and a guess "
            f"could reach its balanced accuracy of {balanced}."
        )
    guess = text.percent(1 / len(np.unique(row.truth)))
    return (
        f"{row.name} has {balanced} balanced accuracy, where a guess has {guess}. Its plain "
        f"accuracy does not pass the majority class's {text.percent(row.majority_accuracy)}."
    )
