"""What a user's model is made of: the libraries that do its work, and where it can run."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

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
