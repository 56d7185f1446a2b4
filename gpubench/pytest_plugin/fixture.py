"""Runs cases in pytest's own process, and hands their times to pytest-benchmark."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gpubench.analysis.chosen_metric import metric_of
from gpubench.analysis.summary import Row, summarize
from gpubench.api.tuning import Tuner
from gpubench.errors import InputError, UnavailableError
from gpubench.execute import session, site
from gpubench.execute.hosts import THIS_PROCESS
from gpubench.execute.listener import Listener
from gpubench.plan import datasets, spec
from gpubench.plan.jobs import pending_groups
from gpubench.plan.options import OPTIONS, given
from gpubench.pytest_plugin.ledger import Ledger
from gpubench.report.exports.benchmark_json import entry_fields
from gpubench.results.schema import Record, RunInfo

# The others need a process for each case, or a results folder.
_OPTIONS = [
    *("models", "data", "backends", "device", "train_sizes", "params", "repeats", "seed"),
    *("tune", "metric"),
    *(name for name, option in OPTIONS.items() if option.part == "data"),
]


class EstimatorBenchmark:
    """Each case becomes two of pytest-benchmark's entries: its fit and its predict."""

    def __init__(self, benchmark: Any, test: pytest.Function, ledger: Ledger) -> None:
        self._benchmark, self._test, self._ledger = benchmark, test, ledger

    def __call__(self, models: Any, data: object = None, **options: Any) -> list[Row]:
        """Measure a row per case. The arguments are those of `gpubench.run`.

        `repeats` defaults to `--benchmark-min-rounds`. The test is skipped if a device or back end
        that it names is absent, and fails if a case fails parity with another of this call.
        """
        __tracebackhide__ = True
        # pytest-benchmark has no public way to take times measured elsewhere. This marks its
        # fixture as used, and `_publish` fills copies of it.
        self._benchmark._mode = "estimator_benchmark(...)"
        asked = given("estimator_benchmark", {**options, "models": models, "data": data}, _OPTIONS)
        runs = datasets.each({"repeats": self._benchmark._min_rounds, **asked})
        rows, skips, errors = [], [], []
        for run in runs:
            about = f"{run.name}: " if len(runs) > 1 else ""
            try:
                rows += self._rows(run.options)
            except UnavailableError as error:
                skips.append(f"{about}{error}")
            except InputError as error:
                if len(runs) == 1:
                    raise
                errors.append(f"{about}{error}")
        if errors:
            raise InputError("\n".join(errors))
        if not rows:
            pytest.skip(" ".join(skips))
        self._ledger.skips += skips
        for row in rows:
            if row.parity and row.parity.verdict == "fail":
                name = f"{row.name} on {row.case.dataset}" if len(runs) > 1 else row.name
                pytest.fail(
                    f"{name} fails parity with {row.parity.reference}: {row.parity.evidence}."
                )
        return rows

    def _rows(self, options: Mapping[str, Any]) -> list[Row]:
        """Of one data set, measured and published."""
        record = self._measure(options)
        rows = summarize(record)
        if self._benchmark.enabled:
            for row in rows:
                self._publish(row, record.info)
        return rows

    def _measure(self, options: Mapping[str, Any]) -> Record:
        """The cases that ran. One that its library cannot run does not stop the others."""
        here = site.ThisMachine(THIS_PROCESS)
        run = spec.read(options)
        metric = metric_of(run.settings)  # Refuses an unknown name before the data is read.
        planned = site.prepare(run, here)
        method = planned.spec.method
        method = method if self._benchmark.enabled else replace(method, repeats=1)
        jobs = Tuner(planned, here, metric, quiet=True).tuned_jobs()
        groups = pending_groups([job for job in jobs if not job.skip], method.repeats)
        trials = list(here.run(groups, planned.data, method, Listener()))
        skips = {t.case.key: t for t in trials if t.status == "skipped"}
        notes = [
            f"{t.case.model} on {t.case.backend} was skipped: {t.reason}" for t in skips.values()
        ]
        if not (trials := [trial for trial in trials if trial.case.key not in skips]):
            raise UnavailableError(f"Nothing can run. {'; '.join(notes)}.")
        self._ledger.skips += notes
        return Record(Path(), session.describe(planned, self._test.nodeid), trials)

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
