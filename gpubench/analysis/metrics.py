"""The metrics: each a function of the true labels and one trial's stored answers.

They equal scikit-learn's, which takes too long to import for a command that only reads results.
A new one is an entry in `METRICS`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gpubench.errors import UnavailableError, unknown
from gpubench.protocol import Array


def _equal_by_row(truth: Array) -> Array:
    return np.full(len(truth), 1 / len(truth))


def _equal_by_class(truth: Array) -> Array:
    counts = np.bincount(truth)
    weights: Array = 1 / (counts[truth] * np.count_nonzero(counts))
    return weights


def _unchanged(truth: Array, answers: Array) -> Array:
    return answers


@dataclass(frozen=True)
class Metric:
    """A fraction from 0 to 1 of which more is better, or else a loss from 0 up."""

    name: str
    needs: Literal["labels", "scores", "probabilities"]
    """Labels are (rows,). The others are (rows, classes), and probabilities are scores too."""
    compute: Callable[[Array, Array], float]
    """Of the true labels and those answers. Raises UnavailableError where it is undefined."""
    row_weights: Callable[[Array], Array] = _equal_by_row
    """Of the true labels: about how far each row can move the metric. They sum to one."""
    higher_is_better: bool = field(default=True, kw_only=True)
    is_hit_rate: bool = field(default=False, kw_only=True)
    """Whether it is just the weight of the rows that are right, which makes its interval cheap."""
    label: str = field(default="", kw_only=True)
    """Its name in a sentence, where that is more than `name` with spaces."""
    stripped: Callable[[Array, Array], Array] = field(default=_unchanged, kw_only=True)
    """Of the true labels and the answers: answers that compress better, and that have the same
    value of this metric on any subset of the rows."""

    @property
    def in_words(self) -> str:
        return self.label or self.name.replace("_", " ")

    @property
    def sign(self) -> int:
        """Turns a score, or a difference of two, into a figure of which more is better."""
        return 1 if self.higher_is_better else -1


def class_counts(truth: Array, labels: Array, n_classes: int = 0) -> list[Array]:
    """By class: the rows that are right, the rows that it has, and the rows that it is given."""
    size = max(n_classes, truth.max() + 1, labels.max() + 1)
    return [np.bincount(rows, minlength=size) for rows in (truth[truth == labels], truth, labels)]


def _accuracy(truth: Array, labels: Array) -> float:
    return float(np.mean(labels == truth))


def _balanced_accuracy(truth: Array, labels: Array) -> float:
    return float(np.average(labels == truth, weights=_equal_by_class(truth)))


def _f1_macro(truth: Array, labels: Array) -> float:
    right, actual, claimed = class_counts(truth, labels)
    occurs = actual + claimed > 0
    return float(np.mean(2 * right[occurs] / (actual + claimed)[occurs]))


def each_against_the_rest(truth: Array, scores: Array) -> Iterator[tuple[Array, Array]]:
    """For each class in turn, its sorted scores: on its own rows, and on all the others."""
    for label in _ranked_classes(truth, scores):
        yield np.sort(scores[truth == label, label]), np.sort(scores[truth != label, label])


def _ranked_classes(truth: Array, scores: Array) -> Array:
    """The classes of the test rows, or of two classes only the second."""
    tested = np.unique(truth)
    if len(tested) < 2:
        raise UnavailableError("the test rows are all of one class")
    return tested[1:] if scores.shape[1] == 2 else tested


def _ranking_metric(name: str, of_class: Callable[[Array, Array], float], label: str) -> Metric:
    """The mean of `of_class` over `each_against_the_rest`."""

    def compute(truth: Array, scores: Array) -> float:
        return float(np.mean([of_class(*sides) for sides in each_against_the_rest(truth, scores)]))

    return Metric(name, "scores", compute, _equal_by_class, label=label, stripped=_places)


def _places(truth: Array, scores: Array) -> Array:
    """Each score as its place among those of the class's own rows: odd on one, even between two.

    The order of the other rows among themselves does not count, so most of them become 0.
    """
    places = np.zeros(scores.shape, np.float32)
    for label in _ranked_classes(truth, scores):
        own, column = np.unique(scores[truth == label, label]), scores[:, label]
        places[:, label] = own.searchsorted(column, "left") + own.searchsorted(column, "right")
    return places


def _roc_auc(own: Array, others: Array) -> float:
    """The chance that a row of the class outscores another row, with a tie as half."""
    beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")
    return float(beaten.mean() / (2 * len(others)))


def _average_precision(own: Array, others: Array) -> float:
    """The mean precision, with the threshold at each row of the class in turn."""
    right, wrong = (len(side) - side.searchsorted(own) for side in (own, others))
    return float(np.mean(right / (right + wrong)))


def _log_loss(truth: Array, probabilities: Array) -> float:
    least = np.finfo(probabilities.dtype).eps
    of_truth = probabilities[np.arange(len(truth)), truth].clip(least, 1 - least)
    return -float(np.log(of_truth, dtype=np.float64).mean())


def _only_the_true_class(truth: Array, probabilities: Array) -> Array:
    return np.where(truth[:, None] == np.arange(probabilities.shape[1]), probabilities, 0)


ACCURACY = Metric("accuracy", "labels", _accuracy, is_hit_rate=True)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "labels", _balanced_accuracy, _equal_by_class, is_hit_rate=True
)
ROC_AUC = _ranking_metric("roc_auc", _roc_auc, "ROC AUC")
AVERAGE_PRECISION = _ranking_metric("average_precision", _average_precision, "average precision")

METRICS = [
    ACCURACY,
    BALANCED_ACCURACY,
    Metric("f1_macro", "labels", _f1_macro, _equal_by_class, label="macro F1"),
    ROC_AUC,
    AVERAGE_PRECISION,
    Metric(
        "log_loss",
        "probabilities",
        _log_loss,
        higher_is_better=False,
        stripped=_only_the_true_class,
    ),
]


def metric_named(name: object) -> Metric:
    for metric in METRICS:
        if metric.name == name:
            return metric
    raise unknown("metric", str(name), (metric.name for metric in METRICS))
