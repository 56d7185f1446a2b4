"""What a reader must know of a case before trusting its figures."""

from collections.abc import Iterable

import numpy as np

from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.analysis.summary import Row
from gpubench.report import text
from gpubench.report.answer import settings_in_words, tuning_remarks


def one_seed(metric: Metric) -> str:
    whose = "an accuracy's" if metric is ACCURACY else "a score's"
    return f"With one repeat, {whose} interval leaves out the luck of the seed."


def majority_baseline(row: Row) -> str:
    gets = "scores" if row.metric is ACCURACY else "has an accuracy of"
    return f"Always answering the majority class {gets} {text.percent(row.majority_accuracy)}."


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
    if row.status == "ok" and (why := row.why_no_score):
        yield f"{row.name} has no {row.metric.in_words}, so it is not ranked: {why.rstrip('.')}."
    if row.test_accuracy and not row.beats_majority:
        yield _against_majority(row)
    if row.tuned:
        yield f"{row.name} has {settings_in_words(row)}."
    yield from (f"{row.name} {remark}" for remark in tuning_remarks(row))
    if row.fallback:
        yield f"{row.name} fell back: {row.fallback}"
    if row.noise:
        yield f"{row.name} is noisy: {'; '.join(row.noise)}."


def _against_majority(row: Row) -> str:
    balanced = text.percent(row.balanced_accuracy)
    if not row.has_learned and row.ranks_rows:
        return (
            f"{row.name} orders the rows better than chance, but its labels are no better than "
            "always answering the majority class. To use it, choose a threshold on its scores."
        )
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
