"""`gpubench compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpubench.cli.options import StoredMetric
from gpubench.errors import InputError

Old = Annotated[Path, Argument(metavar="OLD_DIR", help="The results folder of the baseline.")]
New = Annotated[Path, Argument(metavar="NEW_DIR", help="The results folder to judge.")]
Threshold = Annotated[
    str, Option("--threshold", metavar="PERCENT", help="The slowdown that is tolerated.")
]
Drift = Annotated[
    str | None,
    Option(
        "--drift",
        metavar="PERCENT",
        help="How far these times wander between runs, if you know. Sharpens the gate.",
    ),
]
Markdown = Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request.")]


def compare(
    old: Old,
    new: New,
    threshold: Threshold = "10%",
    drift: Drift = None,
    metric: StoredMetric = None,
    markdown: Markdown = False,
) -> None:
    """Show the changes in time, memory and score between two runs.

    Exit status: 1 on a significant slowdown past the threshold, a worse score, or a case that
    vanished or now fails; 2 when the trials are too few to judge or the data differ.
    """
    from rich.console import Console

    from gpubench.analysis import compare, gate
    from gpubench.report.terminal.comparison import comparison_markdown, print_comparison
    from gpubench.results import store

    known_drift = None if drift is None else _fraction("--drift", drift)
    limits = gate.Limits(_fraction("--threshold", threshold), known_drift)
    comparison = compare.compare(store.read(old), store.read(new), limits, metric)
    if markdown:
        # Markdown is bound for a file or a web page, whatever the terminal's encoding.
        typer.echo(comparison_markdown(comparison).encode("utf-8"), nl=False)
    else:
        print_comparison(comparison, Console())
    raise typer.Exit(comparison.exit_status)


def _fraction(option: str, text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        raise InputError(f"{option} takes a percentage, as 10%, not {text!r}.") from None
    if 0 < percent < 1 and not text.endswith("%"):
        raise InputError(f"{option} {text} is ambiguous: write {100 * percent:g}% or {text}%.")
    return percent / 100
