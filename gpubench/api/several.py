"""Takes a run through its data sets, one at a time, to one overall answer."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from rich.console import Console

from gpubench.analysis.chosen_metric import metric_of
from gpubench.analysis.summary import Row
from gpubench.api.execution import Results, check_folder
from gpubench.errors import InputError, StorageError
from gpubench.execute import environment, session, site
from gpubench.execute.redaction import without_quotations
from gpubench.plan import cases, datasets, spec
from gpubench.plan.datasets import DataRun
from gpubench.report.merge import merge
from gpubench.report.overall import Overall, overall
from gpubench.report.terminal.overall import print_overall
from gpubench.report.terminal.printing import captured, print_heading, print_line
from gpubench.results import collection, store

One = TypeVar("One", bound=Results)
Options = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class SeveralResults(Generic[One]):
    """A finished run on several data sets."""

    folder: Path
    results: Mapping[str, One]
    """By name, of each data set that ran."""
    errors: Mapping[str, str]
    """By name, why each of the others did not."""

    @property
    def rows(self) -> list[Row]:
        """One for each case on each data set."""
        return [row for one in self.results.values() for row in one.rows]

    @property
    def failed(self) -> bool:
        """Whether a data set or a case failed, or the parity gate tripped: exit status 1."""
        return bool(self.errors) or any(one.failed for one in self.results.values())

    @cached_property
    def overall(self) -> Overall:
        """The scores by data set, and the `ranking` of the models."""
        return overall(merge(list(self.results.values())), self.errors)

    def ranked_by(self, metric: str) -> Self:
        """The same trials, scored and ranked by another metric."""
        return replace(
            self, results={name: r.ranked_by(metric) for name, r in self.results.items()}
        )

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows as `--json` prints them."""
        return [row for one in self.results.values() for row in one.to_dicts()]

    def show(self, console: Console) -> None:
        """Print the tables that the command prints: each data set's, then the overall answer."""
        for name, one in self.results.items():
            print_heading(console, name)
            one.show(console)
        print_overall(self.overall, console)

    def __repr__(self) -> str:
        return captured(self.show)


def run_each(
    options: Options,
    run_one: Callable[[Options], One],
    read: Callable[[Options], spec.RunSpec] = spec.read,
) -> One | SeveralResults[One]:
    """Call `run_one` with the options of each data set. With only one, return what it returns.

    A data set that fails does not stop the others. If all do, that is an InputError. `read` is how
    `run_one` makes its options a `RunSpec`: it lets bad usage be refused once, before any data.
    """
    runs = datasets.each(options)
    if len(runs) == 1:
        return run_one(runs[0].options)
    common = read({**runs[0].options, "data": runs[0].name})
    metric_of(common.settings)
    if not options.get("dry_run"):
        _check_folder(options.get("out"), options.get("resume", False))
    with site.connect(options.get("cluster")) as where:
        where.call(partial(cases.check, common.variants))

    console = Console(stderr=True, quiet=options.get("quiet", False), soft_wrap=True)
    if options.get("dry_run"):
        return _in_turn(runs, run_one, Path(), console, lambda run, error: None)
    is_new = "out" not in options or not Path(options["out"]).exists()
    folder = Path(options["out"]) if "out" in options else session.new_folder()
    members = {m.name: m for m in collection.members_named(run.name for run in runs)}

    def note_error(run: DataRun, error: str) -> None:
        if not common.thumbnails:
            error = without_quotations(error, kept=_typed(run.options))
        members[run.name] = replace(members[run.name], error=environment.without_home(error))
        collection.write(folder, list(members.values()))

    runs = [replace(r, options={**r.options, "out": folder / members[r.name].folder}) for r in runs]
    with _keeping(folder, is_new):
        collection.write(folder, list(members.values()))
        several = _in_turn(runs, run_one, folder, console, note_error)
    from gpubench.report import files  # Loads matplotlib, which only a run's end needs.

    stored_errors = {member.name: member.error for member in members.values() if member.error}
    files.write_index(replace(several.overall, errors=stored_errors), folder)
    print_line(console, f"The overall report is {folder / store.REPORT_FILE}")
    return several


def _in_turn(
    runs: Sequence[DataRun],
    run_one: Callable[[Options], One],
    folder: Path,
    console: Console,
    note_error: Callable[[DataRun, str], None],
) -> SeveralResults[One]:
    results, errors = {}, {}
    for number, run in enumerate(runs, start=1):
        print_line(console, f"Data set {number} of {len(runs)}: {run.name}", "bold")
        try:
            results[run.name] = run_one(run.options)
        except StorageError:
            raise  # A full disk or a lost cluster would stop the others too.
        except Exception as error:
            # Only its words are kept, since its traceback would hold on to the data.
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            errors[run.name] = f"{kind}{error}"
            print_line(console, f"Error in {run.name}: {errors[run.name]}")
            note_error(run, errors[run.name])
        gc.collect()  # Rows that a reference cycle holds must go before the next are read.
    if not results:
        reasons = "".join(f"\n{name}: {error}" for name, error in errors.items())
        raise InputError(f"None of the data sets could be run.{reasons}")
    return SeveralResults(folder, results, errors)


def _typed(options: Options) -> list[str]:
    """The paths and names that the user gave, which an error may quote."""
    values = (v for value in options.values() for v in (value if type(value) is list else [value]))
    return [str(value) for value in values if isinstance(value, str | Path)]


def _check_folder(out: str | Path | None, resume: bool) -> None:
    if out is None:
        check_folder({"resume": resume})
    elif (Path(out) / store.TRIALS_FILE).exists():
        raise InputError(f"{out} holds a run on one data set. Choose another --out.")
    elif not (resume and collection.is_collection(Path(out))):
        store.refuse_to_overwrite(Path(out))


@contextmanager
def _keeping(folder: Path, is_new: bool) -> Iterator[None]:
    """Say how to go on after a stop. Where nothing could run, leave the folder as it was."""
    before = collection.read(folder) if collection.is_collection(folder) else None
    go_on = f"To go on with all the data sets, add --out {folder} --resume."
    try:
        yield
    except InputError:
        if before:
            collection.write(folder, before)
        else:
            (folder / store.DATASETS_FILE).unlink()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
        raise
    except StorageError as error:
        if not collection.is_collection(folder):
            raise InputError(str(error)) from None  # Nothing was begun: --out is no place to write.
        raise StorageError(f"{error} {go_on}") from error
    except (KeyboardInterrupt, SystemExit):
        print(go_on, file=sys.stderr)
        raise
