"""A reproduction of the paper, for the terminal."""

from collections.abc import Sequence
from operator import attrgetter

from rich.console import Console
from rich.table import Table

from gpubench.analysis.choice import CHOOSING
from gpubench.analysis.summary import Row
from gpubench.paper.claims import ClaimVerdict
from gpubench.paper.evidence import FAILS, HOLDS, UNDECIDED
from gpubench.paper.published import RECONSTRUCTION_NOTE
from gpubench.paper.study import Line, Study
from gpubench.report import text
from gpubench.report.merge import Run, grouped
from gpubench.report.remarks import remarks
from gpubench.report.terminal import printing
from gpubench.report.terminal.choice import print_choice
from gpubench.report.terminal.summary import (
    print_speedups,
    print_summary,
    print_targets,
    time_cells,
)

_COLOURS = {HOLDS: "blue", FAILS: "dark_orange3", UNDECIDED: "default"}
_SHORT = {HOLDS: "yes", FAILS: "no", UNDECIDED: "?"}


def print_run(run: Run, console: Console) -> None:
    """Print a run as the command that made it does."""
    if run.study:
        _print_study(run.study, run.rows, console)
    elif CHOOSING in run.record.info.settings:
        print_choice(run, console)
    else:
        print_summary(run, console)


def _print_study(study: Study, rows: Sequence[Row], console: Console) -> None:
    """Table 1 beside ours, the times and speed-ups, the verdicts, and what limits them."""
    names = [[line.entry.label, line.row.engine] for line in study.lines]
    for title, header, cells in (
        (
            "The paper's Table 1 beside ours: accuracy in percent",
            [f"{split}\n{of}" for split in ("train", "test") for of in ("paper", "ours", "diff")],
            _accuracy_cells,
        ),
        ("Warm times (the paper gives none)", ["fit", "+/-", "predict", "+/-"], _time_cells),
    ):
        lines = [[*name, *cells(line)] for name, line in zip(names, study.lines, strict=True)]
        printing.print_table(console, title, ["model", "back end", *header], lines, n_labels=2)
    full_size = [line.row for line in study.lines]
    print_speedups(full_size, console)
    print_targets(full_size, console)
    for verdicts in grouped(study.verdicts, attrgetter("claim.number")):
        _print_claim(verdicts, console)
    of_cases = [remark for row in rows for remark in remarks(row)]
    printing.print_notes(console, [RECONSTRUCTION_NOTE, *study.notes, *of_cases])
    if study.warning:
        console.print()
        printing.print_line(console, study.warning, "bold")


def _accuracy_cells(line: Line) -> list[str]:
    entry, row = line.entry, line.row
    return [
        text.bare_percent(entry.train_accuracy),
        text.bare_percent(row.train_accuracy),
        text.points(line.train_difference),
        text.bare_percent(entry.test_accuracy),
        text.bare_percent(line.test_accuracy) if row.status == "ok" else text.status(row.status),
        text.points(line.test_difference),
    ]


def _time_cells(line: Line) -> list[str]:
    return time_cells(line.row.fit_seconds) + time_cells(line.row.predict_seconds)


def _print_claim(verdicts: Sequence[ClaimVerdict], console: Console) -> None:
    claim = verdicts[0].claim
    console.print()
    printing.print_line(console, f"Claim {claim.number}. {claim.statement}", "bold")
    for verdict in verdicts:
        heading = f"  {verdict.outcome.upper()}: {verdict.scope}"
        printing.print_line(console, heading, _COLOURS[verdict.outcome])
        parts = Table.grid()
        parts.add_column(width=8, no_wrap=True)
        for part, answer in verdict.findings.items():
            parts.add_row(f"    {_SHORT[answer.outcome]}", f"{part}: {answer.evidence}")
        console.print(parts, markup=False, highlight=False)
