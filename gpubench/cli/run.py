"""`gpubench run`."""

from typing import Any

import typer

from gpubench.cli import output
from gpubench.cli.options import Json, taking
from gpubench.plan.options import OPTIONS


@taking(OPTIONS)
def run(as_json: Json = False, **options: Any) -> None:
    """Measure accuracy and time on each back end and device."""
    from rich.console import Console

    from gpubench import api
    from gpubench.report.terminal.listing import print_cases
    from gpubench.report.terminal.printing import print_heading

    results = api.run(**options)
    if as_json or not options.get("dry_run"):
        output.finish(results, as_json)
    console = Console(soft_wrap=True)
    each = results.results if isinstance(results, api.SeveralResults) else {"": results}
    for name, planned in each.items():
        if name:
            print_heading(console, name)
        print_cases(planned.trials, planned.info.settings["repeats"], console)
    if isinstance(results, api.SeveralResults) and results.errors:
        raise typer.Exit(1)
