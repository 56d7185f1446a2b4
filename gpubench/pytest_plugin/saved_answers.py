"""What a baseline keeps of each round's answers, as text, so that the gate can pair test rows.

It always keeps which rows were right, which is all that plain and balanced accuracy need, and all
that release 0.1.0 kept. For another metric it also keeps what that one needs, and no more.
"""

import base64
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from gpubench.analysis.measures import Measures, measure
from gpubench.analysis.metrics import Metric
from gpubench.analysis.summary import Row
from gpubench.protocol import Array
from gpubench.pytest_plugin.baselines import SavedEntry
from gpubench.results.schema import Case, DataInfo, Trial
from gpubench.results.scores import ScoreKind, Scores

_HITS = "test_hits"
_ANSWERS = "test_answers"


def save(row: Row) -> dict[str, Any]:
    """Entries for a benchmark's `extra_info`."""
    metric = row.metric
    hits = [_compressed(np.packbits(labels == row.truth)) for labels in row.predictions]
    if metric.is_hit_rate or not row.test_score:
        return {_HITS: hits}
    rounds = [_encoded(metric.stripped(row.truth, seed), metric) for seed in row.answers(metric)]
    distinct = list(dict.fromkeys(rounds))  # A model that ignores its seed has only one.
    order = [distinct.index(answers) for answers in rounds]
    return {_HITS: hits, _ANSWERS: {"metric": metric.name, "distinct": distinct, "rounds": order}}


def can_give(saved: SavedEntry, metric: Metric) -> bool:
    return metric.is_hit_rate or saved.get(_ANSWERS, {}).get("metric") == metric.name


def restore(saved: SavedEntry, metric: Metric, case: Case, data: DataInfo) -> Measures:
    """The baseline's rounds. They are good only for `metric`, which it must be able to give."""
    truth = data.y_test
    hits = [np.unpackbits(_expanded(text, np.uint8), count=len(truth)) for text in saved[_HITS]]
    trials = [
        Trial(case, repeat, "ok", predictions=np.where(right, truth, -1))
        for repeat, right in enumerate(hits)
    ]
    if not metric.is_hit_rate:
        kept = saved[_ANSWERS]
        trials = [
            _with_answers(trial, kept["distinct"][index], metric)
            for trial, index in zip(trials, kept["rounds"], strict=True)
        ]
    return measure(trials, data)


def _encoded(answers: Array, metric: Metric) -> str:
    if metric.needs == "labels":
        return _compressed(answers.astype("<i4"))
    return base64.b64encode(Scores.packed(_kind(metric), answers).content()).decode("ascii")


def _with_answers(trial: Trial, text: str, metric: Metric) -> Trial:
    if metric.needs == "labels":
        return replace(trial, predictions=_expanded(text, "<i4"))
    return replace(trial, scores=Scores.from_content(_kind(metric), base64.b64decode(text)))


def _kind(metric: Metric) -> ScoreKind:
    return "probabilities" if metric.needs == "probabilities" else "decisions"


def _compressed(values: Array) -> str:
    return base64.b64encode(zlib.compress(values.tobytes())).decode("ascii")


def _expanded(text: str, dtype: type | str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)
