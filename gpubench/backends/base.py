"""What an adapter for a library provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpubench.protocol import Estimator


@dataclass(frozen=True)
class ModelSpec:
    """All that an adapter needs to build one estimator."""

    family: str
    params: Mapping[str, Any]
    """Under the names of our own estimators. The CNN's include `image_shape`."""
    device: str
    seed: int
    threads: int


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


class Backend(ABC):
    """One library. Importing its module must not import the library."""

    name: str
    devices: Mapping[str, tuple[str, ...]]
    """The devices that it supports, by model family."""
    packages: tuple[str, ...] = ()
    """The distributions whose versions belong in a result."""

    def unavailable(self, family: str, device: str) -> str | None:
        """Why the library cannot run here and what to install, or None. The device exists."""
        return None

    @abstractmethod
    def make(self, spec: ModelSpec) -> Estimator:
        """An unfitted estimator. Raises UnavailableError for a setting the library lacks."""

    def details(self, estimator: Any) -> FitDetails:
        """Inspect a fitted estimator that `make` built."""
        return FitDetails()
