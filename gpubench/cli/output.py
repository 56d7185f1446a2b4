"""How a command hands over its results."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
    from gpubench.api import Results, SeveralResults


def print_json(rows: Sequence[Mapping[str, Any]]) -> None:
    typer.echo(json.dumps(rows, indent=2))


def finish(results: Results | SeveralResults[Any], as_json: bool) -> NoReturn:
    """Print a run, and exit with 1 if a data set or a case failed, or a gate tripped."""
    from rich.console import Console

    if as_json:
        print_json(results.to_dicts())
    else:
        results.show(Console())
    raise typer.Exit(int(results.failed))
