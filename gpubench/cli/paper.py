"""`gpubench paper`."""

from typing import Annotated, Any

from typer import Option

from gpubench.cli import output
from gpubench.cli.options import Json, taking
from gpubench.plan.options import PAPER_OPTIONS

Quick = Annotated[
    bool, Option("--quick", help="Use a small subset. The results are not comparable to the paper.")
]
Full = Annotated[
    bool,
    Option(
        "--full",
        help="Add three seeds, learning curves and, unless --backend is given, all back ends. "
        "On a CPU this takes hours.",
    ),
]


@taking(PAPER_OPTIONS, repeats="Seeds of each case. [default: 1, or 3 with --full]")
def paper(quick: Quick = False, full: Full = False, as_json: Json = False, **options: Any) -> None:
    """Reproduce the paper's comparison on MNIST, and judge its claims."""
    from gpubench import api

    output.finish(api.paper(quick=quick, full=full, **options), as_json)
