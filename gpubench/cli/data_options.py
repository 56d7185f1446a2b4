"""The options of `gpubench run` for users' data, suites and clusters."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Suite = Annotated[
    Path | None,
    Argument(metavar="SUITE.toml", help="Grids of cases. Options replace its keys."),
]
Data = Annotated[
    str | None,
    Option(
        "--data",
        metavar="NAME|PATH",
        help="mnist, fashion-mnist, kmnist, emnist, cifar-10, synthetic:ROWSxFEATURESxCLASSES; a "
        "CSV, TSV, Parquet, npz or LIBSVM file; or a folder of IDX files or of images by class. "
        "[default: mnist]",
    ),
]
TestData = Annotated[
    str | None,
    Option(
        "--test-data",
        metavar="PATH",
        help="The test set. [default: the data's own, or else a seeded, stratified fifth]",
    ),
]
Label = Annotated[
    str | None,
    Option("--label", metavar="COLUMN", help="The label column: name, number, first or last."),
]
Drop = Annotated[
    list[str] | None,
    Option("--drop", metavar="COLUMN,..", help="Columns that are not features."),
]
Group = Annotated[
    str | None,
    Option(
        "--group",
        metavar="COLUMN",
        help="Keep rows with one value here, such as a patient's, on one side of the split.",
    ),
]
ImageShape = Annotated[
    str | None,
    Option(
        "--image-shape",
        metavar="HxW[xC]",
        help="The rows are images of this shape. Image files are resized to it.",
    ),
]
Scale = Annotated[
    str | None,
    Option(
        "--scale",
        metavar="auto|pixels|standard|none",
        help="auto divides 8-bit pixels by 255 and standardises other features.",
    ),
]
Thumbnails = Annotated[
    bool,
    Option(
        "--thumbnails",
        help="Keep test images of your own that models get wrong, and show them in the report.",
    ),
]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
]
DryRun = Annotated[bool, Option("--dry-run", help="List the cases, and run none.")]
