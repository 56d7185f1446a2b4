"""Applies `--set` to recipes, and refuses a bad name or value before anything is trained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpubench.errors import InputError
from gpubench.families.base import Recipe
from gpubench.results.store import as_json


def meant_for(
    recipe: Recipe, recipes: Sequence[Recipe], assignments: Mapping[str, Any]
) -> dict[str, Any]:
    """Those that name the recipe or, where none of `recipes` has that name, its family."""
    owners = {recipe.name} | ({recipe.family.name} - {other.name for other in recipes})
    return {key: value for key, value in assignments.items() if key.rpartition(".")[0] in owners}


def for_no_model(key: str, models: Sequence[str]) -> InputError:
    if not (owner := key.rpartition(".")[0]):
        return InputError(f"Say which model {key!r} is for, as {models[0]}.{key}.")
    return InputError(
        f"{key!r} is set, but {owner!r} is not among the models that run: {', '.join(models)}."
    )


def by_name(assignments: Mapping[str, Any]) -> dict[str, Any]:
    """{"svm.C": 10} as {"C": 10}."""
    changes = {}
    for key, value in assignments.items():
        name = key.rpartition(".")[2]
        if name == "class_weight" and isinstance(value, Mapping):
            # Its keys would be taken for the numbers that a run gives the classes.
            raise InputError(f"In a run, {key} may be 'balanced' or none, but not a table.")
        _require_storable(key, value)
        changes[name] = value
    return changes


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """`recipe` with other parameter values, checked by its family."""
    if not changes:
        return recipe
    params = {**recipe.params, **changes}
    try:
        recipe.family.check(params, changes)
    except (ValueError, TypeError) as error:
        raise InputError(f"{recipe.name}: {error}") from None
    return replace(recipe, params=params)


def label(changes: Mapping[str, Any]) -> str:
    """What tells a changed recipe from the plain one."""
    return ", ".join(f"{name}={as_json(value)}" for name, value in sorted(changes.items()))


def _require_storable(key: str, value: object) -> None:
    """A worker is given a parameter as it is stored, in JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{key} must be a finite number, not {value}.")
    elif isinstance(value, list | tuple):
        for item in value:
            _require_storable(key, item)
    elif isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        _require_storable(key, list(value.values()))
    elif not isinstance(value, str | int | None):
        raise InputError(
            f"{key} takes numbers, text and lists of them, not {value!r}. Put any other value in "
            "a model of your own."
        )
