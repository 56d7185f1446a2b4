"""What a family of models tells the rest of gpubench. Importing a family must import no library."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar

from gpubench.data.dataset import InputForm
from gpubench.errors import InputError, unknown
from gpubench.families.adapter import Adapter
from gpubench.families.space import LogUniform, SearchSpace

__all__ = [
    "Adapter",
    "DataShape",
    "Family",
    "InputForm",
    "LogUniform",
    "Params",
    "ParityRule",
    "Recipe",
    "Rehearsal",
    "SearchSpace",
]

Params = Mapping[str, Any]

_SET_BY_THE_RUN = {
    "device": "--device",
    "n_jobs": "--threads (in Python, `threads`)",
    "random_state": "--seed (in Python, `seed`)",
    "image_shape": "--image-shape",
}


class ParityRule(Enum):
    """When two back ends count as having trained the same model."""

    SAME_ANSWERS = auto()
    """The problem has one solution, so the predictions themselves must agree."""
    AVERAGED = auto()
    """The accuracies must agree. The model is an ensemble, which evens out the luck of a seed."""
    SEEDED = auto()
    """The accuracies must agree, but for the luck of a seed."""


@dataclass(frozen=True)
class DataShape:
    """What a model may know of the data before it is fitted."""

    n_features: int
    n_classes: int
    image_shape: tuple[int, int, int] | None


@dataclass(frozen=True)
class Rehearsal:
    """A short fit that runs the same code as the real one."""

    params: Params
    batch_rows: int | None = None
    """Kernels are chosen by shape, so a model that trains in batches must see the real ones."""


class Family:
    """A kind of model. Its parameters mean the same on every back end, which translates them."""

    name = ""
    """Set by the registry."""
    recipes: ClassVar[Mapping[str, Params]] = {}
    """Named settings, which `--model` chooses from."""
    train_fractions: ClassVar[Mapping[str, float]] = {}
    """For a recipe that sees only this leading share of the training rows."""
    reference = "sklearn"
    """The back end that the others are checked against, and the default where we have no engine."""
    parity = ParityRule.SEEDED
    quick_changes: ClassVar[Params] = {}
    """For `doctor --check`, where the first recipe would take long even on few rows."""
    quickest: ClassVar[Sequence[str]] = ("native",)
    """Back ends in order of speed. A search uses the first that can run, or else the reference."""
    needs_images = False
    form = InputForm.NUMBERS
    """How all its back ends are given the rows of a table."""
    adapters: ClassVar[Mapping[str, Adapter]] = {}
    """By back end: how one that has never heard of this family builds it."""

    def template(self) -> Any:
        """An estimator whose parameters, and the checks on their values, are the family's."""
        raise NotImplementedError(f"The family {self.name!r} must define template().")

    def parameter_names(self) -> Collection[str]:
        return self.template().get_params().keys() - _SET_BY_THE_RUN.keys()  # type: ignore[no-any-return]

    def check(self, params: Params, changed: Collection[str]) -> None:
        """Raise ValueError or TypeError for a bad name among `changed`, or for any bad value."""
        valid = self.parameter_names()
        for name in changed:
            if name in _SET_BY_THE_RUN:
                raise InputError(f"{name} is not part of a recipe; use {_SET_BY_THE_RUN[name]}.")
            if name not in valid:
                raise unknown("parameter", name, valid)
        self.template().set_params(**params)._validate_params()

    def with_images(self, params: Params, image_shape: object) -> Params:
        return {**params, "image_shape": image_shape} if self.needs_images else params

    def unsuited(self, params: Params, shape: DataShape) -> str | None:
        """Why such a model cannot learn from the data. Raises where the parameters are to blame."""
        if self.needs_images and shape.image_shape is None:
            return f"{self.name} needs images; if these rows are, give --image-shape"
        return None

    def search_space(self, spread: float) -> SearchSpace | None:
        """What `--tune` tries, if anything. `spread` is the sum of the features' variances."""
        return None

    def rehearsal(self, params: Params, n_rows: int) -> Rehearsal:
        """The warm-up for a fit on `n_rows`. It gets only a few hundred of them."""
        return Rehearsal(params)


@dataclass(frozen=True)
class Recipe:
    name: str
    family: Family
    params: Params
    train_fraction: float = 1.0
    """The model sees only this leading share of the training rows."""
