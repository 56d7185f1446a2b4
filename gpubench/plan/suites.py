"""Suites in TOML: grids over models, back ends, devices, parameters, sizes, threads and seeds."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpubench.data.readers.named import canonical_name
from gpubench.errors import InputError, unknown
from gpubench.plan.models import split_reference
from gpubench.plan.options import OPTIONS

MAX_SUITE_BYTES = 2**20
_NO_SUITE = "For data use --data, and for models --model, as --model svm,rf."
_BACKSLASH = "Text needs quotes, and a path with backslashes single ones."

_AXES = {option.key or name: name for name, option in OPTIONS.items() if option.part == "grid"}
"""By its key, the keyword of each option that takes a value or a list of them."""
_SETTINGS = [name for name, o in OPTIONS.items() if o.in_suite and o.part != "grid"]
_DATA_KEYS = [name for name in _SETTINGS if OPTIONS[name].part == "data"]
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    list: "a list",
    bool: "true or false",
}

SuiteGrid = Mapping[str, Any]
"""A list of values for each axis, by keyword, and under `params` for each `model.parameter`."""


@dataclass(frozen=True)
class Suite:
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those that hold for every grid."""
    grids: Sequence[SuiteGrid] = ({},)
    data_tables: Sequence[Mapping[str, Any]] = ()
    """For each `[[data]]` table: its source as `data`, its own options, and any `name`."""


def read(path: Path) -> Suite:
    try:
        if path.stat().st_size > MAX_SUITE_BYTES:
            raise InputError("a suite may take 1 MiB. For a file of data, use --data.")
        return _parse(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except OSError as error:
        raise InputError(f"Cannot read the suite {path}: {error.strerror}. {_NO_SUITE}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        hint = _BACKSLASH if path.suffix.lower() == ".toml" else _NO_SUITE
        raise InputError(f"{path} is not TOML in UTF-8: {error}. {hint}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(content: dict[str, Any], folder: Path) -> Suite:
    if not content:
        raise InputError('the suite is empty. Start with a line such as models = ["svm"].')
    tables = content.pop("grid", [{}])
    tables = [tables] if isinstance(tables, dict) else tables
    if not isinstance(tables, list) or not tables or not all(isinstance(t, dict) for t in tables):
        raise InputError("write each grid as a [[grid]] table.")
    has_data_tables = isinstance(content.get("data"), list | dict)
    data_tables = _values("data", content.pop("data")) if has_data_tables else []
    settings = _settings({key: content.pop(key) for key in _SETTINGS if key in content}, folder)
    shared = _grid(content, folder, [*_SETTINGS, "grid"])
    grids = [_grid(table, folder, []) for table in tables]
    merged = [shared | grid | {"params": shared["params"] | grid["params"]} for grid in grids]
    return Suite(settings, merged, [_data_table(table, folder) for table in data_tables])


def _settings(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    settings = dict(table)
    for key, value in table.items():
        _check_type(key, value, OPTIONS[key].in_suite)
        if key in ("data", "test_data") and not canonical_name(value):
            settings[key] = _found_from(folder, value)
    return settings


def _data_table(table: object, folder: Path) -> dict[str, Any]:
    """In `data = ["a.csv", "b.csv"]`, each item stands for a table with only that source."""
    own = dict(table) if isinstance(table, dict) else {"source": table}
    for key, value in own.items():
        if key in ("source", "name"):
            _check_type(key, value, (str,))
        elif key in (*_AXES, *_SETTINGS, "params") and key not in ("data", *_DATA_KEYS):
            raise InputError(f"{key} holds for all the data sets: move it above the first table.")
        elif key not in _DATA_KEYS:
            raise unknown("key in [[data]]", key, ["source", "name", *_DATA_KEYS])
    if "source" not in own:
        raise InputError('each [[data]] table needs a source, as source = "table.csv".')
    named = {"name": own.pop("name")} if "name" in own else {}
    return _settings({"data": own.pop("source"), **own}, folder) | named


def _grid(table: Mapping[str, Any], folder: Path, other_keys: Sequence[str]) -> dict[str, Any]:
    grid: dict[str, Any] = {"params": {}}
    for key, value in table.items():
        if key == "params":
            grid[key] = dict(_parameters(value, ""))
        elif key in _AXES:
            grid[_AXES[key]] = _values(key, value)
            for item in grid[_AXES[key]]:
                _check_type(key, item, OPTIONS[_AXES[key]].in_suite)
        elif key in _SETTINGS:
            raise InputError(f"{key} holds for the whole suite: move it above the first table.")
        else:
            raise unknown("key", key, [*_AXES, "params", *other_keys])
    if "models" in grid:
        grid["models"] = [_beside(model, folder) for model in grid["models"]]
    return grid


def _parameters(table: object, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    if not isinstance(table, dict):
        raise InputError("params is a table, with lines such as svm.C = [1, 10].")
    for key, value in table.items():
        if isinstance(value, dict) and not prefix and "." not in key:
            yield from _parameters(value, f"{key}.")
        elif not prefix and "." not in key:
            raise InputError(
                f"{key} stands under [params]. Name its model, as svm.{key}, or move it above."
            )
        else:
            # TOML has no null.
            values = _values(prefix + key, value)
            yield prefix + key, [None if item in ("none", "None") else item for item in values]


def _values(key: str, value: object) -> list[Any]:
    if value == []:
        raise InputError(f"the list of {key} is empty.")
    return value if isinstance(value, list) else [value]


def _check_type(key: str, value: object, types: tuple[type, ...]) -> None:
    if type(value) not in types:
        raise InputError(f"{key} takes {_TYPE_NAMES[types[0]]}, not {value!r}.")


def _beside(model: str, folder: Path) -> str:
    """`model` with its file, if it has one, found from the suite's folder."""
    name, place, attribute = split_reference(model)
    if not place.lower().endswith(".py"):
        return model
    found = f"{_found_from(folder, place)}:{attribute}"
    return f"{name}={found}" if name else found


def _found_from(folder: Path, text: str) -> Path:
    return folder / os.path.expanduser(text)  # noqa: PTH111 - Unlike Path's, this never raises.
