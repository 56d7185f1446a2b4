"""Shows a run on stderr: a line per finished trial and, on a terminal, bars with the time left."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.table import Column
from rich.text import Text

from gpubench.execute.listener import Listener
from gpubench.lines import one_line
from gpubench.plan.jobs import Group
from gpubench.results.schema import Case, Trial


class TimeLeft:
    """Expects a case to take what its last trial took, and one not yet begun the mean so far."""

    def __init__(self, groups: Sequence[Group], now: Callable[[], float] = time.monotonic) -> None:
        self._left = Counter(t.job.case.key for g in groups for t in g for _ in t.repeats)
        self._took: dict[str, float] = {}
        self._overheads: list[float] = []
        self._now, self._since = now, now()
        self._end: float | None = None

    @property
    def trials(self) -> int:
        return sum(self._left.values())

    def trials_of(self, case: Case) -> int:
        return self._left[case.key]

    def finished(self, trial: Trial) -> None:
        key, now = trial.case.key, self._now()
        self._left[key] = self._left[key] - 1 if trial.status == "ok" else 0
        if trial.fit_seconds is not None and trial.predict_seconds is not None:
            seconds = trial.fit_seconds + trial.predict_seconds
            if key not in self._took:
                self._overheads.append(max(0.0, now - self._since - seconds))
            self._took[key] = seconds
        self._since = now
        if self._took:
            usual, overhead = fmean(self._took.values()), fmean(self._overheads)
            self._end = now + sum(
                count * self._took[case] if case in self._took else overhead + count * usual
                for case, count in self._left.items()
                if count
            )

    def seconds(self) -> float | None:
        """None before the first trial ends, and once the run has outlasted the estimate."""
        left = None if self._end is None else self._end - self._now()
        return left if left and left > 0 else None


class _TimeLeftColumn(ProgressColumn):
    """Asks at each redraw, so that it counts down while a library reports nothing."""

    def render(self, task: Task) -> Text:
        return Text(_left(task.fields["left"]()))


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
            BarColumn(bar_width=12, table_column=Column(width=12)),
            _TimeLeftColumn(Column(width=19, no_wrap=True)),
            TextColumn("{task.description}", markup=False, table_column=Column(ratio=1)),
            console=self._console,
            transient=True,
            expand=True,
            refresh_per_second=2,  # Drawing takes CPU time from the case being timed.
            redirect_stdout=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._step_bar = self._bars.add_task("", total=None, left=lambda: None)
        self._run_bar = self._bars.add_task(
            "all trials", total=self._total, left=self._time_left.seconds
        )

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def stage(self, case: Case, doing: str) -> None:
        self._stage_start = time.monotonic()
        description = f"{doing}: {_label(case)}"
        self._bars.update(self._step_bar, description=description, completed=0, left=lambda: None)

    def progress(self, done: int, total: int) -> None:
        if done:
            left = (time.monotonic() - self._stage_start) * (total - done) / done
            self._bars.update(self._step_bar, completed=done, total=total, left=lambda: left)

    def finished(self, trial: Trial) -> None:
        self._time_left.finished(trial)
        done = self._total - self._time_left.trials
        left = _left(self._time_left.seconds())
        self._bars.update(self._run_bar, completed=done)
        if trial.status == "ok":
            outcome = f"fit {trial.fit_seconds:.3g} s, predict {trial.predict_seconds:.3g} s"
        else:
            outcome = trial.status.replace("_", " ")
        line = f"[{done}/{self._total}] {_label(trial.case)}: {outcome}"
        line += f" ({trial.reason})" if trial.reason else ""
        self._console.print(one_line(f"{line}; {left}" if left else line))


class SearchDisplay(Display):
    """A line for each model, since a search has too many fits for a line each."""

    def finished(self, trial: Trial) -> None:
        # A setting that fails does not end its search.
        self._time_left.finished(replace(trial, status="ok", predict_seconds=0.0))
        done = self._total - self._time_left.trials
        self._bars.update(self._run_bar, completed=done)
        if not self._time_left.trials_of(trial.case):
            case = trial.case
            line = f"[{done}/{self._total} fits] {case.model}: {case.variant}, on {case.backend}"
            left = _left(self._time_left.seconds())
            self._console.print(one_line(f"{line}; {left}" if left else line))


def _label(case: Case) -> str:
    model = f"{case.model} ({case.variant})" if case.variant else case.model
    return one_line(f"{model}, {case.backend} on {case.device}, {case.n_train:,} rows")


def _left(seconds: float | None) -> str:
    return "" if seconds is None else f"about {timedelta(seconds=math.ceil(seconds))} left"
