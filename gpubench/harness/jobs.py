"""The values that planning hands to execution."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real

from gpubench.backends.base import Backend
from gpubench.errors import InputError
from gpubench.results.schema import Case, Trial

MAX_REPEATS = 10_000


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
class Job:
    """A case, and what it takes to run it."""

    case: Case
    backend: Backend
    """Sent to the worker by cloudpickle, so it may carry a model from a script or notebook."""
    train_size: int | None = None
    """The size of the subset that the case's rows lead; None for the whole training set."""
    skip: str | None = None
    """Why it cannot run."""


@dataclass(frozen=True)
class Task:
    """A job and the repeats of it that are still to run."""

    job: Job
    repeats: tuple[int, ...]


Group = tuple[Task, ...]
"""Cases that are compared: they differ only in back end and device."""


def pending_groups(jobs: Sequence[Job], repeats: int, done: Iterable[Trial] = ()) -> list[Group]:
    """What is left of `jobs` after the trials `done`. A trial that is not ok ends its case."""
    missing = {case_key(job.case): set(range(repeats)) for job in jobs}
    for trial in done:
        left = missing[case_key(trial.case)]
        left -= {trial.repeat} if trial.status == "ok" else set(left)
    groups: dict[str, list[Task]] = {}
    for job in jobs:
        # Popped, so that a case which was asked for twice runs once.
        if left := missing.pop(case_key(job.case), set()):
            task = Task(job, tuple(sorted(left))[: 1 if job.skip else None])
            groups.setdefault(case_key(job.case, "backend", "device"), []).append(task)
    return [tuple(tasks) for tasks in groups.values()]


def case_key(case: Case, *ignored: str) -> str:
    """Equal for equal cases, also after a trip through JSON."""
    values = {name: value for name, value in asdict(case).items() if name not in ignored}
    return json.dumps(values, sort_keys=True)


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def _absent_or_within(value: object, high: float) -> bool:
    return value is None or (isinstance(value, Real) and 0 < float(value) <= high)
