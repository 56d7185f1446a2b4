"""Shows a run on stderr: a line per finished trial and, on a terminal, bars with the time left."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from gpubench.harness.jobs import Group, case_key
from gpubench.harness.scheduler import Listener
from gpubench.results.schema import Case, Trial


class TimeLeft:
    """Expects a case to take what its last trial took, and an unseen case the mean of the seen."""

    def __init__(self, groups: Sequence[Group], now: Callable[[], float] = time.monotonic) -> None:
        self._left = {case_key(task.job.case): len(task.repeats) for g in groups for task in g}
        self._took: dict[str, float] = {}
        self._now, self._since = now, now()

    @property
    def trials(self) -> int:
        return sum(self._left.values())

    def finished(self, trial: Trial) -> None:
        key = case_key(trial.case)
        self._left[key] = self._left[key] - 1 if trial.status == "ok" else 0
        if trial.fit_seconds is not None and trial.predict_seconds is not None:
            self._took[key] = trial.fit_seconds + trial.predict_seconds
        self._since = self._now()

    def seconds(self) -> float | None:
        if not self._took:
            return None
        usual = fmean(self._took.values())
        work = sum(count * self._took.get(key, usual) for key, count in self._left.items())
        return max(0.0, work - (self._now() - self._since))


class Display(Listener):
    def __init__(self, groups: Sequence[Group], quiet: bool = False) -> None:
        # Names and reasons are users' text, never markup.
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._time_left = TimeLeft(groups)
        self._total = self._time_left.trials
        self._stage_start = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[left]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,  # Drawing takes CPU time from the case being timed.
            redirect_stdout=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._step_bar = self._bars.add_task("", total=None, left="")
        self._run_bar = self._bars.add_task("all trials", total=self._total, left="")

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def stage(self, case: Case, doing: str) -> None:
        self._stage_start = time.monotonic()
        self._bars.reset(self._step_bar, description=f"{_label(case)}: {doing}", total=1, left="")

    def progress(self, done: int, total: int) -> None:
        if done:
            left = (time.monotonic() - self._stage_start) * (total - done) / done
            self._bars.update(self._step_bar, completed=done, total=total, left=_left(left))
            self._bars.update(self._run_bar, left=_left(self._time_left.seconds()))

    def finished(self, trial: Trial) -> None:
        self._time_left.finished(trial)
        done = self._total - self._time_left.trials
        left = _left(self._time_left.seconds()) if done < self._total else ""
        self._bars.update(self._run_bar, completed=done, left=left)
        if trial.status == "ok":
            outcome = f"fit {trial.fit_seconds:.3g} s, predict {trial.predict_seconds:.3g} s"
        else:
            outcome = trial.status.replace("_", " ")
        line = f"[{done}/{self._total}] {_label(trial.case)}: {outcome}"
        line += f" ({trial.reason})" if trial.reason else ""
        self._console.print(printable(f"{line}; {left}" if left else line))


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def _label(case: Case) -> str:
    model = f"{case.model} ({case.variant})" if case.variant else case.model
    return printable(f"{model}, {case.backend} on {case.device}, {case.n_train:,} rows")


def _left(seconds: float | None) -> str:
    return "" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"
