"""The back end of one user's model: any object with fit and predict, or any torch module."""

import copy
import inspect
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.backends.custom_sources import DataShape, Source
from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError, unknown
from gpubench.protocol import Estimator
from gpubench.recipes import RECIPES

FAMILY = "custom"
TRAINING_NAMES = frozenset(field.name for field in fields(Training))
MODULE_TRAINING = {k: v for k, v in RECIPES["cnn"].params.items() if k in TRAINING_NAMES}
"""A user's module is trained as the paper trains its CNN."""


@runtime_checkable
class Configurable(Protocol):
    """An estimator with scikit-learn's parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Any: ...


class CustomBackend(Backend):
    def __init__(self, source: Source, shape: DataShape, classes: Sequence[Any] = ()) -> None:
        self.name = FAMILY
        self.devices = {FAMILY: ("cpu",)}
        self.source, self.shape, self.classes = source, shape, classes
        self.recorded: Mapping[str, Any] = {}
        """The model's own settings as a case records them. Only changes to them are applied."""

    def make(self, spec: ModelSpec) -> Estimator:
        return self.configured(*self.build(spec), spec)

    def details(self, estimator: Any) -> FitDetails:
        if isinstance(estimator, Configurable):
            return FitDetails(params=estimator.get_params())
        if "torch" in sys.modules:
            from gpubench.backends.torch_loop import TorchClassifier

            if isinstance(estimator, TorchClassifier):
                return FitDetails(epochs=estimator.n_iter_, history=estimator.history_)
        return FitDetails()

    def build(self, spec: ModelSpec) -> tuple[Any, dict[str, Any]]:
        """A new estimator or module, and the changes that its factory did not take."""
        target = self.source.load()
        _seed_libraries(spec.seed)
        # By repr, since 1 and 1.0 are equal but mean a count and a share to scikit-learn.
        changes = {
            name: value
            for name, value in spec.params.items()
            if name not in self.recorded or repr(value) != repr(self.recorded[name])
        }
        if is_model(target):
            return unfitted_copy(target), changes
        named, offered = factory_parameters(target), {**_from_the_run(spec), **vars(self.shape)}
        open_ended = any(p.kind == p.VAR_KEYWORD for p in _signature(target))
        passed = {
            name: changes.pop(name)
            for name in list(changes)
            if name in named or (open_ended and name not in TRAINING_NAMES)
        }
        model = target(**{name: offered[name] for name in named & offered.keys()} | passed)
        if not is_model(model):
            raise InputError(
                f"It gave {type(model).__name__}, which has no fit and predict and is no torch "
                "module."
            )
        return model, changes

    def configured(self, model: Any, changes: Mapping[str, Any], spec: ModelSpec) -> Estimator:
        own = model.get_params() if isinstance(model, Configurable) else {}
        valid = TRAINING_NAMES if is_module(model) else own.keys()
        for name in changes.keys() - valid:
            raise unknown("parameter", name, {*valid, *factory_parameters(self.source.load())})
        if isinstance(model, Estimator):
            if isinstance(model, Configurable):
                model.set_params(**{**_left_open(own, spec), **changes})
                model.set_params(**_numbered_weights(model.get_params(), self.classes))
            return model
        from gpubench.backends.custom_torch import trainable

        return trainable(model, Training(**{**MODULE_TRAINING, **changes}), self.shape, spec)


def is_module(candidate: object) -> bool:
    """A torch module that leaves its training to us."""
    torch = sys.modules.get("torch")
    if torch is None or isinstance(candidate, Estimator):
        return False
    return isinstance(candidate, torch.nn.Module)


def is_model(candidate: object) -> bool:
    return not inspect.isclass(candidate) and (
        isinstance(candidate, Estimator) or is_module(candidate)
    )


def factory_parameters(target: Any) -> set[str]:
    """The keywords that `target` takes by name; none if it is a model already."""
    if is_model(target):
        return set()
    return {
        p.name for p in _signature(target) if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def _signature(factory: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(factory).parameters.values())


def unfitted_copy(model: Any) -> Any:
    if not isinstance(model, Configurable):
        return copy.deepcopy(model)
    from sklearn.base import clone

    return clone(model)


def _from_the_run(spec: ModelSpec) -> dict[str, Any]:
    return {
        "device": spec.device,
        "seed": spec.seed,
        "random_state": spec.seed,
        "threads": spec.threads,
        "n_jobs": spec.threads,
    }


def _left_open(params: Mapping[str, Any], spec: ModelSpec) -> dict[str, Any]:
    """The run's values for what an estimator, or a step of a pipeline, has not fixed itself."""
    run = _from_the_run(spec)
    names = {key: key.rpartition("__")[2] for key in params}
    return {
        key: run[name]
        for key, name in names.items()
        if name in ("device", "random_state", "n_jobs")
        and (params[key] is None or params[key] in ("auto", -1))
    }


def _numbered_weights(params: Mapping[str, Any], classes: Sequence[Any]) -> dict[str, Any]:
    """Each `class_weight` that names labels, keyed by the class numbers that the model is given."""
    numbers = {label: number for number, label in enumerate(classes)}
    numbered = {}
    for key, weights in params.items():
        if key.rpartition("__")[2] == "class_weight" and isinstance(weights, Mapping):
            for label in weights.keys() - numbers.keys():
                raise InputError(f"{key} names {label!r}, which is not a label of the data.")
            numbered[key] = {numbers[label]: weight for label, weight in weights.items()}
    return numbered


def _seed_libraries(seed: int) -> None:
    """For models that draw from a global generator."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
