"""The back end of one user's model: any object with fit and predict, or any torch module."""

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np

from gpubench import devices
from gpubench.backends import custom_identity
from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.backends.custom_input import takes_frame
from gpubench.backends.custom_kinds import (
    Configurable,
    factory_parameters,
    is_model,
    is_module,
    signature_of,
    unfitted_copy,
)
from gpubench.backends.custom_sources import InFile, ModelSource
from gpubench.engines.neural.settings import Training
from gpubench.errors import InputError, unknown
from gpubench.families import registry as families
from gpubench.families.base import DataShape, InputForm
from gpubench.families.own import OWN_MODELS
from gpubench.protocol import Estimator
from gpubench.results.store import as_json

FAMILY = OWN_MODELS.name
TRAINING_NAMES = frozenset(field.name for field in fields(Training))
MODULE_TRAINING = {k: v for k, v in families.recipe("cnn").params.items() if k in TRAINING_NAMES}
"""A user's module is trained as the paper trains its CNN."""
_ANY_SHAPE = DataShape(0, 0, None)


class CustomBackend(Backend):
    def __init__(
        self, source: ModelSource, shape: DataShape = _ANY_SHAPE, classes: Sequence[Any] = ()
    ) -> None:
        self.name = FAMILY
        self.devices = {FAMILY: devices.DEVICES}
        self.source, self.shape, self.classes = source, shape, classes
        self.recorded: Mapping[str, Any] = {}
        """The model's own settings as a case records them. Only changes to them are applied."""

    def for_data(
        self, shape: DataShape, classes: Sequence[Any], changes: Mapping[str, Any], is_encoded: bool
    ) -> Self:
        """Build the model once, to refuse a bad one now and to see what it is and where it runs."""
        if any(name.rpartition("__")[2] == "device" for name in changes):
            raise InputError("device is set for all models at once, by --device.")
        bound, target = type(self)(self.source, shape, classes), self.source.load()
        spec = ModelSpec(FAMILY, changes, "cpu", seed=0, threads=1)
        built, left = bound.build(spec)
        bound.name = custom_identity.backend_name(built) or FAMILY
        bound.packages = custom_identity.packages(built)
        bound.compiles = "native" in bound.name
        bound.devices = {FAMILY: custom_identity.usable_devices(target, built)}
        bound.form = InputForm.FRAME if takes_frame(target, built, is_encoded) else None
        bound.recorded = _recorded(self.source, target, built)
        bound.configured(built, left, spec)
        return bound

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
        open_ended = any(p.kind == p.VAR_KEYWORD for p in signature_of(target))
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


def _recorded(source: ModelSource, target: Any, built: Any) -> dict[str, Any]:
    """Enough for `--resume` to notice another model under the same name."""
    recorded = {}
    if is_module(built):
        taken = factory_parameters(target)
        recorded = {name: value for name, value in MODULE_TRAINING.items() if name not in taken}
    if is_model(target) and isinstance(target, Configurable):
        recorded |= target.get_params()
    if isinstance(source, InFile):
        recorded["source_sha256"] = source.digest
    return dict(as_json(recorded))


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
