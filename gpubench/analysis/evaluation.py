"""Puts the stored answers of a case's trials to every metric."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean

from gpubench.analysis.fold_intervals import by_fold
from gpubench.analysis.metrics import METRICS, Metric
from gpubench.errors import UnavailableError
from gpubench.protocol import Array
from gpubench.results.schema import Trial


@dataclass(frozen=True)
class Evaluation:
    values: Mapping[str, float | None]
    """By metric, the mean over the repeats. None unless every repeat gives it."""
    reasons: Mapping[str, str]
    """By metric, why it is None."""


def evaluate(trials: Sequence[Trial], truth: Array, fold_sizes: Sequence[int] = ()) -> Evaluation:
    """Of the trials that succeeded. It holds one trial's scores in memory at a time."""
    by_repeat, reasons = defaultdict(list), {}
    for answers in map(StoredAnswers, trials):
        for metric in METRICS:
            try:
                scores = by_fold([answers.needed_by(metric)], truth, metric, fold_sizes)
                by_repeat[metric.name].append(float(scores.mean()))
            except UnavailableError as error:
                reasons[metric.name] = str(error)
    means = {name: mean(found) for name, found in by_repeat.items() if name not in reasons}
    return Evaluation({metric.name: means.get(metric.name) for metric in METRICS}, reasons)


@dataclass
class StoredAnswers:
    trial: Trial

    def needed_by(self, metric: Metric) -> Array:
        """Raises UnavailableError, to say why the trial has none."""
        labels, scores = self.trial.predictions, self.trial.scores
        if metric.needs == "labels":
            if labels is None:
                raise UnavailableError("the run kept no predictions")
            return labels
        if metric.needs == "probabilities" and scores and scores.kind != "probabilities":
            raise UnavailableError("the model gives decision values, not probabilities")
        return self._scores

    @cached_property
    def _scores(self) -> Array:
        if self.trial.scores is None:
            raise UnavailableError(self.trial.why_no_scores or "the run kept no scores")
        try:
            return self.trial.scores.read()
        except OSError as error:
            raise UnavailableError(f"its file of scores cannot be read: {error.strerror}") from None
