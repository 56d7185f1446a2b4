"""`gpubench run`."""

import json
from typing import Annotated

import typer
from typer import Option

from gpubench.cli import options

Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME,..", help="The recipes to run. [default: svm,rf,bp,cnn]"),
]
Data = Annotated[str, Option("--data", metavar="NAME|PATH", help="The data set.")]
TrainSizes = Annotated[
    list[str] | None,
    Option(
        "--train-size",
        metavar="N,..",
        help="Fit on seeded, stratified, nested subsets. The test set stays the same.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="MODEL.NAME=VALUE", help="Change a parameter, as svm.C=10."),
]


def run(
    model: Models = None,
    backend: options.Backends = None,
    device: options.Device = "auto",
    data: Data = "mnist",
    train_size: TrainSizes = None,
    assignments: Assignments = None,
    repeats: options.Repeats = 5,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    target_accuracy: options.TargetAccuracy = None,
    out: options.Out = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Measure the accuracy and the time of models on each back end and device."""
    from rich.console import Console

    from gpubench import api
    from gpubench.report.terminal import print_summary

    results = api.run(
        models=options.names(model),
        data=data,
        backends=options.names(backend),
        device=device,
        train_sizes=options.integers("--train-size", train_size),
        params=options.assignments(assignments),
        repeats=repeats,
        seed=seed,
        threads=threads,
        timeout=timeout,
        target_accuracy=target_accuracy,
        out=out,
        resume=resume,
        command=options.command_line(),
    )
    if as_json:
        typer.echo(json.dumps(results.to_dicts(), indent=2))
    else:
        print_summary(results.rows, Console())
    raise typer.Exit(int(results.failed))
