"""Measures cases in pytest's own process, with the harness's planning, warm-up and clock."""

import copy
import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gpubench.arrays import read_only
from gpubench.backends.base import ModelSpec
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, UnavailableError
from gpubench.harness import plan, request, session, staging
from gpubench.harness.bench import Bench, Measured
from gpubench.harness.clock import Clock
from gpubench.harness.jobs import Group, Job, Method, pending_groups
from gpubench.harness.meters import CpuDisturbance
from gpubench.harness.scheduler import interleaved
from gpubench.pytest_plugin.ledger import Ledger
from gpubench.results.benchmark_json import entry_fields
from gpubench.results.schema import Record, RunInfo, Trial
from gpubench.results.summary import Row, summarize


class EstimatorBenchmark:
    """Each case becomes two of pytest-benchmark's entries: its fit and its predict."""

    def __init__(self, benchmark: Any, test: pytest.Function, ledger: Ledger) -> None:
        self._benchmark, self._test, self._ledger = benchmark, test, ledger

    def __call__(
        self,
        models: Any,
        data: object = "mnist",
        *,
        backends: str | Sequence[str] | None = None,
        device: str = "auto",
        train_sizes: int | Sequence[int] | None = None,
        params: Mapping[str, Any] | None = None,
        repeats: int | None = None,
        seed: int = 0,
    ) -> list[Row]:
        """Measure a row per case. The arguments are those of `gpubench.run`.

        `repeats` defaults to `--benchmark-min-rounds`. The test is skipped if a device or back end
        that it names is absent, and fails if a case fails parity with another of this call.
        """
        __tracebackhide__ = True
        # pytest-benchmark has no public way to take times measured elsewhere. This marks its
        # fixture as used, and `_publish` fills copies of it.
        self._benchmark._mode = "estimator_benchmark(...)"
        arguments = {
            "models": models,
            "data": data,
            "backends": backends,
            "device": device,
            "train_sizes": train_sizes,
            "params": params,
            "repeats": self._benchmark._min_rounds if repeats is None else repeats,
            "seed": seed,
        }
        try:
            record = self._measure({k: v for k, v in arguments.items() if v is not None})
        except UnavailableError as error:
            pytest.skip(str(error))
        rows = summarize(record)
        if self._benchmark.enabled:
            for row in rows:
                self._publish(row, record.info)
        for row in rows:
            if row.parity and row.parity.verdict == "fail":
                pytest.fail(
                    f"{row.name} fails parity with {row.parity.reference}: {row.parity.evidence}."
                )
        return rows

    def _measure(self, arguments: Mapping[str, Any]) -> Record:
        asked = request.read(arguments)
        with request.site(None) as here:
            planned = request.prepare(asked, here)
        plan.require_work(planned.jobs)
        jobs = [_tried(job) for job in planned.jobs if not job.skip]
        plan.require_work(jobs)
        self._ledger.skips += [
            f"{job.case.model} on {job.case.backend} was skipped: {job.skip}"
            for job in jobs
            if job.skip
        ]
        jobs = [job for job in jobs if not job.skip]
        method = asked.method if self._benchmark.enabled else replace(asked.method, repeats=1)
        groups = pending_groups(jobs, method.repeats)
        try:
            trials = [trial for group in groups for trial in _trials(group, planned.data, method)]
        finally:
            gc.unfreeze()  # A warm-up freezes the heap, for a process that lives for one case.
        info = session.describe(jobs, planned.data, method, self._test.nodeid)
        return Record(Path(), info, trials)

    def _publish(self, row: Row, info: RunInfo) -> None:
        for step, seconds in (("fit", row.fit_times), ("predict", row.predict_times)):
            fields, entry = entry_fields(row, step), copy.copy(self._benchmark)
            label = self._label(fields["param"])
            entry.name = f"{self._test.originalname}[{step}-{label}]"
            entry.fullname = self._test.nodeid.removesuffix(self._test.name) + entry.name
            if entry.fullname in self._ledger.names:
                raise InputError(
                    f"Two benchmarks are called {entry.name}. Name the models apart, as "
                    '{"small": a, "large": b}.'
                )
            entry.group = f"{step} {entry.group}" if entry.group else fields["group"]
            entry.param, entry.params = (
                fields["param"],
                {**(entry.params or {}), **fields["params"]},
            )
            entry.extra_info = {
                **entry.extra_info,
                **fields["extra_info"],
                **self._ledger.add(entry.fullname, step, self._test.nodeid, label, row, info),
            }
            stats = entry._make_stats(1)
            for duration in seconds:
                stats.update(duration)

    def _label(self, case: str) -> str:
        """`case`, with the test's own parameters in front unless it repeats them."""
        own = self._benchmark.param
        return case if own is None or case.startswith(f"{own}-") else f"{own}-{case}"


def _tried(job: Job) -> Job:
    """`job`, skipped if its library lacks one of its settings. The test's other cases still run."""
    case = job.case
    try:
        job.backend.make(ModelSpec(case.family, case.params, case.device, case.seed, case.threads))
    except UnavailableError as error:
        return replace(job, skip=str(error))
    return job


def _trials(group: Group, data: Dataset, method: Method) -> Iterator[Trial]:
    arrays = staging.arrays_for(group[0].job, data)
    # Read-only views, as in a worker: no trial can change the next one's data, or the test's.
    views = [read_only(array) for array in vars(arrays).values()]
    benches = [
        Bench(task.job, staging.Arrays(*views), method, Clock(task.job.case.device))
        for task in group
    ]
    warmups = [bench.warm_up() for bench in benches]
    for index, repeat in interleaved(group):
        bench, threads = benches[index], group[index].job.case.threads
        bench.settle()
        measured = _watched_trial(bench, repeat, threads)
        if measured.compile_seconds and repeat == 0:
            # The slice missed a kernel, so that trial was the rest of the warm-up.
            bench.release()
            measured = _watched_trial(bench, repeat, threads)
        bench.release()
        yield replace(measured.trial, warmup_seconds=warmups[index])


def _watched_trial(bench: Bench, repeat: int, threads: int) -> Measured:
    """A trial with its disturbances. As in pytest-benchmark's own, coverage does not trace it."""
    disturbance, tracer = CpuDisturbance(os.getpid(), threads), sys.gettrace()
    sys.settrace(None)
    try:
        measured = bench.trial(repeat)
    finally:
        sys.settrace(tracer)
    trial = measured.trial
    noise = disturbance.notes((trial.fit_seconds or 0.0) + (trial.predict_seconds or 0.0))
    return replace(measured, trial=replace(trial, noise=noise))
