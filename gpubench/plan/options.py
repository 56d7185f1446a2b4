"""Every option of a run, declared once for Python, the command and suites.

`gpubench --help` imports this, so it must import nothing heavy.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

Folder = str | os.PathLike[str]
Names = str | Sequence[str]
OptionSyntax = Literal[
    "text", "texts", "names", "whole", "wholes", "number", "switch", "either", "path", "set"
]


@dataclass(frozen=True)
class Option:
    about: str
    flag: str | None = None
    """With its placeholder, as `--seed N`. None for an option that only Python has."""
    reads: OptionSyntax = "text"
    """What the command makes of the words that it is given."""
    part: Literal["grid", "data", "method", "run"] = "run"
    """What it describes: an axis of the cases, an argument of `load` or `Method`, or the rest."""
    in_suite: tuple[type, ...] = ()
    """The TOML types of its values. Empty for an option that a suite cannot set."""
    key: str | None = None
    """Its name in a suite, where that is not its keyword."""


class RunOptions(TypedDict, total=False):
    """None stands for an option that is not given."""

    suite: Annotated[
        Folder | None,
        Option("Grids of cases, in a TOML file. Options replace its keys.", "SUITE.toml", "path"),
    ]
    backends: Annotated[
        Names | None,
        Option(
            "Libraries, as gpubench doctor lists them, or all. [default: native, or else the "
            "model's reference; on a GPU, its usual peers too]",
            "--backend NAME,..",
            "names",
            "grid",
            (str,),
        ),
    ]
    device: Annotated[
        str | None,
        Option(
            "auto is the GPU, if there is one, and the CPU. A named device never falls back. "
            "[default: auto]",
            "--device auto|cpu|cuda|mps",
            part="grid",
            in_suite=(str,),
            key="devices",
        ),
    ]
    data: Annotated[
        object,
        Option(
            "mnist, fashion-mnist, kmnist, emnist, cifar-10, synthetic:ROWSxFEATURESxCLASSES, "
            "openml:NAME_OR_ID; a CSV, TSV, xlsx, Parquet, ARFF, npz or LIBSVM file; or a folder "
            "of IDX files or of images by class. Repeat it for several data sets. "
            "[default: mnist]",
            "--data NAME|PATH",
            "texts",
            in_suite=(str,),
        ),
    ]
    test_data: Annotated[
        object,
        Option(
            "The test set, once or for each data set. [default: the data's own, or else a seeded, "
            "stratified fifth]",
            "--test-data PATH",
            "texts",
            part="data",
            in_suite=(str,),
        ),
    ]
    label: Annotated[
        str | int | Sequence[str | int | None] | None,
        Option(
            "The label column: name, number, first or last. Once, or for each data set.",
            "--label COLUMN",
            "texts",
            part="data",
            in_suite=(str, int),
        ),
    ]
    drop: Annotated[
        Names | None,
        Option("Columns that are not features.", "--drop COLUMN,..", "names", "data", (list, str)),
    ]
    keep: Annotated[
        Names | None,
        Option(
            "Features that look like identifiers, free text or a copy of the label.",
            "--keep COLUMN,..",
            "names",
            "data",
            (list, str),
        ),
    ]
    categorical: Annotated[
        Names | None,
        Option(
            "Columns of categories that look like numbers or dates.",
            "--categorical COLUMN,..",
            "names",
            "data",
            (list, str),
        ),
    ]
    group: Annotated[
        str | None,
        Option(
            "Keep rows with one value here, such as a patient's, on one side of the split.",
            "--group COLUMN",
            part="data",
            in_suite=(str,),
        ),
    ]
    delimiter: Annotated[
        str | None,
        Option(
            "Of a text file: a character, tab or space. [default: found out]",
            "--delimiter CHARACTER",
            "text",
            "data",
            (str,),
        ),
    ]
    decimal: Annotated[
        str | None,
        Option("The decimal mark. [default: found out]", "--decimal .|,", "text", "data", (str,)),
    ]
    encoding: Annotated[
        str | None,
        Option(
            "Of a text file. [default: UTF-8, UTF-16 or Windows-1252]",
            "--encoding NAME",
            "text",
            "data",
            (str,),
        ),
    ]
    header: Annotated[
        bool | None,
        Option(
            "Whether the table has a row of column names. [default: found out]",
            "--header/--no-header",
            "either",
            "data",
            (bool,),
        ),
    ]
    date_order: Annotated[
        str | None,
        Option(
            "Of dates such as 01/02/2024. [default: found out]",
            "--date-order dmy|mdy",
            "text",
            "data",
            (str,),
        ),
    ]
    sheet: Annotated[
        str | None,
        Option(
            "Of a workbook. [default: the one with a table]", "--sheet NAME", "text", "data", (str,)
        ),
    ]
    image_shape: Annotated[
        str | Sequence[int] | None,
        Option(
            "The rows are images of this shape. Image files are resized to it.",
            "--image-shape HxW[xC]",
            part="data",
            in_suite=(str, list),
        ),
    ]
    scale: Annotated[
        str | None,
        Option(
            "auto divides 8-bit pixels by 255 and standardises other features.",
            "--scale auto|pixels|standard|none",
            part="data",
            in_suite=(str,),
        ),
    ]
    folds: Annotated[
        int | None,
        Option(
            "Cross-validate: test each of K stratified shares of the rows in turn.",
            "--folds K",
            "whole",
            "data",
            (int,),
        ),
    ]
    thumbnails: Annotated[
        bool | None,
        Option(
            "Keep test images of your own that models get wrong, and show them in the report.",
            "--thumbnails",
            "switch",
            in_suite=(bool,),
        ),
    ]
    train_sizes: Annotated[
        int | Sequence[int] | None,
        Option(
            "Fit on seeded, stratified, nested subsets. The test set stays the same.",
            "--train-size N,..",
            "wholes",
            "grid",
            (int,),
        ),
    ]
    params: Annotated[
        Mapping[str, Any] | None,
        Option("Change a parameter, as svm.C=10.", "--set MODEL.NAME=VALUE", "set"),
    ]
    metric: Annotated[
        str | None,
        Option(
            "What ranks the models: accuracy, balanced_accuracy, f1_macro, roc_auc, "
            "average_precision or log_loss. [default: accuracy]",
            "--metric NAME",
            in_suite=(str,),
        ),
    ]
    tune: Annotated[
        int | None,
        Option(
            "Try N settings of each model on held-out training rows, and run the best.",
            "--tune N",
            "whole",
            in_suite=(int,),
        ),
    ]
    repeats: Annotated[
        int | None,
        Option(
            "Trials of each case. [default: 5, or 1 with --folds]",
            "--repeats N",
            "whole",
            "method",
            (int,),
        ),
    ]
    seed: Annotated[
        int | None,
        Option(
            "Repeat i uses the seed N + i. [default: 0]",
            "--seed N",
            "whole",
            "grid",
            (int,),
            "seeds",
        ),
    ]
    threads: Annotated[
        int | None,
        Option(
            "CPU threads of each case. [default: all usable cores]",
            "--threads N",
            "whole",
            "grid",
            (int,),
        ),
    ]
    timeout: Annotated[
        float | None,
        Option(
            "Give up on a case when a trial takes longer.",
            "--timeout SECONDS",
            "number",
            "method",
            (float, int),
        ),
    ]
    target_accuracy: Annotated[
        float | None,
        Option(
            "Also report the training time until each network first reaches this, as 0.99.",
            "--target-accuracy FRACTION",
            "number",
            "method",
            (float, int),
        ),
    ]
    cluster: Annotated[
        str | None, Option("Run on the workers of this Dask scheduler.", "--cluster ADDRESS")
    ]
    dry_run: Annotated[bool, Option("List the cases, and run none.", "--dry-run", "switch")]
    out: Annotated[
        Folder | None,
        Option(
            "The results folder; never overwritten. [default: gpubench-results/DATE-TIME]",
            "--out DIR",
            "path",
        ),
    ]
    resume: Annotated[
        bool,
        Option("Finish the run in --out: run only the trials that it lacks.", "--resume", "switch"),
    ]
    quiet: Annotated[bool, Option("Print no progress.")]
    command: Annotated[
        str | None, Option("Stored as the way to repeat the run. [default: this call]")
    ]


_MODELS = Option(
    "Recipes, or your own as file.py:factory or package.module:factory. [default: svm,rf,bp,cnn]",
    "--model NAME,..",
    "names",
    "grid",
    (str,),
)
"""Python takes it by position, so it is not among the keywords above."""

OPTIONS: Mapping[str, Option] = {"models": _MODELS} | {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(RunOptions, include_extras=True).items()
}
"""By keyword."""

CHOOSE_OPTIONS = tuple(name for name in OPTIONS if name not in ("data", "suite", "dry_run"))
PAPER_OPTIONS = (
    *("backends", "device", "repeats", "seed", "threads", "timeout", "target_accuracy"),
    *("out", "resume", "quiet", "command"),
)


def given(
    caller: str, options: Mapping[str, Any], allowed: Collection[str] = OPTIONS
) -> dict[str, Any]:
    """The `options` that have a value. Those that `caller` lacks are refused as Python would."""
    for name in sorted(options.keys() - set(allowed)):
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
    return {name: options[name] for name in OPTIONS if options.get(name) is not None}


def of_part(part: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if OPTIONS[name].part == part}
