"""The cases of a dry run, one a line."""

from collections.abc import Sequence

from rich.console import Console

from gpubench.report.terminal.printing import print_line
from gpubench.results.schema import Trial

_HEADINGS = ("model", "back end", "device", "rows", "threads", "seed", "settings")


def print_cases(trials: Sequence[Trial], repeats: int, console: Console) -> None:
    """Plain lines, since a table of thousands of rows takes long to lay out."""
    rows = [_HEADINGS, *map(_cells, trials)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print_line(console, line.rstrip())
    running = sum(trial.reason is None for trial in trials)
    print_line(console, f"{running:,} cases x {repeats:,} repeats = {running * repeats:,} trials")


def _cells(trial: Trial) -> tuple[str, ...]:
    case = trial.case
    remarks = filter(None, [case.variant, trial.reason and f"(skipped: {trial.reason})"])
    numbers = map(str, (case.n_train, case.threads, case.seed))
    return case.model, case.backend, case.device, *numbers, " ".join(remarks)
