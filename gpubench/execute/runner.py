"""Execution: from a group of cases to their trials. It writes nothing and prints nothing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from gpubench.data.dataset import Dataset
from gpubench.execute import staging
from gpubench.execute.bench import Measured
from gpubench.execute.environment import without_home
from gpubench.execute.folded import joined
from gpubench.execute.hosts import OWN_PROCESSES, Host, Hosting
from gpubench.execute.listener import Listener
from gpubench.execute.meters import Meters
from gpubench.execute.process import Fault
from gpubench.execute.scorer import Scorer
from gpubench.execute.search import run_search
from gpubench.plan.jobs import Group, Job, Method, Task
from gpubench.results.schema import Trial

# A time-out bounds a trial. Imports and compilation get this much more, since they are not one.
_IMPORT_GRACE_SECONDS = 120
_COMPILE_GRACE_SECONDS = 300
_WARMUP_GRACE_SECONDS = 10
_COMPILED_SHARE = 0.02
_LATENCY_SHARE = 0.02
_LATENCY_SECONDS = (0.1, 2.0)


def run_group(
    group: Group,
    data: Dataset,
    method: Method,
    listener: Listener,
    hosting: Hosting = OWN_PROCESSES,
) -> Iterator[Trial]:
    """The group's trials, one at a time. Closing the iterator stops its hosts."""
    yield from (skipped(task) for task in group if task.job.skip)
    tasks = [task for task in group if not task.job.skip]
    if not tasks:
        return
    with ExitStack() as stack:
        source = stack.enter_context(hosting.share(staging.folds_for(tasks[0].job, data)))
        if tasks[0].job.search:
            yield from run_search(
                tasks[0], data, partial(hosting.host, tasks[0].job, source, method), listener
            )
            return
        runners = [_Runner(task.job, source, method, listener, hosting) for task in tasks]
        for runner in runners:
            stack.callback(runner.stop)
        n_folds, pieces = len(data.folds), [list[Trial]() for _ in tasks]
        for index, repeat, fold in _interleaved(tasks, n_folds):
            runner, own = runners[index], pieces[index]
            if runner.ended:
                continue
            others = [other for other in runners if other is not runner]
            own.append(runner.trial(repeat, fold, 1 + sum(other.holds_gpu for other in others)))
            if is_over := runner.ended or len(own) == n_folds:
                yield own[-1] if runner.ended or n_folds == 1 else joined(own)
                own.clear()
            if runner.ended or (is_over and repeat == tasks[index].repeats[-1]):
                runner.stop()
            else:
                runner.rest(make_way=bool(others))


def skipped(task: Task) -> Trial:
    return Trial(task.job.case, task.repeats[0], "skipped", without_home(task.job.skip or ""))


def _interleaved(tasks: Sequence[Task], n_folds: int) -> Iterable[tuple[int, int, int]]:
    """(task's index, repeat, fold). Each round starts one task later, so drift favours none."""
    for repeat in sorted({repeat for task in tasks for repeat in task.repeats}):
        for fold, turn in product(range(n_folds), range(len(tasks))):
            index = (repeat * n_folds + fold + turn) % len(tasks)
            if repeat in tasks[index].repeats:
                yield index, repeat, fold


class _Runner:
    """Takes one case through its trials, on a host that it starts when first needed."""

    def __init__(
        self, job: Job, source: object, method: Method, listener: Listener, hosting: Hosting
    ) -> None:
        self._job, self._source, self._method, self._listener = job, source, method, listener
        self._hosting = hosting
        self._host: Host | None = None
        self._pid = 0
        self._environment: dict[str, Any] = {}
        self._scorers: dict[int, Scorer] = defaultdict(
            lambda: Scorer(partial(self._ask_after_trial, "scores"))
        )
        self._met_folds: set[int] = set()
        self.ended = False

    @property
    def holds_gpu(self) -> bool:
        return self._job.case.device == "cuda" and self._alive

    def trial(self, repeat: int, fold: int, gpu_workers: int) -> Trial:
        try:
            first_use = {} if self._alive else self._start()
            self._ask("turn_to", fold)
            trial, compiled = self._measure(repeat, gpu_workers)
            if compiled and fold not in self._met_folds:
                # The slice missed a kernel or a shape, so that trial was the rest of the warm-up.
                if first_use:
                    first_use["warmup_seconds"] += compiled
                self._ask("release")
                trial, compiled = self._measure(repeat, gpu_workers)
            self._met_folds.add(fold)
        except Fault as fault:
            self.ended = True
            reason = without_home(fault.reason)
            return Trial(
                self._job.case, repeat, fault.status, reason, environment=self._environment
            )
        if compiled:
            trial = replace(trial, noise=[*trial.noise, "code was compiled during the trial"])
        trial = replace(trial, environment=self._environment, **first_use)
        self._listener.stage(trial.case, "scoring")
        if repeat == fold == 0 and self._hosting.is_isolated:
            trial = self._inspected(trial)
        return self._scorers[fold].scored(trial)

    def rest(self, make_way: bool) -> None:
        try:
            if self._alive:
                self._ask("release", timeout=self._limit(_WARMUP_GRACE_SECONDS))
                if make_way:
                    self._ask("settle")
        except Fault:
            self.stop()  # The next trial starts another.

    def stop(self) -> None:
        if self._host:
            self._host.stop()

    @property
    def _alive(self) -> bool:
        return self._host is not None and self._host.alive

    def _start(self) -> dict[str, Any]:
        case = self._job.case
        self._listener.stage(case, "starting")
        self._met_folds.clear()
        start = time.perf_counter()
        self._host = self._hosting.host(self._job, self._source, self._method)
        self._pid = self._ask("start", timeout=self._limit(_IMPORT_GRACE_SECONDS))
        startup = time.perf_counter() - start if self._hosting.is_isolated else None
        self._listener.stage(case, "warming up")
        compiles = self._job.backend.compiles or case.device != "cpu"
        grace = _COMPILE_GRACE_SECONDS if compiles else _WARMUP_GRACE_SECONDS
        warmup = self._ask("warm_up", timeout=self._limit(grace))
        self._environment = self._ask("environment")
        self._ask("release")
        return {"startup_seconds": startup, "warmup_seconds": warmup}

    def _measure(self, repeat: int, gpu_workers: int) -> tuple[Trial, float]:
        """The trial, and its seconds of compilation if they were enough to matter."""
        case = self._job.case
        self._listener.stage(case, f"trial {repeat + 1} of {self._method.repeats}")
        meters = Meters(self._pid, case.threads, self._environment.get("gpu_uuid"))

        def tick() -> None:
            meters.sample()
            self._listener.tick()

        measured: Measured = self._ask(
            "trial",
            repeat,
            timeout=self._method.timeout,
            on_progress=self._listener.progress,
            on_tick=tick,
        )
        trial = replace(measured.trial, **meters.readings(gpu_workers))
        if not self._hosting.is_isolated:
            trial = replace(trial, peak_host_bytes=None, peak_gpu_bytes=None)
        if measured.paused_seconds:
            trial = replace(trial, energy_joules=None)  # The meters ran on while the clock stood.
        matters = measured.compile_seconds > _COMPILED_SHARE * _seconds(trial)
        return trial, measured.compile_seconds if matters else 0.0

    def _inspected(self, trial: Trial) -> Trial:
        """With the measures taken once a case. One that fails is absent, and the times stand."""
        failures = []

        def measure(name: str, *arguments: object) -> Any:
            try:
                return self._ask_after_trial(name, *arguments) if self._alive else None
            except Fault as fault:
                failures.append(f"{name.replace('_', ' ')} not measured: {fault.reason}")
                return None

        least, most = _LATENCY_SECONDS
        budget = min(max(least, _LATENCY_SHARE * _seconds(trial) * self._method.repeats), most)
        train_accuracy = measure("train_accuracy")
        p50, p99 = measure("latency", budget) or (None, None)
        model_bytes = measure("model_bytes")
        return replace(
            trial,
            train_accuracy=train_accuracy,
            latency_p50_seconds=p50,
            latency_p99_seconds=p99,
            model_bytes=model_bytes,
            reason=without_home("; ".join(failures)) or None,
        )

    def _ask_after_trial(self, name: str, *arguments: object) -> Any:
        if not self._alive:
            raise Fault("failed", "the worker had ended")
        return self._ask(name, *arguments, timeout=self._limit(_IMPORT_GRACE_SECONDS))

    def _limit(self, grace: float) -> float | None:
        return None if self._method.timeout is None else self._method.timeout + grace

    def _ask(self, name: str, *arguments: object, **options: Any) -> Any:
        assert self._host is not None
        options.setdefault("on_tick", self._listener.tick)
        return self._host.ask(name, *arguments, **options)


def _seconds(trial: Trial) -> float:
    return (trial.fit_seconds or 0.0) + (trial.predict_seconds or 0.0)
