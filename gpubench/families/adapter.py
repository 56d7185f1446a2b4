"""Where a family meets a back end: how one library builds one kind of model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpubench.protocol import Estimator


@dataclass(frozen=True)
class ModelSpec:
    """All that an adapter needs to build one estimator."""

    family: str
    params: Mapping[str, Any]
    """Under the family's names. A family that needs images gets `image_shape` among them."""
    device: str
    seed: int
    threads: int
    categorical: tuple[int, ...] = ()
    """The columns that hold categories, as codes from 0 to 254. A gap or an unseen level is NaN."""


@dataclass(frozen=True)
class FitDetails:
    """What a library really did during a fit."""

    epochs: int | None = None
    history: Mapping[str, list[float]] = field(default_factory=dict)
    """Training `loss` and `accuracy` by epoch, where the library keeps them."""
    fallback: str | None = None
    """Why the library ran other code than its name suggests."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """What the library was given, under its own names."""


def own_parameters(estimator: Any) -> FitDetails:
    return FitDetails(params=estimator.get_params() if hasattr(estimator, "get_params") else {})


def given_arguments(estimator: Any) -> FitDetails:
    """For an estimator that translates its parameters during the fit, into `arguments_`."""
    return FitDetails(params=estimator.arguments_)


@dataclass(frozen=True)
class Adapter:
    build: Callable[[ModelSpec], Estimator]
    """Gives an unfitted estimator. Raises UnavailableError for a setting that the library lacks."""
    devices: tuple[str, ...] = ("cpu",)
    details: Callable[[Any], FitDetails] = own_parameters
    """Inspects an estimator that `build` gave, once it is fitted."""
