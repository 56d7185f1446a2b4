"""`gpubench paper`."""

from typing import Annotated

from typer import Option

from gpubench.cli import options, output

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
Repeats = Annotated[
    int | None,
    Option("--repeats", metavar="N", help="Seeds of each case. [default: 1, or 3 with --full]"),
]


def paper(
    quick: Quick = False,
    full: Full = False,
    backend: options.Backends = None,
    device: options.Device = "auto",
    repeats: Repeats = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    target_accuracy: options.TargetAccuracy = None,
    out: options.Out = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Reproduce the paper's comparison on MNIST, and judge its claims."""
    from gpubench import api

    results = api.paper(
        quick=quick,
        full=full,
        backends=options.names(backend),
        device=device,
        repeats=repeats,
        seed=seed,
        threads=threads,
        timeout=timeout,
        target_accuracy=target_accuracy,
        out=out,
        resume=resume,
        command=options.command_line(),
    )
    output.finish(results, as_json)
