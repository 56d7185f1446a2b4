"""`gpubench choose`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpubench.cli import output
from gpubench.cli.options import Json, taking
from gpubench.plan.options import CHOOSE_OPTIONS

DataSources = Annotated[
    list[str], Argument(metavar="DATA..", help="Files, folders or names, as for run's --data.")
]
SavePath = Annotated[
    Path | None,
    Option(
        "--save",
        metavar="FILE",
        help="Fit the best model on all rows, and save it as a pipeline that takes raw rows.",
    ),
]
Budget = Annotated[
    float | None,
    Option(
        "--budget",
        metavar="SECONDS",
        help="About how long to take for each data set. [default: 180]",
    ),
]


@taking(
    CHOOSE_OPTIONS,
    models="Recipes, or your own as file.py:factory. [default: every family that suits the data]",
    metric="What ranks the models. [default: roc_auc for two classes, else balanced_accuracy]",
    folds="Stratified folds. [default: 5]",
    tune="Settings to try for each model, in each fold. [default: 12]",
)
def choose(
    data: DataSources,
    save: SavePath = None,
    budget: Budget = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Name the best model, library and device for your data."""
    from gpubench import api

    results = api.choose(data[0] if len(data) == 1 else data, save=save, budget=budget, **options)
    output.finish(results, as_json)
