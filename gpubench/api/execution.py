"""Takes the description of a run to a finished results folder."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from rich.console import Console

from gpubench.analysis.choice import Choice, choose_among
from gpubench.analysis.chosen_metric import metric_of, with_metric
from gpubench.analysis.summary import Row, has_failures, summarize
from gpubench.api.tuning import Tuner
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, StorageError
from gpubench.execute import session, site
from gpubench.execute.progress import Display
from gpubench.plan.jobs import Job, pending_groups
from gpubench.plan.spec import RunSpec
from gpubench.report.data_notes import data_notes, planned_sizes
from gpubench.report.exports.benchmark_json import write_benchmark_json
from gpubench.report.merge import json_rows, merge
from gpubench.report.terminal.printing import captured, print_line
from gpubench.report.terminal.study import print_run
from gpubench.results import store
from gpubench.results.schema import METRIC_SETTING, Record, RunInfo, Trial

_NOT_REPEATED = ("dry_run", "out", "resume", "quiet", "command")


@dataclass(frozen=True, repr=False)
class Results(Record):
    """A finished run: its `folder`, its raw `trials`, and `rows` derived from them."""

    @cached_property
    def rows(self) -> list[Row]:
        """One for each case."""
        return summarize(self)

    @property
    def failed(self) -> bool:
        """Whether a case failed or the parity gate tripped: the command's exit status 1."""
        return has_failures(self.rows)

    @cached_property
    def choice(self) -> Choice | None:
        """The `best` row, and the `fastest` that cannot be told from it. None without a score."""
        return choose_among(self.rows)

    def ranked_by(self, metric: str) -> Self:
        """The same trials, scored and ranked by another metric."""
        return with_metric(self, metric)

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows as `--json` prints them."""
        return json_rows(merge([self]))

    def show(self, console: Console) -> None:
        """Print the tables that the command prints."""
        print_run(merge([self])[0], console)

    def __repr__(self) -> str:
        return captured(self.show)


def check_folder(options: Mapping[str, Any]) -> None:
    """Refuse a results folder that cannot be used. Call it before reading the data."""
    out, resume = options.get("out"), options.get("resume")
    if out is None and resume:
        raise InputError("--resume needs --out, the folder of the run to finish.")
    if out is not None and not resume:
        store.refuse_to_overwrite(Path(out))


def execute(spec: RunSpec, options: Mapping[str, Any], call: Callable[[Dataset], str]) -> Results:
    """Plan and run `spec`, store each trial as it finishes, and write what is derived from them.

    `options` say where and how loudly. `call` words the call, if they give no command to store.
    """
    out, quiet = options.get("out"), options.get("quiet", False)
    metric_of(spec.settings)  # Refuses an unknown name before the data is read.
    if not options.get("dry_run"):
        check_folder(options)
    console = Console(stderr=True, quiet=quiet, soft_wrap=True)
    with site.connect(options.get("cluster")) as where:
        planned = site.prepare(spec, where)
        info = session.describe(planned, options.get("command") or call(planned.data))
        if options.get("dry_run"):
            _announce(planned.notice, info, console)
            return Results(
                Path(), info, [Trial(j.case, 0, "skipped", j.skip) for j in planned.jobs]
            )
        folder = session.new_folder() if out is None else Path(out)
        writing = store.writing(folder, resume=options.get("resume", False))
        with writing as writer, _keeping(folder, named=out is not None):
            done = session.begin(writer, info)
            _announce(planned.notice, info, console)
            jobs = _tuned(planned, where, info, folder, quiet) if spec.tuning else planned.jobs
            groups = pending_groups(jobs, spec.method.repeats, done)
            session.carry_out(groups, planned, where, writer.add, Display(groups, quiet))
            # A resumed run may have been started with another metric.
            record = with_metric(store.read(folder), spec.settings.get(METRIC_SETTING))
            _derive(record, planned.data)
    print_line(console, f"Results are in {folder}")
    return Results(record.folder, record.info, record.trials)


def _tuned(
    planned: site.Planned, where: site.Site, info: RunInfo, folder: Path, quiet: bool
) -> list[Job]:
    """The search is a record of its own, so it is stored and resumed as a run is."""
    with store.writing(folder / store.SEARCH_FOLDER, resume=True) as writer:
        stored, metric = session.begin(writer, info), metric_of(planned.spec.settings)
        return Tuner(planned, where, metric, quiet, stored, writer.add).tuned_jobs()


def call_text(function: str, options: Mapping[str, Any], data: Dataset) -> str:
    """A Python call as it is stored: paths as text, and never the rows."""
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    stand_ins = {"data": data.name, "test_data": "<test data>"}
    plain |= {k: v for k, v in stand_ins.items() if not isinstance(plain.get(k, ""), str)}
    shown = (f"{k}={store.as_json(v)!r}" for k, v in plain.items() if k not in _NOT_REPEATED)
    return f"{function}({', '.join(shown)})"


def _announce(notice: str | None, info: RunInfo, console: Console) -> None:
    for line in filter(None, (notice, *data_notes(info, planned_sizes(info)))):
        print_line(console, line)


def _derive(record: Record, data: Dataset) -> None:
    from gpubench.report import files  # Loads matplotlib, which only a run's end needs.

    write_benchmark_json(record)
    files.write(record, data)


@contextmanager
def _keeping(folder: Path, named: bool) -> Iterator[None]:
    """Whatever ends a run early, say that its finished trials are safe."""
    options = "--resume" if named else f"--out {folder} --resume"
    kept = f"The finished trials are in {folder}; to go on, add {options}."
    try:
        yield
    except OSError as error:
        raise StorageError(f"The run stopped: {error}. {kept}") from error
    except (KeyboardInterrupt, SystemExit):
        print(f"Stopped. {kept}", file=sys.stderr)
        raise
