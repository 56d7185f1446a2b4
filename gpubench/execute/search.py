"""Carries out a search's fits, all in one worker. It is never shown a test row's answer."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.data.folds import fold_numbers
from gpubench.data.labels import Coded
from gpubench.data.split import FOLDS
from gpubench.data.subsets import stratified_order
from gpubench.errors import UnavailableError
from gpubench.execute import staging
from gpubench.execute.environment import without_home
from gpubench.execute.hosts import Host
from gpubench.execute.listener import Listener
from gpubench.execute.process import Fault
from gpubench.plan.jobs import Attempt, Job, Search, Task
from gpubench.protocol import Array
from gpubench.results.schema import Trial

_FIRST_USE_SECONDS = 300
"""Beyond the time-out, for imports and compilation."""
_MIN_HELD_OUT = 2000


def run_search(
    task: Task, data: Dataset, new_host: Callable[[], Host], listener: Listener
) -> Iterator[Trial]:
    """A trial for each attempt. One that fails does not stop the others."""
    job, search = task.job, task.job.search
    assert search is not None
    divide = cache(partial(_divided, job, data))
    host: Host | None = None
    hopeless: str | None = None
    spent: dict[int, float] = defaultdict(float)
    try:
        for number in task.repeats:
            attempt = search.attempts[number]
            is_late = spent[attempt.fold] > (search.seconds_a_fold or math.inf)
            reason = hopeless or ("its share of the --budget was spent" if is_late else None)
            trial = Trial(job.case, number, "skipped", reason, library_params=attempt.changes)
            if not reason:
                is_new = host is None or not host.alive
                host = new_host() if host is None or is_new else host
                listener.stage(job.case, f"fit {number + 1} of {len(search.attempts)}")
                rows = divide(attempt.fold, attempt.held_out, attempt.rows)
                trial = _attempted(trial, host, is_new, search, attempt, rows, listener)
                gave_up = search.timeout if trial.status == "timeout" else None
                spent[attempt.fold] += trial.fit_seconds or gave_up or 0.0
                # What the metric lacks from this model, no other setting will give.
                hopeless = trial.reason if trial.why_no_scores else None
            yield trial
    finally:
        if host:
            host.stop()


def _attempted(
    trial: Trial,
    host: Host,
    is_new: bool,
    search: Search,
    attempt: Attempt,
    rows: tuple[Array, Array, Array],
    listener: Listener,
) -> Trial:
    fitted, held_out, truth = rows
    timeout = search.timeout and search.timeout + is_new * _FIRST_USE_SECONDS
    ask = partial(host.ask, timeout=timeout, on_tick=listener.tick)
    try:
        if not len(held_out):
            raise UnavailableError("there are too few training rows to hold any out")
        ask("turn_to", attempt.fold)
        if is_new:
            ask("start")
        seconds, answers, kind = ask(
            "attempt", attempt.changes, fitted, held_out, search.needs != "labels"
        )
        if search.needs == "probabilities" and kind != "probabilities":
            reason = "the model gives decision values, not probabilities"
            return replace(trial, reason=reason, why_no_scores=reason)
        score = search.score(truth, answers)
    except Fault as fault:
        return replace(trial, status=fault.status, reason=without_home(fault.reason))
    except UnavailableError as error:
        return replace(trial, reason=str(error))
    return replace(trial, status="ok", fit_seconds=seconds, validation_score=score)


def _divided(
    job: Job, data: Dataset, fold: int, held_out: int, most: int | None
) -> tuple[Array, Array, Array]:
    """Among a fold's training rows: those to fit on, those to score on, and the latter's labels."""
    rows, groups = staging.training_rows(job, data, fold), data.folds[fold].training_groups
    classes, labels, _ = staging.encode_labels(data.folds[fold])
    y = labels[rows]
    fifth = fold_numbers(Coded(classes, y), groups and groups.take(rows), FOLDS, job.case.seed)
    fitted, scored = np.flatnonzero(fifth != held_out), np.flatnonzero(fifth == held_out)
    if most is not None:
        fitted, scored = (
            np.sort(side[stratified_order(y[side], job.case.seed)[: max(size, len(classes))]])
            for side, size in ((fitted, most), (scored, max(most, _MIN_HELD_OUT)))
        )
    return fitted, scored, y[scored]
