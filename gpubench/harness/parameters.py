"""Applies `--set` to recipes, and refuses a bad name or value before anything is trained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpubench.backends.native import estimator_class
from gpubench.errors import InputError, unknown
from gpubench.recipes import Recipe
from gpubench.results.store import as_json

_SET_BY_THE_RUN = {
    "device": "--device",
    "n_jobs": "--threads (in Python, `threads`)",
    "random_state": "--seed (in Python, `seed`)",
    "image_shape": "--image-shape",
}


def changes_by_model(
    recipes: Sequence[Recipe], assignments: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """{"svm.C": 10} as {"svm": {"C": 10}}. Where no model has that name, it names a family."""
    changes: dict[str, dict[str, Any]] = {recipe.name: {} for recipe in recipes}
    for key, value in assignments.items():
        model, _, name = key.rpartition(".")
        if not model:
            raise InputError(f"Say which model {key!r} is for, as {recipes[0].name}.{key}.")
        targets = [model] if model in changes else [r.name for r in recipes if r.family == model]
        if not targets:
            raise InputError(
                f"{key!r} is set, but {model!r} is not among the models that run: "
                f"{', '.join(changes)}."
            )
        if name == "class_weight" and isinstance(value, Mapping):
            # Its keys would be taken for the numbers that a run gives the classes.
            raise InputError(f"In a run, {key} may be 'balanced' or none, but not a table.")
        _require_storable(key, value)
        for target in targets:
            changes[target][name] = value
    return changes


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """`recipe` with other parameter values, checked by the rules of our own estimator."""
    if not changes:
        return recipe
    params = {**recipe.params, **changes}
    if recipe.family in ("svm", "rf", "bp", "cnn"):
        try:
            _check(recipe.family, params, changes)
        except (ValueError, TypeError) as error:
            raise InputError(f"{recipe.name}: {error}") from None
    return replace(recipe, params=params)


def variant(changes: Mapping[str, Any]) -> str:
    """The label that tells a changed recipe from the plain one."""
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


def _check(family: str, params: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    estimator = estimator_class(family)()
    valid = estimator.get_params().keys() - _SET_BY_THE_RUN.keys()
    for name in changes:
        if name in _SET_BY_THE_RUN:
            raise InputError(f"{name} is not part of a recipe; use {_SET_BY_THE_RUN[name]}.")
        if name not in valid:
            raise unknown("parameter", name, valid)
    estimator.set_params(**params)._validate_params()
    if family in ("bp", "cnn"):
        from gpubench.engines.neural.settings import read_settings

        read_settings(estimator.get_params())
