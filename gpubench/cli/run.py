"""`gpubench run`."""

from typing import Any

from gpubench.cli import output
from gpubench.cli.options import Json, taking
from gpubench.plan.options import OPTIONS


@taking(OPTIONS)
def run(as_json: Json = False, **options: Any) -> None:
    """Measure accuracy and time on each back end and device."""
    from rich.console import Console

    from gpubench import api
    from gpubench.report.terminal.listing import print_cases

    results = api.run(**options)
    if options.get("dry_run") and not as_json:
        print_cases(results.trials, results.info.settings["repeats"], Console(soft_wrap=True))
    else:
        output.finish(results, as_json)
