"""What a network is and how it is trained, checked once for every engine and back end."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpubench.errors import InputError, unknown


@dataclass(frozen=True)
class Layers:
    """Random warps, convolutions with their ReLUs and pools, dropout, then dense layers."""

    hidden_layer_sizes: tuple[int, ...] = (100,)
    activation: str = "relu"
    conv_channels: tuple[int, ...] = ()
    kernel_sizes: tuple[int, ...] = ()
    pooling: str = "max"
    dropout: float = 0.0
    pool_sizes: tuple[int, ...] = (2,)
    """An entry for each convolution, or one that is given to them all."""
    shift: float = 0.0
    rotation: float = 0.0
    zoom: float = 0.0

    def __post_init__(self) -> None:
        for name in ("hidden_layer_sizes", "conv_channels", "kernel_sizes", "pool_sizes"):
            object.__setattr__(self, name, sizes(name, getattr(self, name)))
        _choice("activation", self.activation, ("identity", "relu", "logistic", "tanh"))
        _choice("pooling", self.pooling, ("max", "mean"))
        _fraction("dropout", self.dropout)
        _fraction("zoom", self.zoom)
        _number("shift", self.shift, "from 0 to 10,000", lambda pixels: 0 <= pixels <= 10_000)
        _number("rotation", self.rotation, "from 0 to 180", lambda degrees: 0 <= degrees <= 180)
        if any(size > 2 for size in self.pool_sizes):
            raise InputError(f"Each of pool_sizes must be 1 or 2, not {max(self.pool_sizes)}.")
        if len(self.pool_sizes) == 1:
            object.__setattr__(self, "pool_sizes", self.pool_sizes * len(self.conv_channels))
        for name in ("kernel_sizes", "pool_sizes"):
            if len(getattr(self, name)) != len(self.conv_channels):
                raise InputError(
                    f"conv_channels {self.conv_channels} and {name} {getattr(self, name)} "
                    "must have one entry for each convolution."
                )

    @property
    def warped(self) -> bool:
        return bool(self.shift or self.rotation or self.zoom)


@dataclass(frozen=True)
class Training:
    """The optimiser and the stopping rule, with scikit-learn's names and defaults."""

    loss: str = "log_loss"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    tol: float = 1e-4
    n_iter_no_change: float | None = 10
    loss_threshold: float | None = None
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        _choice("loss", self.loss, ("log_loss", "squared_error"))
        _choice("solver", self.solver, ("sgd", "adam"))
        _choice("learning_rate", self.learning_rate, ("constant", "one_cycle"))
        _count("max_iter", self.max_iter)
        if self.batch_size != "auto":
            _count("batch_size", self.batch_size)
        if self.n_iter_no_change not in (None, math.inf):
            _count("n_iter_no_change", self.n_iter_no_change)
        for name in ("momentum", "beta_1", "beta_2"):
            _fraction(name, getattr(self, name))
        for name in ("learning_rate_init", "epsilon"):
            _number(name, getattr(self, name), "above 0", lambda value: value > 0)
        for name in ("alpha", "tol", *(() if self.loss_threshold is None else ["loss_threshold"])):
            _number(name, getattr(self, name), "of at least 0", lambda value: value >= 0)
        for name in ("shuffle", "nesterovs_momentum"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")

    def batch_rows(self, n_rows: int) -> int:
        """The size of a full batch."""
        return min(200 if self.batch_size == "auto" else int(self.batch_size), n_rows)


def read_settings(params: Mapping[str, Any]) -> tuple[Layers, Training]:
    """Sort an estimator's parameters into the two groups. Others are left for the caller."""

    def pick(group: type[Layers | Training]) -> dict[str, Any]:
        return {field.name: params[field.name] for field in fields(group) if field.name in params}

    return Layers(**pick(Layers)), Training(**pick(Training))


def sizes(name: str, value: Any) -> tuple[int, ...]:
    """One positive integer or a sequence of them, as a tuple."""
    values = list(value) if isinstance(value, tuple | list | np.ndarray) else [value]
    for size in values:
        _count(f"Each of {name}", size)
    return tuple(int(size) for size in values)


def _choice(name: str, value: object, valid: Sequence[str]) -> None:
    if value not in valid:
        raise unknown(name, str(value), valid)


def _count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}.")


def _number(name: str, value: object, bounds: str, within: Callable[[float], bool]) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and within(float(value))):
        raise InputError(f"{name} must be a number {bounds}, not {value!r}.")


def _fraction(name: str, value: object) -> None:
    _number(name, value, "of at least 0 and below 1", lambda number: 0 <= number < 1)
