"""The records of trials.jsonl: one `RunInfo`, then a `Trial` a line."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpubench.protocol import Array
from gpubench.results.scores import Scores

FORMAT_VERSION = 1

METRIC_SETTING = "metric"
"""In a run's settings, where one was given. No trial depends on it, so a resume may change it."""

Status = Literal["ok", "failed", "timeout", "out_of_memory", "skipped"]

SHARED_CPU = "other programs were using the CPU"
SHARED_GPU = "another program was on the GPU"
"""Entries of `Trial.noise` that the regression gate knows by their words."""


@dataclass(frozen=True, eq=False)
class DataInfo:
    name: str
    sha256: str
    n_train: int
    n_features: int
    classes: Sequence[str]
    y_test: Array
    """Indices into `classes`."""
    majority_class: int
    """The commonest class of the training rows."""
    image_shape: tuple[int, int, int] | None = None
    notes: Sequence[str] = ()
    fold_sizes: Sequence[int] = ()
    """With folds, `y_test` holds the test rows of one after another, and these count them."""


@dataclass(frozen=True)
class RunInfo:
    started: str
    """ISO 8601, UTC."""
    command: str
    """The command that repeats the run."""
    settings: Mapping[str, Any]
    """What a resumed run must match."""
    environment: Mapping[str, Any]
    """Holds at least `cpu`, `cores`, `os`, `python`, `gpus` and `versions`."""
    data: DataInfo


@dataclass(frozen=True)
class Case:
    """A model on a back end and a device. Cases that differ only in those two form a group."""

    model: str
    family: str
    """Its name; `custom` for a user's model."""
    backend: str
    device: str
    dataset: str
    n_train: int
    """The rows that the model is fitted on."""
    threads: int
    seed: int
    """Repeat i uses seed + i."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """All resolved parameters, as JSON values."""
    variant: str = ""
    """The settings that tell it from the recipe and from others in its sweep, as `C=10`."""

    @property
    def key(self) -> str:
        """Equal for equal cases, also after a trip through JSON."""
        return self.key_without()

    @property
    def group_key(self) -> str:
        return self.key_without("backend", "device")

    def key_without(self, *ignored: str) -> str:
        values = {name: value for name, value in asdict(self).items() if name not in ignored}
        return json.dumps(values, sort_keys=True)


@dataclass(frozen=True, eq=False)
class Trial:
    """One measured fit and predict. What was not measured is None."""

    case: Case
    repeat: int
    status: Status
    reason: str | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    transfer_seconds: float | None = None
    """The part of the fit and predict times that went on copies to and from the device."""
    predictions: Array | None = None
    """One index into `DataInfo.classes` per test row."""
    scores: Scores | None = None
    why_no_scores: str | None = None
    fold_seconds: Sequence[Sequence[float]] | None = None
    """With folds, the fit and predict time of each. The two times above are then their medians."""
    tuned: Mapping[str, Any] | None = None
    """`by_fold`: the settings that each fold's search chose. `params`: those that did best over all
    the searches. `seconds` and `rows`: of the searches' fits, in all and in each."""
    validation_score: float | None = None
    """Of a fit that belongs to a search, on training rows that were held out of it."""
    epochs: int | None = None
    history: Mapping[str, Sequence[float]] = field(default_factory=dict)
    fallback: str | None = None
    library_params: Mapping[str, Any] = field(default_factory=dict)
    """What the library was given, under its own names."""
    target_accuracy: float | None = None
    """Set where the model was checked against a target as it trained."""
    seconds_to_target: float | None = None
    """The fit's time until it first reached that target; None if it never did."""
    peak_host_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    energy_joules: float | None = None
    noise: Sequence[str] = ()
    """Disturbances seen during the trial, such as other load or a throttled GPU."""
    core_latency_seconds: float | None = None
    """How long one core took to read what another wrote, just after the trial."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """The worker's own machine, GPU, BLAS and library versions."""

    # Measured once per case or worker, so absent from most trials.
    train_accuracy: float | None = None
    startup_seconds: float | None = None
    """Imports and the device's context."""
    warmup_seconds: float | None = None
    """The first fit and predict, on a small slice: compilation and other first-use costs."""
    latency_p50_seconds: float | None = None
    latency_p99_seconds: float | None = None
    model_bytes: int | None = None


@dataclass(frozen=True)
class Record:
    """A results folder, read."""

    folder: Path
    info: RunInfo
    trials: Sequence[Trial]
