"""The metrics: each a function of the true labels and one trial's stored answers.

They equal scikit-learn's, which takes too long to import for a command that only reads results.
A new one is an entry in `METRICS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gpubench.errors import UnavailableError
from gpubench.protocol import Array


def _equal_by_row(truth: Array) -> Array:
    return np.full(len(truth), 1 / len(truth))


def _equal_by_class(truth: Array) -> Array:
    counts = np.bincount(truth)
    weights: Array = 1 / (counts[truth] * np.count_nonzero(counts))
    return weights


@dataclass(frozen=True)
class Metric:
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

    @property
    def in_words(self) -> str:
        return self.name.replace("_", " ")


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


def _against_the_rest(of_class: Callable[[Array, Array], float]) -> Callable[[Array, Array], float]:
    """The mean over the classes of the test rows, or of two classes the figure of the second.

    `of_class` takes one class's sorted scores: on its own rows, and on all the others.
    """

    def compute(truth: Array, scores: Array) -> float:
        tested = np.unique(truth)
        if len(tested) < 2:
            raise UnavailableError("the test rows are all of one class")
        figures = [
            of_class(np.sort(scores[truth == label, label]), np.sort(scores[truth != label, label]))
            for label in ([1] if scores.shape[1] == 2 else tested)
        ]
        return float(np.mean(figures))

    return compute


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


ACCURACY = Metric("accuracy", "labels", _accuracy, is_hit_rate=True)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "labels", _balanced_accuracy, _equal_by_class, is_hit_rate=True
)

METRICS = [
    ACCURACY,
    BALANCED_ACCURACY,
    Metric("f1_macro", "labels", _f1_macro, _equal_by_class),
    Metric("roc_auc", "scores", _against_the_rest(_roc_auc), _equal_by_class),
    Metric("average_precision", "scores", _against_the_rest(_average_precision), _equal_by_class),
    Metric("log_loss", "probabilities", _log_loss, higher_is_better=False),
]
