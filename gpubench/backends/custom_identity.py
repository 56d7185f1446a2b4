"""What a user's model is made of: its libraries, where it can run, and what input it takes."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from gpubench import devices
from gpubench.backends.custom_kinds import Configurable, factory_parameters, is_module
from gpubench.protocol import Estimator

_distributions = cache(metadata.packages_distributions)


def backend_name(model: Any) -> str | None:
    """The libraries of the innermost models, or None if one of those is the user's own code.

    scikit-learn counts only where it is alone, since its searches and pipelines wrap any model.
    """
    libraries = _predicting_libraries(model)
    if not all(library == "gpubench" or library in _distributions() for library in libraries):
        return None
    names = ["native" if name == "gpubench" else name for name in libraries if name != "sklearn"]
    return "+".join(sorted(names)) or "sklearn"


def packages(model: Any) -> tuple[str, ...]:
    """The distributions of all its parts and of the classes that they derive from."""
    modules = (kind.__module__ for part in _parts(model) for kind in type(part).__mro__)
    libraries = dict.fromkeys(module.partition(".")[0] for module in modules)
    return tuple(name for library in libraries for name in _distributions().get(library, ()))


def usable_devices(target: Any, built: Any) -> tuple[str, ...]:
    """Only where we can put the model, or where it puts itself, so that a row is never wrong."""
    if is_module(built):
        return devices.DEVICES
    if "cuml" in _predicting_libraries(built):
        return ("cuda",)
    if "device" in factory_parameters(target):
        return ("cpu", "cuda")
    params = built.get_params() if isinstance(built, Configurable) else {}
    own = [value for key, value in params.items() if key.rpartition("__")[2] == "device"]
    if fixed := [str(value) for value in own if value not in (None, "auto")]:
        return tuple(name for name in devices.DEVICES if name in fixed[0]) or ("cuda",)
    return ("cpu", "cuda") if own else ("cpu",)


def takes_frame(target: Any, built: Any) -> bool:
    """Whether it says so itself, or starts with a step that picks columns or encodes text."""
    for owner in (built, target):
        if (said := getattr(owner, "takes_frame", None)) is not None:
            return bool(said)
    first = built
    while inner := _first_inner(first):
        (first,) = inner
    if not hasattr(first, "transform"):
        return False
    if branches := getattr(first, "transformer_list", None):
        return any(takes_frame(None, branch) for _, branch in branches)
    if isinstance(getattr(first, "transformers", None), list | tuple):
        return any(_selects_by_name(columns) for *_, columns in first.transformers)
    tags = first.__sklearn_tags__().input_tags if hasattr(first, "__sklearn_tags__") else None
    return tags is not None and bool(tags.categorical or tags.string)


def _first_inner(model: Any) -> list[Any]:
    """The first step of a pipeline, or what a search or a calibration wraps, if there is one."""
    if isinstance(steps := getattr(model, "steps", None), list):
        return [step for _, step in steps if step not in (None, "passthrough")][:1]
    params = model.get_params(deep=False) if isinstance(model, Configurable) else {}
    if isinstance(members := params.get("estimators"), list):
        return [member for _, member in members[:1]]
    return [params["estimator"]] if hasattr(params.get("estimator"), "fit") else []


def _selects_by_name(columns: Any) -> bool:
    if isinstance(columns, slice):
        columns = [columns.start, columns.stop]
    return callable(columns) or any(isinstance(column, str) for column in np.ravel(columns))


def _predicting_libraries(model: Any) -> set[str]:
    if is_module(model):
        return {"torch"}
    predictors = [part for part in _parts(model) if isinstance(part, Estimator)]
    innermost = [
        predictor
        for predictor in predictors
        if not any(isinstance(part, Estimator) for part in list(_parts(predictor))[1:])
    ]
    # A library's own wrapper does work too, as a bagging or a calibration does.
    outer = {_library(part) for part in predictors} & _distributions().keys()
    return {_library(part) for part in innermost} | outer


def _library(part: Any) -> str:
    return str(type(part).__module__).partition(".")[0]


def _parts(value: Any) -> Iterator[Any]:
    """`value` if it is a model or a transformer, and then all those among its parameters."""
    if isinstance(value, Mapping | list | tuple) and not isinstance(value, Estimator):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _parts(item)
    elif not isinstance(value, type) and (hasattr(value, "fit") or is_module(value)):
        yield value
        if isinstance(value, Configurable):
            yield from _parts(value.get_params(deep=False))
