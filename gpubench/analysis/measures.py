"""What the trials of one case say on their own, before any comparison with another case."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

import numpy as np

from gpubench.analysis.estimates import CONFIDENCE, Estimate
from gpubench.analysis.evaluation import StoredAnswers
from gpubench.analysis.fold_intervals import by_fold, over_folds, score_over_folds
from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY, Metric
from gpubench.analysis.score_intervals import beats_guessing, score_gain
from gpubench.analysis.time_intervals import median_time, spread
from gpubench.errors import UnavailableError
from gpubench.protocol import Array
from gpubench.results.schema import Case, DataInfo, Status, Trial

NOISY_SPREAD = 0.10
NOISY_SECONDS = 0.005
"""Times that all lie this close together are steady, however short they are."""

_FIT, _PREDICT = 0, 1

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Measures:
    """What was not measured is None. Intervals are at 95%."""

    case: Case
    status: Status
    """`ok` only where every trial is."""
    reason: str | None
    trials: Sequence[Trial]
    """The trials that succeeded, by repeat."""
    truth: Array
    """The test labels, as indices like the predictions."""
    majority_accuracy: float
    """The test accuracy of always answering the commonest training class."""
    train_accuracy: float | None
    test_accuracy: Estimate | None
    """The mean over the repeats, with an interval over the test rows and the seeds."""
    balanced_accuracy: float | None
    fit_seconds: Estimate | None
    predict_seconds: Estimate | None
    transfer_seconds: float | None
    startup_seconds: float | None
    warmup_seconds: float | None
    latency_p50_seconds: float | None
    latency_p99_seconds: float | None
    peak_host_bytes: int | None
    peak_gpu_bytes: int | None
    model_bytes: int | None
    energy_joules: float | None
    epochs: int | None
    fallback: str | None
    noise: Sequence[str]
    """Why the times may be off; empty for a quiet case."""
    fold_sizes: Sequence[int]
    """Empty without folds."""

    @property
    def tuned(self) -> Mapping[str, Any] | None:
        """What its search found, as `Trial.tuned`."""
        return _first(trial.tuned for trial in self.trials)

    @property
    def engine(self) -> str:
        """The back end and the device, as `native/cuda`."""
        return f"{self.case.backend}/{self.case.device}"

    @property
    def n_test(self) -> int:
        return len(self.truth)

    @property
    def predictions(self) -> list[Array]:
        """One array per trial."""
        return _measured(trial.predictions for trial in self.trials)

    def answers(self, metric: Metric) -> list[Array]:
        """What `metric` needs, one array per trial. Raises UnavailableError to say why not."""
        if not self.trials:
            raise UnavailableError("no trial succeeded")
        return [StoredAnswers(trial).needed_by(metric) for trial in self.trials]

    def score(self, metric: Metric = ACCURACY) -> Estimate:
        """The mean over the repeats. Raises UnavailableError to say why there is none."""
        return score_over_folds(self.answers(metric), self.truth, metric, self.fold_sizes)

    def gain_over(
        self, other: "Measures", metric: Metric = ACCURACY, confidence: float = CONFIDENCE
    ) -> Estimate:
        """Positive where this case is the better one. Raises UnavailableError as `score` does."""
        ours, theirs = self.answers(metric), other.answers(metric)
        of_rows = score_gain(ours, theirs, self.truth, metric, confidence)
        if not self.fold_sizes:
            return of_rows
        own, others = (by_fold(a, self.truth, metric, self.fold_sizes) for a in (ours, theirs))
        return over_folds(metric.sign * (own - others), of_rows, confidence)

    @property
    def beats_majority(self) -> bool:
        """In plain accuracy."""
        return bool(self.test_accuracy and self.test_accuracy.value > self.majority_accuracy)

    @property
    def has_learned(self) -> bool:
        """A model that weights rare classes gives up plain accuracy for balanced accuracy."""
        predictions = self.predictions
        return self.beats_majority or bool(predictions and beats_guessing(predictions, self.truth))

    @property
    def fit_times(self) -> list[float]:
        return _times(self.trials, _FIT)

    @property
    def predict_times(self) -> list[float]:
        return _times(self.trials, _PREDICT)

    @property
    def throughput(self) -> float | None:
        """Rows predicted per second, with the whole test set, or a fold's, as one batch."""
        rows = self.n_test / max(1, len(self.fold_sizes))
        return rows / self.predict_seconds.value if self.predict_seconds else None

    @property
    def cold_seconds(self) -> float | None:
        """A first fit in a fresh process: start-up, warm-up and one warm fit."""
        if self.startup_seconds is None or self.warmup_seconds is None or not self.fit_seconds:
            return None
        return self.startup_seconds + self.warmup_seconds + self.fit_seconds.value


def measure(trials: Sequence[Trial], data: DataInfo) -> Measures:
    """Condense all the stored trials of one case."""
    ordered = sorted(trials, key=lambda trial: trial.repeat)
    done = [trial for trial in ordered if trial.status == "ok"]
    telling = next((trial for trial in ordered if trial.status != "ok"), ordered[0])
    fits, predicts, folds = _times(done, _FIT), _times(done, _PREDICT), data.fold_sizes
    predictions = _measured(trial.predictions for trial in done)
    accuracy = balanced = None
    if predictions:
        accuracy = score_over_folds(predictions, data.y_test, ACCURACY, folds)
        balanced = float(by_fold(predictions, data.y_test, BALANCED_ACCURACY, folds).mean())
    disturbances = dict.fromkeys(cause for trial in done for cause in trial.noise)
    scatters = [*_scatter("fit", fits), *_scatter("predict", predicts)]
    return Measures(
        case=telling.case,
        status=telling.status,
        reason=telling.reason,
        trials=done,
        truth=data.y_test,
        majority_accuracy=float(np.mean(data.y_test == data.majority_class)),
        train_accuracy=_first(trial.train_accuracy for trial in done),
        test_accuracy=accuracy,
        balanced_accuracy=balanced,
        fit_seconds=median_time(fits) if fits else None,
        predict_seconds=median_time(predicts) if predicts else None,
        transfer_seconds=_median(trial.transfer_seconds for trial in done),
        startup_seconds=_first(trial.startup_seconds for trial in done),
        warmup_seconds=_first(trial.warmup_seconds for trial in done),
        latency_p50_seconds=_first(trial.latency_p50_seconds for trial in done),
        latency_p99_seconds=_first(trial.latency_p99_seconds for trial in done),
        peak_host_bytes=max(_measured(trial.peak_host_bytes for trial in done), default=None),
        peak_gpu_bytes=max(_measured(trial.peak_gpu_bytes for trial in done), default=None),
        model_bytes=_first(trial.model_bytes for trial in done),
        energy_joules=_median(trial.energy_joules for trial in done),
        epochs=_first(trial.epochs for trial in done),
        fallback=_first(trial.fallback for trial in done),
        # Folds have their own rows and settings, so their times scatter with no noise at all.
        noise=(*([] if folds else scatters), *disturbances),
        fold_sizes=folds,
    )


def _scatter(step: str, seconds: Sequence[float]) -> list[str]:
    scatter = spread(seconds)
    if scatter is None or scatter <= NOISY_SPREAD or max(seconds) - min(seconds) <= NOISY_SECONDS:
        return []
    return [f"{step} times scatter by {scatter:.0%}"]


def _measured(values: Iterable[T | None]) -> list[T]:
    return [value for value in values if value is not None]


def _times(trials: Sequence[Trial], step: int) -> list[float]:
    """One for each repeat, or for each fold of each."""
    pairs: list[Sequence[float | None]] = []
    for trial in trials:
        pairs += trial.fold_seconds or [(trial.fit_seconds, trial.predict_seconds)]
    # A call that ends within one tick of the clock still needs a logarithm and a ratio.
    return [max(seconds, 1e-9) for seconds in _measured(pair[step] for pair in pairs)]


def _first(values: Iterable[T | None]) -> T | None:
    return next(iter(_measured(values)), None)


def _median(values: Iterable[float | None]) -> float | None:
    measured = _measured(values)
    return median(measured) if measured else None
