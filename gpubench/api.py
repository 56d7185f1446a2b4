"""What the commands do, from Python: wires data, planning, execution and results together."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.console import Console

from gpubench import devices
from gpubench.backends import registry
from gpubench.backends.base import ModelSpec
from gpubench.data.dataset import Dataset
from gpubench.data.loading import load
from gpubench.data.subsets import subset
from gpubench.errors import InputError, StorageError, UnavailableError
from gpubench.harness import parameters, plan, request, session
from gpubench.harness.jobs import Job, Method
from gpubench.harness.scheduler import Executor, run_locally
from gpubench.paper import study
from gpubench.paper.published import ENTRIES
from gpubench.protocol import Estimator
from gpubench.report.merge import json_rows, merge
from gpubench.report.study_terminal import print_run
from gpubench.report.terminal import print_line
from gpubench.results import store
from gpubench.results.benchmark_json import write_benchmark_json
from gpubench.results.schema import Record, Trial
from gpubench.results.summary import Row, has_failures, summarize

__all__ = ["Results", "execute", "load", "make", "paper", "run"]

Folder = str | os.PathLike[str]
_NOT_REPEATED = ("out", "resume", "quiet", "command")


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


def make(
    model: str,
    backend: str = "native",
    device: str = "cpu",
    *,
    seed: int = 0,
    threads: int | None = None,
    image_shape: tuple[int, ...] | None = None,
    **params: Any,
) -> Estimator:
    """An unfitted estimator for a recipe, from any back end. `params` change the recipe.

    With `device="auto"` it is on the GPU if this back end can use one here, or else on the CPU.
    """
    recipe, adapter = parameters.changed(plan.recipe_named(model), params), registry.get(backend)
    plan.check_seed_and_threads(seed, threads)
    if device == "auto":
        usable = (d for d in ("cuda", "mps") if not registry.unavailable(adapter, recipe.family, d))
        device = next(usable, "cpu")
    devices.require(device)
    if reason := registry.unavailable(adapter, recipe.family, device):
        raise UnavailableError(f"Cannot make {model!r}: {reason}.")
    shape = {"image_shape": image_shape} if recipe.family == "cnn" else {}
    threads = threads or devices.usable_cores()
    return adapter.make(ModelSpec(recipe.family, {**recipe.params, **shape}, device, seed, threads))


def run(
    models: object = None,
    *,
    suite: Folder | None = None,
    data: object = None,
    test_data: object = None,
    label: str | int | None = None,
    drop: str | Sequence[str] | None = None,
    group: str | None = None,
    image_shape: str | Sequence[int] | None = None,
    scale: str | None = None,
    backends: str | Sequence[str] | None = None,
    device: str | None = None,
    train_sizes: int | Sequence[int] | None = None,
    params: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    target_accuracy: float | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    out: Folder | None = None,
    resume: bool = False,
    quiet: bool = False,
    command: str | None = None,
) -> Results:
    """Measure each model on each back end and device, as `gpubench run` does.

    Args:
        models: Names of recipes, by default svm, rf, bp and cnn; and your own estimators, torch
            modules and factories, as objects or as `file.py:factory`. A mapping names them.
        suite: A TOML file of grids. The other arguments replace its keys.
        data: What `load` returned, or anything that it reads. By default MNIST.
        test_data, label, drop, group, image_shape, scale: As for `load`.
        backends: Names, or `all`. By default `native`, and on a GPU cuml and torch too.
        device: `auto` (the default: the GPU, if there is one, and the CPU), `cpu`, `cuda` or `mps`.
        train_sizes: Fit on seeded, stratified, nested subsets of these sizes.
        params: Changes to the recipes, as `{"svm.C": 10}`.
        repeats: Trials of each case, by default 5. Repeat i uses the seed `seed + i`.
        threads: CPU threads of each case. By default all usable cores.
        timeout: Seconds after which a trial is given up, and its case with it.
        target_accuracy: Also record when each network first reaches this test accuracy.
        cluster: The address of a Dask scheduler, whose workers then run the cases.
        dry_run: Run and write nothing, and return each case as skipped.
        out: The results folder. By default a new one under gpubench-results.
        resume: Run only the trials that `out` still lacks.
        quiet: Print no progress.
        command: Stored as the way to repeat the run. By default this call.
    """
    arguments = {
        name: value
        for name, value in locals().items()
        if value is not None and name not in ("dry_run", "out", "resume", "quiet", "command")
    }
    asked = request.read(arguments)
    if not dry_run:
        check_folder(out, resume)
    with request.site(cluster) as site:
        planned = request.prepare(asked, site)
        command = command or _call_text("gpubench.run", request.shown(arguments, planned.data))
        if dry_run:
            return _dry_run(planned, asked.method, command, quiet)
        return execute(
            planned.jobs,
            planned.data,
            asked.method,
            out=out,
            resume=resume,
            quiet=quiet,
            command=command,
            notices=planned.notices,
            executor=site.run,
            machine=planned.environment,
        )


def _dry_run(planned: request.Planned, method: Method, command: str, quiet: bool) -> Results:
    plan.require_work(planned.jobs)
    _announce(planned.notices, planned.data, Console(stderr=True, quiet=quiet, soft_wrap=True))
    info = session.describe(planned.jobs, planned.data, method, command)
    return Results(Path(), info, [Trial(job.case, 0, "skipped", job.skip) for job in planned.jobs])


def _announce(notices: Sequence[str | None], data: Dataset, console: Console) -> None:
    for line in filter(None, (*notices, *data.notes)):
        print_line(console, line)


def paper(
    *,
    quick: bool = False,
    full: bool = False,
    backends: str | Sequence[str] | None = None,
    device: str = "auto",
    repeats: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    timeout: float | None = None,
    target_accuracy: float | None = None,
    out: Folder | None = None,
    resume: bool = False,
    quiet: bool = False,
    command: str | None = None,
) -> Results:
    """Run the paper's six recipes on MNIST, as `gpubench paper` does.

    `quick` uses a small subset. `full` adds seeds, learning curves and, unless `backends` are
    given, all back ends. The other arguments are those of `run`.
    """
    given = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    if repeats is None:
        repeats = study.FULL_REPEATS if full else 1
    if backends is None and full:
        backends = "all"
    method = Method(repeats, timeout, scored_rows=None, target_accuracy=target_accuracy)
    chosen = None if backends is None else request.listed(backends)
    selection = plan.Selection(
        list(ENTRIES), chosen, request.listed(device), threads=threads, seed=seed
    )
    plan.check(selection)
    check_folder(out, resume)
    data = load("mnist")
    if quick:
        data = subset(data, study.QUICK_TRAIN_SIZE, study.QUICK_TEST_SIZE, seed)
        data = replace(data, notes=(study.subset_warning(len(data.y_train), len(data.y_test)),))
    if full:
        selection = replace(selection, train_sizes=study.curve_sizes(len(data.y_train)))
    return execute(
        plan.plan(selection, data),
        data,
        method,
        out=out,
        resume=resume,
        quiet=quiet,
        command=command or _call_text("gpubench.api.paper", given),
        notices=[plan.fallback_notice(selection.devices)],
        settings={study.SETTINGS_KEY: {"quick": quick, "full": full}},
    )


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
    with store.writing(folder, resume=resume) as writer, _keeping(folder):
        groups = session.begin(writer, info, jobs, method.repeats)
        _announce(notices, data, console)
        session.carry_out(groups, data, method, executor, writer, quiet)
        record = store.read(folder)
        _derive(record, data)
    print_line(console, f"Results are in {folder}")
    return Results(record.folder, record.info, record.trials)


def _derive(record: Record, data: Dataset) -> None:
    from gpubench.report import files  # Loads matplotlib, which only a run's end needs.

    write_benchmark_json(record)
    files.write(record, data)


@contextmanager
def _keeping(folder: Path) -> Iterator[None]:
    """Whatever ends a run early, say that its finished trials are safe."""
    kept = f"The finished trials are in {folder}; to go on, add --out {folder} --resume."
    try:
        yield
    except OSError as error:
        raise StorageError(f"The run stopped: {error}. {kept}") from error
    except (KeyboardInterrupt, SystemExit):
        print(f"Stopped. {kept}", file=sys.stderr)
        raise


def _call_text(function: str, arguments: Mapping[str, Any]) -> str:
    given = (f"{name}={store.as_json(v)!r}" for name, v in arguments.items() if v is not None)
    return f"{function}({', '.join(given)})"
