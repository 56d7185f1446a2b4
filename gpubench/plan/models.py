"""Turns what is given as a model, a recipe's name or a user's own, into one kind of thing."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from gpubench.backends import registry
from gpubench.backends.base import Backend
from gpubench.backends.custom import CustomBackend
from gpubench.backends.custom_kinds import Configurable, is_model, unfitted_copy
from gpubench.backends.custom_sources import Imported, InFile, ModelSource, Pickled
from gpubench.errors import InputError
from gpubench.families import registry as families
from gpubench.families.base import DataShape, Recipe
from gpubench.families.own import OWN_MODELS


@dataclass(frozen=True)
class ChosenModel:
    recipe: Recipe
    backend: Backend | None = None
    """The one back end that can run it, whichever others are chosen. A user's model has one."""


def resolve(models: Sequence[Any] | Mapping[str, Any]) -> list[ChosenModel]:
    """Each user's model is loaded, under a name of its own."""
    named = list(models.items() if isinstance(models, Mapping) else map(_with_name, models))
    resolved = []
    taken = _reserved_names([model for _, model in named])
    for wanted, model in named:
        if isinstance(model, ChosenModel):
            resolved.append(model)
        elif isinstance(model, str) and not _is_reference(model):
            resolved.append(ChosenModel(families.recipe(model)))
        else:
            name, copies = wanted, 1
            while name in taken:
                name = f"{wanted}-{(copies := copies + 1)}"
            taken.add(name)
            resolved.append(_loaded(name, model))
    return resolved


def _reserved_names(models: Sequence[Any]) -> set[str]:
    """The recipes of our own engines, and any other that is among `models`.

    The rest stay free, so that a new recipe does not rename a user's model called `logreg`.
    """
    asked = {model for model in models if isinstance(model, str)}
    ours = registry.get("native").devices
    recipes = families.catalogue().recipes
    return {name for name, recipe in recipes.items() if name in asked or recipe.family.name in ours}


def for_data(
    model: ChosenModel,
    changes: Mapping[str, Any],
    shape: DataShape,
    classes: Sequence[Any],
    is_encoded: bool,
) -> ChosenModel:
    """`model` with what only the data can settle. A user's factory is first called here."""
    recipe, backend = model.recipe, model.backend
    params = recipe.family.with_images(recipe.params, shape.image_shape)
    if isinstance(backend, CustomBackend):
        with _users_code(recipe.name):
            backend = backend.for_data(shape, classes, changes, is_encoded)
        params = {**backend.recorded, **params}
    return ChosenModel(replace(recipe, params=params), backend)


def _loaded(name: str, model: Any) -> ChosenModel:
    with _users_code(model if isinstance(model, str) else name):
        source = _referenced(model) if isinstance(model, str) else _pickled(model)
        if not (is_model(target := source.load()) or callable(target)):
            raise InputError("It has no fit and predict, and is no torch module or factory.")
    return ChosenModel(Recipe(name, OWN_MODELS, {}), CustomBackend(source))


def split_reference(text: str) -> tuple[str, str, str]:
    """`[name=]module:attribute` as (name, module or file, attribute). The name may be empty."""
    place, _, attribute = text.rpartition(":")
    name, equals, rest = place.partition("=")
    named = equals and not os.path.isfile(place)  # noqa: PTH113 - As `lr=0.1/mine.py` may be.
    return (name, rest, attribute) if named else ("", place, attribute)


def _is_reference(text: str) -> bool:
    return ":" in text or text.endswith(".py")


def _with_name(model: Any) -> tuple[str, Any]:
    if isinstance(model, str):
        name, _, attribute = split_reference(model)
        return name or attribute.rpartition(".")[2], model
    return str(getattr(model, "__name__", type(model).__name__)).strip("<>"), model


def _referenced(text: str) -> ModelSource:
    _, place, attribute = split_reference(text)
    if not place or not all(part.isidentifier() for part in attribute.split(".")):
        raise InputError("Write file.py:factory or package.module:factory.")
    path = Path(place).expanduser().resolve()
    is_file = path.suffix.lower() == ".py"
    # As under `python`, the modules beside it can be imported. Workers inherit the path.
    folder = str(path.parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    return (
        InFile(path, path.read_bytes(), attribute) if is_file else Imported(f"{place}:{attribute}")
    )


def _pickled(model: Any) -> ModelSource:
    if is_model(model) and isinstance(model, Configurable):
        model = unfitted_copy(model)  # What it has learned need not travel.
    return Pickled(cloudpickle.dumps(model))


@contextmanager
def _users_code(name: str) -> Iterator[None]:
    """Its errors are bad input, and what it prints must not end up in `--json`'s output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"Model {name!r}: {type(error).__name__}: {error}") from error
