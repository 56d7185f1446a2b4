"""Takes planned jobs to a finished results folder."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.console import Console

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, StorageError
from gpubench.harness import plan, session
from gpubench.harness.jobs import Job, Method
from gpubench.harness.request import Planned
from gpubench.harness.scheduler import Executor, run_locally
from gpubench.report.data_notes import data_notes, planned_sizes
from gpubench.report.merge import json_rows, merge
from gpubench.report.study_terminal import print_run
from gpubench.report.terminal import print_line
from gpubench.results import store
from gpubench.results.benchmark_json import write_benchmark_json
from gpubench.results.schema import Record, RunInfo, Trial
from gpubench.results.summary import Row, has_failures, summarize

Folder = str | os.PathLike[str]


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

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows as `--json` prints them."""
        return json_rows(merge([self]))

    def show(self, console: Console) -> None:
        """Print the tables that the command prints."""
        print_run(merge([self])[0], console)

    def __repr__(self) -> str:
        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as tables:
            self.show(console)
        return tables.get().strip("\n")


def check_folder(out: Folder | None, resume: bool) -> None:
    """Refuse a results folder that cannot be used. Call it before reading the data."""
    if out is None and resume:
        raise InputError("--resume needs --out, the folder of the run to finish.")
    if out is not None and not resume:
        store.refuse_to_overwrite(Path(out))


def execute(
    jobs: Sequence[Job],
    data: Dataset,
    method: Method,
    *,
    command: str,
    out: Folder | None = None,
    resume: bool = False,
    quiet: bool = False,
    notices: Sequence[str | None] = (),
    executor: Executor = run_locally,
    machine: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Results:
    """Run planned jobs, store each trial as it finishes, and write what is derived from them."""
    plan.require_work(jobs)
    check_folder(out, resume)
    info = session.describe(jobs, data, method, command)
    if machine is not None:  # On a cluster the client is not what is measured.
        info = replace(info, environment=machine)
    info = replace(info, settings={**(settings or {}), **info.settings})
    folder = session.new_folder() if out is None else Path(out)
    console = Console(stderr=True, quiet=quiet, soft_wrap=True)
    with store.writing(folder, resume=resume) as writer, _keeping(folder, named=out is not None):
        groups = session.begin(writer, info, jobs, method.repeats)
        _announce(notices, info, console)
        session.carry_out(groups, data, method, executor, writer, quiet)
        record = store.read(folder)
        _derive(record, data)
    print_line(console, f"Results are in {folder}")
    return Results(record.folder, record.info, record.trials)


def list_cases(planned: Planned, method: Method, command: str, quiet: bool) -> Results:
    """A dry run: each case is a skipped row, and nothing is written."""
    plan.require_work(planned.jobs)
    info = session.describe(planned.jobs, planned.data, method, command)
    _announce(planned.notices, info, Console(stderr=True, quiet=quiet, soft_wrap=True))
    return Results(Path(), info, [Trial(job.case, 0, "skipped", job.skip) for job in planned.jobs])


def _announce(notices: Sequence[str | None], info: RunInfo, console: Console) -> None:
    for line in filter(None, (*notices, *data_notes(info, planned_sizes(info)))):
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
