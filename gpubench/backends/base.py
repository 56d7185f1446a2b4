"""What a library provides: an adapter for each family, and the handling of its device."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from gpubench import devices
from gpubench.backends.compilers import Compilation, watching_numba_and_triton
from gpubench.data.dataset import InputForm
from gpubench.families.adapter import Adapter, FitDetails, ModelSpec
from gpubench.protocol import Estimator

__all__ = ["Adapter", "Backend", "FitDetails", "ModelSpec"]


class Backend:
    """One library. Importing its module must not import the library.

    A subclass gives `adapters`, or else `devices` and `make`.
    """

    name: str
    adapters: Mapping[str, Adapter] = {}
    """By family."""
    packages: tuple[str, ...] = ()
    """The distributions whose versions belong in a result."""
    compiles = False
    """Whether a first use on the CPU may take minutes, which a time-out must allow for."""
    is_gpu_peer = False
    """Whether a run that names no back ends includes it on a GPU."""
    form: InputForm | None = None
    """For a user's model, which has no family to say how it wants its rows."""

    @cached_property
    def devices(self) -> Mapping[str, tuple[str, ...]]:
        """The devices that it supports, by family."""
        return {family: adapter.devices for family, adapter in self.adapters.items()}

    def unavailable(self, family: str, device: str) -> str | None:
        """Why the library cannot run here and what to install, or None. The device exists."""
        return None

    def make(self, spec: ModelSpec) -> Estimator:
        """An unfitted estimator. Raises UnavailableError for a setting the library lacks."""
        return self.adapters[spec.family].build(spec)

    def details(self, estimator: Any) -> FitDetails:
        """Inspect a fitted estimator that an overriding `make` built."""
        return FitDetails()

    def inspect(self, family: str, estimator: Any) -> FitDetails:
        """What the library did to fit `estimator`."""
        adapter = self.adapters.get(family)
        return adapter.details(estimator) if adapter else self.details(estimator)

    def compiles_for_row_count(self, params: Mapping[str, Any], device: str) -> bool:
        """Whether its compiled code serves one number of rows only, so a warm-up needs them all."""
        return False

    def start(self, device: str) -> None:
        """Create the device's context, so that no fit pays for it."""
        if device != "cpu":
            import torch

            torch.zeros(1, device=device)

    def synchronize(self, device: str) -> None:
        """Wait for all the work that is queued on `device`."""
        devices.synchronize(device)

    def release(self, device: str) -> None:
        """Give back the device memory that is kept for reuse."""
        if device != "cpu":
            getattr(sys.modules["torch"], device).empty_cache()
            if cupy := sys.modules.get("cupy"):
                cupy.get_default_memory_pool().free_all_blocks()

    def watching_compilers(self) -> AbstractContextManager[Compilation]:
        """Adds up the time that goes on compiling or loading code within the block."""
        return watching_numba_and_triton()
