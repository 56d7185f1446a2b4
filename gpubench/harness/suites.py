"""Suites in TOML: grids over models, back ends, devices, parameters, sizes, threads and seeds."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from gpubench.data.named import canonical_name
from gpubench.errors import InputError, unknown
from gpubench.harness import own_models, plan
from gpubench.harness.parameters import changes_by_model
from gpubench.recipes import Recipe

MAX_GROUPS = 10_000
"""Combinations of model, parameters, training size, threads and seed."""
MAX_SUITE_BYTES = 2**20
_NO_SUITE = "For data use --data, and for models --model, as --model svm,rf."
_BACKSLASH = "Text needs quotes, and a path with backslashes single ones."

# The type of each key's values. An axis takes one value or a list of them.
_AXES: dict[str, type] = {
    "models": str,
    "backends": str,
    "devices": str,
    "train_sizes": int,
    "threads": int,
    "seeds": int,
}
_SETTINGS: dict[str, tuple[type, ...]] = {
    "data": (str,),
    "test_data": (str,),
    "label": (str, int),
    "drop": (list, str),
    "group": (str,),
    "image_shape": (str, list),
    "scale": (str,),
    "thumbnails": (bool,),
    "repeats": (int,),
    "timeout": (float, int),
    "target_accuracy": (float, int),
}
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    list: "a list",
    bool: "true or false",
}

Grid = Mapping[str, Any]
"""A list of values for each axis, and under `params` one for each `model.parameter`."""


@dataclass(frozen=True)
class Suite:
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of `gpubench.run` that hold for every grid."""
    grids: Sequence[Grid] = ({},)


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
    settings = {key: content.pop(key) for key in _SETTINGS if key in content}
    for key, value in settings.items():
        _check_type(key, value, _SETTINGS[key])
        if key in ("data", "test_data") and not canonical_name(value):
            settings[key] = _found_from(folder, value)
    shared = _grid(content, folder, [*_SETTINGS, "grid"])
    grids = [_grid(table, folder, []) for table in tables]
    merged = [shared | grid | {"params": shared["params"] | grid["params"]} for grid in grids]
    return Suite(settings, merged)


def _grid(table: Mapping[str, Any], folder: Path, other_keys: Sequence[str]) -> dict[str, Any]:
    grid: dict[str, Any] = {"params": {}}
    for key, value in table.items():
        if key == "params":
            grid[key] = dict(_parameters(value, ""))
        elif key in _AXES:
            grid[key] = _values(key, value)
            for item in grid[key]:
                _check_type(key, item, (_AXES[key],))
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
    name, place, attribute = own_models.split_reference(model)
    if not place.lower().endswith(".py"):
        return model
    found = f"{_found_from(folder, place)}:{attribute}"
    return f"{name}={found}" if name else found


def _found_from(folder: Path, text: str) -> Path:
    return folder / os.path.expanduser(text)  # noqa: PTH111 - Unlike Path's, this never raises.


def selections(
    suite: Suite, given: Mapping[str, Any], params: Mapping[str, Any]
) -> list[plan.Selection]:
    """Every point of every grid. The axes `given`, and `params`, replace the suite's own."""
    grids = [{"models": plan.DEFAULT_MODELS, **grid, **given} for grid in suite.grids]
    for axis in (axis for axis, values in given.items() if not values):
        raise InputError(f"The list of {axis.replace('_', ' ')} is empty.")
    fixed = {key: [value] for key, value in params.items()}
    # Resolved together, so that two models of one name are told apart across grids.
    if isinstance(given.get("models"), Mapping):
        models_of = [own_models.resolve(given["models"])] * len(grids)
    else:
        asked = {_identity(model): model for grid in grids for model in grid["models"]}
        loaded = dict(zip(asked, own_models.resolve(list(asked.values())), strict=True))
        models_of = [[loaded[_identity(model)] for model in grid["models"]] for grid in grids]
    sweeps = []
    for grid, models in zip(grids, models_of, strict=True):
        swept = {**grid.get("params", {}), **fixed}
        sweeps += [(grid, model, _for_model(model, models, swept)) for model in models]
    # With other models on the command line, the suite's parameters may have no model left.
    promised = {key for grid in grids for key in grid.get("params", {}) if "models" not in given}
    used = {key for _, _, swept in sweeps for key in swept}
    recipes = [_recipe(model) for _, model, _ in sweeps]
    changes_by_model(recipes, params)
    for key in sorted(promised - used):
        owner, names = key.rpartition(".")[0], {recipe.name for recipe in recipes}
        if owner in names:
            raise InputError(f"params.{key} stands in a grid whose models lack {owner!r}.")
        raise InputError(f"params.{key}: {unknown('model', owner, names)}")
    _check_size(sum(_size(grid, swept) for grid, _, swept in sweeps))
    return [
        plan.Selection(
            [model],
            grid.get("backends"),
            grid.get("devices", ["auto"]),
            grid.get("train_sizes"),
            dict(zip(swept, values, strict=True)),
            threads,
            seed,
        )
        for grid, model, swept in sweeps
        for values in product(*swept.values())
        for threads in grid.get("threads", [None])
        for seed in grid.get("seeds", [0])
    ]


def _identity(model: object) -> object:
    return model if isinstance(model, str) else id(model)


def _recipe(model: str | plan.OwnModel) -> Recipe:
    return model.recipe if isinstance(model, plan.OwnModel) else plan.recipe_named(model)


def _for_model(
    model: str | plan.OwnModel, models: Sequence[str | plan.OwnModel], swept: Mapping[str, Any]
) -> dict[str, list[Any]]:
    """The parameters that name this model or, where no model has that name, its family."""
    recipe, names = _recipe(model), {_recipe(other).name for other in models}
    owners = {recipe.name} | ({recipe.family} - names)
    return {key: values for key, values in swept.items() if key.rpartition(".")[0] in owners}


def _size(grid: Grid, swept: Mapping[str, Sequence[Any]]) -> int:
    axes = [grid.get(name, [None]) for name in ("train_sizes", "threads", "seeds")]
    return math.prod(len(values) for values in (*axes, *swept.values()))


def _check_size(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise InputError(
            f"The grid has {groups:,} combinations of model, parameters, training size, threads "
            f"and seed; the limit is {MAX_GROUPS:,}. Split the suite."
        )
