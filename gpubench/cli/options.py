"""Gives a command the options of a run, and parses their text."""

import inspect
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from gpubench.errors import InputError
from gpubench.plan.options import OPTIONS, Option

Command = Callable[..., None]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list with a row per case.")]
StoredMetric = Annotated[
    str | None,
    typer.Option(
        "--metric", metavar="NAME", help="As for gpubench run. [default: the metric of the run]"
    ),
]

_TYPES: Mapping[str, Any] = {
    "text": str | None,
    "whole": int | None,
    "number": float | None,
    "path": Path | None,
    "switch": bool,
    "either": bool | None,
    **dict.fromkeys(("texts", "names", "wholes", "set"), list[str] | None),
}
_WORDS = {"none": None, "null": None, "true": True, "false": False}


def taking(keywords: Collection[str], **other_help: str) -> Callable[[Command], Command]:
    """The command gets those of these options that were typed, parsed, as its `**options`."""
    offered = {name: OPTIONS[name] for name in keywords if OPTIONS[name].flag}

    def add_options(command: Command) -> Command:
        @wraps(command)
        def parsing(**values: Any) -> None:
            typed = {name: values.pop(name) for name in offered}
            parsed = {
                name: _parsed(offered[name], value)
                for name, value in typed.items()
                if value not in (None, []) and (value or offered[name].reads != "switch")
            }
            command(**values, **parsed, command=command_line())

        own = list(inspect.signature(command).parameters.values())[:-1]
        added = [_parameter(name, o, other_help.get(name, o.about)) for name, o in offered.items()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own[:-1], *added, *own[-1:])]
        parsing.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parsing.__annotations__ = {p.name: p.annotation for p in parameters}
        return parsing

    return add_options


def _parameter(name: str, option: Option, about: str) -> inspect.Parameter:
    flag, _, placeholder = (option.flag or "").partition(" ")
    if flag.startswith("--"):
        declared = typer.Option(flag, metavar=placeholder or None, help=about)
    else:
        declared = typer.Argument(metavar=flag, help=about)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if option.reads == "switch" else None,
        annotation=Annotated[_TYPES[option.reads], declared],
    )


def _parsed(option: Option, value: Any) -> Any:
    if option.reads == "wholes":
        return integers((option.flag or "").split()[0], value)
    if option.reads == "texts":  # Repeated, and never split at commas, which a path may hold.
        return value[0] if len(value) == 1 else value
    parsers: Mapping[str, Callable[[Any], Any]] = {"names": names, "set": assignments}
    return parsers[option.reads](value) if option.reads in parsers else value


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
