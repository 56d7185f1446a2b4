"""`gpubench run`."""

from typing import Annotated, Any

import typer
from typer import Option

from gpubench.cli import data_options, options, output

Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME,..",
        help="Recipes, or your own as file.py:factory or package.module:factory. "
        "[default: svm,rf,bp,cnn]",
    ),
]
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
    context: typer.Context,
    suite: data_options.Suite = None,
    model: Models = None,
    backend: options.Backends = None,
    device: options.Device = "auto",
    data: data_options.Data = None,
    test_data: data_options.TestData = None,
    label: data_options.Label = None,
    drop: data_options.Drop = None,
    group: data_options.Group = None,
    image_shape: data_options.ImageShape = None,
    scale: data_options.Scale = None,
    thumbnails: data_options.Thumbnails = False,
    train_size: TrainSizes = None,
    assignments: Assignments = None,
    repeats: options.Repeats = 5,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    target_accuracy: options.TargetAccuracy = None,
    cluster: data_options.Cluster = None,
    dry_run: data_options.DryRun = False,
    out: options.Out = None,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Measure accuracy and time on each back end and device."""
    from rich.console import Console

    from gpubench import api
    from gpubench.report.listing import print_cases

    def given(name: str) -> Any:
        """None for an option that was left at its default, which a suite may then set."""
        source = context.get_parameter_source(name)
        return context.params[name] if source and source.name == "COMMANDLINE" else None

    results = api.run(
        models=options.names(model),
        suite=suite,
        data=data,
        test_data=test_data,
        label=label,
        drop=options.names(drop),
        group=group,
        image_shape=image_shape,
        scale=scale,
        thumbnails=given("thumbnails"),
        backends=options.names(backend),
        device=given("device"),
        train_sizes=options.integers("--train-size", train_size),
        params=options.assignments(assignments),
        repeats=given("repeats"),
        seed=given("seed"),
        threads=threads,
        timeout=timeout,
        target_accuracy=target_accuracy,
        cluster=cluster,
        dry_run=dry_run,
        out=out,
        resume=resume,
        command=options.command_line(),
    )
    if dry_run and not as_json:
        print_cases(results.trials, results.info.settings["repeats"], Console(soft_wrap=True))
    else:
        output.finish(results, as_json)
