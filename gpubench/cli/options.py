"""The options that several commands share, and the parsing of their text."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpubench.errors import InputError

Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="NAME,..",
        help="native, sklearn, sklearnex, torch, cuml, or all. "
        "[default: native, and on a GPU cuml and torch too]",
    ),
]
Device = Annotated[
    str,
    Option(
        "--device",
        metavar="auto|cpu|cuda|mps",
        help="auto is the GPU, if there is one, and the CPU. A named device never falls back.",
    ),
]
Repeats = Annotated[int, Option("--repeats", metavar="N", help="Trials of each case.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Repeat i uses the seed N + i.")]
Threads = Annotated[
    int | None,
    Option("--threads", metavar="N", help="CPU threads of each case. [default: all usable cores]"),
]
Timeout = Annotated[
    float | None,
    Option("--timeout", metavar="SECONDS", help="Give up on a case when a trial takes longer."),
]
TargetAccuracy = Annotated[
    float | None,
    Option(
        "--target-accuracy",
        metavar="FRACTION",
        help="Also report the training time until each network first reaches this, as 0.99.",
    ),
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help="The results folder; never overwritten. [default: gpubench-results/DATE-TIME]",
    ),
]
Resume = Annotated[
    bool, Option("--resume", help="Finish the run in --out: run only the trials that it lacks.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON list with a row per case.")]

_WORDS = {"none": None, "null": None, "true": True, "false": False}


def names(values: Sequence[str] | None) -> list[str] | None:
    """The items of an option that takes commas and may be repeated."""
    if not values:
        return None
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def integers(option: str, values: Sequence[str] | None) -> list[int] | None:
    items = names(values)
    # A leading 0 is the sign of a thousands separator, as in 10,000.
    if not all(re.fullmatch(r"[1-9](_?[0-9])*", item) for item in items or ()):
        given = ",".join(values or ())
        raise InputError(f"{option} takes whole numbers, as 1000,5000, not {given!r}.")
    return None if items is None else [int(item) for item in items]


def assignments(values: Sequence[str] | None) -> dict[str, Any]:
    """`svm.C=10` as {"svm.C": 10}."""
    parsed = {}
    for value in values or ():
        key, equals, text = value.partition("=")
        if not equals:
            raise InputError(f"--set takes MODEL.PARAMETER=VALUE, as svm.C=10, not {value!r}.")
        parsed[key.strip()] = _value(text.strip())
    return parsed


def _value(text: str) -> Any:
    """A number, a word, or a list with or without its brackets."""
    if text.startswith("{"):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            return text
    if "," in text or text.startswith(("[", "(")):
        return [_value(item.strip()) for item in text.strip("[]()").split(",") if item.strip()]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text.strip("'\""))


def command_line() -> str:
    """The command that repeats this run, into a folder of its own."""
    kept = ["gpubench"]
    arguments = iter(sys.argv[1:])
    for argument in arguments:
        if argument == "--out":
            next(arguments, None)
        elif argument != "--resume" and not argument.startswith("--out="):
            kept.append(argument)
    return subprocess.list2cmdline(kept) if os.name == "nt" else shlex.join(kept)
