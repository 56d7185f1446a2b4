"""Turns what a user gives as a model into something that can be planned, or refuses it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from gpubench import devices
from gpubench.backends import custom
from gpubench.backends.base import ModelSpec
from gpubench.backends.custom_sources import DataShape, Imported, InFile, Pickled, Source
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.harness.parameters import changes_by_model
from gpubench.harness.plan import OwnModel, Selection
from gpubench.recipes import RECIPES, Recipe
from gpubench.results.store import as_json

_ANY_SHAPE = DataShape(0, 0, None)
_distributions = cache(metadata.packages_distributions)


@dataclass(frozen=True)
class _Unbound(OwnModel):
    """Loaded, but not yet built: a factory may need the shape of the data."""

    backend: custom.CustomBackend


def resolve(models: Sequence[Any] | Mapping[str, Any]) -> list[str | OwnModel]:
    """Recipes' names as they are, and each other model loaded under a name of its own."""
    named = models.items() if isinstance(models, Mapping) else map(_with_name, models)
    resolved: list[str | OwnModel] = []
    taken = set(RECIPES)
    for wanted, model in named:
        if isinstance(model, OwnModel) or (isinstance(model, str) and not _is_reference(model)):
            resolved.append(model)
            continue
        name, copies = wanted, 1
        while name in taken:
            name = f"{wanted}-{(copies := copies + 1)}"
        taken.add(name)
        with _users_code(model if isinstance(model, str) else name):
            source = _referenced(model) if isinstance(model, str) else _pickled(model)
            if not (custom.is_model(target := source.load()) or callable(target)):
                raise InputError("It has no fit and predict, and is no torch module or factory.")
        backend = custom.CustomBackend(source, _ANY_SHAPE)
        backend.devices = {custom.FAMILY: devices.DEVICES}
        resolved.append(_Unbound(Recipe(name, "custom", {}), backend))
    return resolved


def bind(selection: Selection, data: Dataset) -> Selection:
    """Build each user's model once, to refuse a bad one now and to see where it can run."""
    recipes = [m.recipe if isinstance(m, OwnModel) else RECIPES[m] for m in selection.models]
    changes = changes_by_model(recipes, selection.params)
    models = [
        _bound(model, changes[model.recipe.name], data) if isinstance(model, _Unbound) else model
        for model in selection.models
    ]
    return replace(selection, models=models)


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


def _referenced(text: str) -> Source:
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


def _pickled(model: Any) -> Source:
    if custom.is_model(model) and isinstance(model, custom.Configurable):
        model = custom.unfitted_copy(model)  # What it has learned need not travel.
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


def _bound(model: _Unbound, changes: Mapping[str, Any], data: Dataset) -> OwnModel:
    source = model.backend.source
    classes = np.unique(data.y_train).tolist()
    shape = DataShape(data.x_train.shape[1], len(classes), data.image_shape)
    backend = custom.CustomBackend(source, shape, classes)
    with _users_code(model.recipe.name):
        if any(name.rpartition("__")[2] == "device" for name in changes):
            raise InputError("device is set for all models at once, by --device.")
        spec = ModelSpec(custom.FAMILY, changes, "cpu", seed=0, threads=1)
        target = source.load()
        built, left = backend.build(spec)
        library = "torch" if custom.is_module(built) else type(built).__module__.partition(".")[0]
        backend.devices = {custom.FAMILY: _devices(target, built, library)}
        backend.recorded = _recorded(source, target, built)
        backend.configured(built, left, spec)
    backend.packages = tuple(_distributions().get(library, ()))
    if library == "gpubench":
        backend.name = "native"
    elif backend.packages:
        backend.name = library
    return OwnModel(replace(model.recipe, params=backend.recorded), backend)


def _recorded(source: Source, target: Any, built: Any) -> dict[str, Any]:
    """Enough for `--resume` to notice another model under the same name."""
    recorded = {}
    if custom.is_module(built):
        taken = custom.factory_parameters(target)
        recorded = {name: v for name, v in custom.MODULE_TRAINING.items() if name not in taken}
    if custom.is_model(target) and isinstance(target, custom.Configurable):
        recorded |= target.get_params()
    if isinstance(source, InFile):
        recorded["source_sha256"] = source.digest
    return dict(as_json(recorded))


def _devices(target: Any, built: Any, library: str) -> tuple[str, ...]:
    """Only where we can put the model, or where it puts itself, so that a row is never wrong."""
    if custom.is_module(built):
        return devices.DEVICES
    if library == "cuml":
        return ("cuda",)
    if "device" in custom.factory_parameters(target):
        return ("cpu", "cuda")
    params = built.get_params() if isinstance(built, custom.Configurable) else {}
    own = [value for key, value in params.items() if key.rpartition("__")[2] == "device"]
    if fixed := [str(value) for value in own if value not in (None, "auto")]:
        return tuple(name for name in devices.DEVICES if name in fixed[0]) or ("cuda",)
    return ("cpu", "cuda") if own else ("cpu",)
