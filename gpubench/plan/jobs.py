"""The values that planning hands to execution."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from gpubench.backends.base import Backend
from gpubench.data.dataset import InputForm
from gpubench.data.subsets import subset_indices
from gpubench.errors import InputError
from gpubench.protocol import Array
from gpubench.results.schema import Case, Trial

MAX_REPEATS = 10_000
MAX_THREADS = 1024
_MAX_SEED = 2**31 - 1 - MAX_REPEATS


@dataclass(frozen=True)
class Method:
    """How every case of a run is measured."""

    repeats: int = 5
    timeout: float | None = None
    """Seconds for one fit and predict."""
    scored_rows: int | None = 10_000
    """Training accuracy is scored on at most this many rows; None for all."""
    target_accuracy: float | None = None
    """Record the training time until a network first reaches this test accuracy."""

    def __post_init__(self) -> None:
        require_integer("repeats", self.repeats, 1, MAX_REPEATS)
        if not _absent_or_within(self.timeout, math.inf):
            raise InputError(f"The timeout must be seconds above 0, not {self.timeout!r}.")
        if not _absent_or_within(self.target_accuracy, 1):
            raise InputError(
                "The target accuracy must be a fraction above 0 and at most 1, as 0.99, "
                f"not {self.target_accuracy!r}."
            )


@dataclass(frozen=True)
class Attempt:
    """One fit of a search, within the training rows of a fold."""

    fold: int
    changes: Mapping[str, Any]
    held_out: int
    """Which fifth of those rows it is scored on."""
    rows: int | None = None
    """It is fitted on at most this many of the others."""


@dataclass(frozen=True)
class Search:
    attempts: Sequence[Attempt]
    needs: str
    """As `Metric.needs`."""
    score: Callable[[Array, Array], float]
    timeout: float | None = None
    seconds_a_fold: float | None = None
    """Once a fold's fits have taken this long, its other settings are not tried."""


@dataclass(frozen=True)
class Job:
    """A case, and what it takes to run it."""

    case: Case
    backend: Backend
    """Sent to the worker by cloudpickle, so it may carry a model from a script or notebook."""
    train_size: int | None = None
    """The size of the subset that it trains on; None for all the training rows."""
    skip: str | None = None
    """Why it cannot run."""
    form: InputForm = InputForm.NUMBERS
    categorical: Sequence[tuple[int, ...]] = ()
    """By fold, the columns that hold codes of categories in that form."""
    fixed: Sequence[str] | None = None
    """The parameters that the user set, which no search may change. None if it is not tuned."""
    search: Search | None = None
    """Makes it the job of a search. Its repeats are then the numbers of the search's attempts."""
    tuned: Mapping[str, Any] | None = None
    """What the search found, as `Trial.tuned` holds it."""

    def training_rows(self, y_train: Array) -> Array | slice:
        """The first `case.n_train` of the subset. Some recipes take only a share of it."""
        if self.train_size is None:
            return slice(self.case.n_train)
        return subset_indices(y_train, self.train_size, self.case.seed)[: self.case.n_train]


@dataclass(frozen=True)
class Task:
    """A job and the repeats of it that are still to run."""

    job: Job
    repeats: tuple[int, ...]


Group = tuple[Task, ...]
"""Cases that are compared: they differ only in back end and device."""


def pending_groups(jobs: Sequence[Job], repeats: int, done: Iterable[Trial] = ()) -> list[Group]:
    """What is left of `jobs` after the trials `done`. A trial that is not ok ends its case."""
    missing = {job.case.key: set(range(repeats)) for job in jobs}
    for trial in done:
        left = missing[trial.case.key]
        left -= {trial.repeat} if trial.status == "ok" else set(left)
    groups: dict[str, list[Task]] = {}
    for job in jobs:
        # Popped, so that a case which was asked for twice runs once.
        if left := missing.pop(job.case.key, set()):
            task = Task(job, tuple(sorted(left))[: 1 if job.skip else None])
            groups.setdefault(job.case.group_key, []).append(task)
    return [tuple(tasks) for tasks in groups.values()]


def check_seed_and_threads(seed: int, threads: int | None) -> None:
    require_integer("seed", seed, 0, _MAX_SEED)
    if threads is not None:
        require_integer("threads", threads, 1, MAX_THREADS)


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def _absent_or_within(value: object, high: float) -> bool:
    return value is None or (isinstance(value, Real) and 0 < float(value) <= high)
