"""Scaling to float32, decided and fitted on the training rows alone."""

import numpy as np

from gpubench.errors import InputError
from gpubench.protocol import Array

SCALES = ("auto", "pixels", "standard", "none")
DESCRIPTIONS = {
    "pixels": "divided by 255",
    "standard": "standardised on the training rows",
    "none": "not scaled",
}
_BLOCK_VALUES = 2**20
_DARK = 16
"""Pixels that never pass this are on another scale than 0 to 255."""


def choose_scale(x_train: Array, x_test: Array, pixels: bool) -> str:
    """What `auto` means for this data."""
    if not pixels or x_train.min() < 0:
        return "standard"
    train_top, test_top = x_train.max(), x_test.max()
    low, high = sorted((train_top, test_top))
    if 0 < low <= 1 and high > _DARK:
        raise InputError(
            f"The training pixels reach {train_top:g} and the test pixels {test_top:g}. "
            "Save both on one scale, or choose with --scale."
        )
    return "none" if train_top <= 1 else "pixels" if _DARK < train_top <= 255 else "standard"


def apply_scale(x_train: Array, x_test: Array, scale: str) -> tuple[Array, Array]:
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == "standard":
            mean, deviation = _moments(x_train)
            train, test = (_standardised(x, mean, deviation) for x in (x_train, x_test))
        else:
            divisor = np.float32(255 if scale == "pixels" else 1)
            train, test = (
                np.divide(x, divisor, dtype=np.float32, order="C") for x in (x_train, x_test)
            )
    for raw, scaled in ((x_train, train), (x_test, test)):
        if raw.dtype.kind == "f" and not np.isfinite([scaled.min(), scaled.max()]).all():
            feature = int(np.isfinite(scaled).all(axis=0).argmin()) + 1
            raise InputError(f"Feature {feature} is too large for float32. Rescale or drop it.")
    return train, test


def _blocks(x: Array) -> list[slice]:
    """Runs of rows small enough that their float64 copies cost no memory to speak of."""
    step = max(1, _BLOCK_VALUES // x.shape[1])
    return [slice(start, start + step) for start in range(0, len(x), step)]


def _moments(x: Array) -> tuple[Array, Array]:
    mean = x.mean(axis=0, dtype=np.float64)
    squares = np.sum([np.square(x[rows] - mean).sum(axis=0) for rows in _blocks(x)], axis=0)
    # Rounding in the mean would give a constant feature a tiny deviation, and then huge values.
    constant = x.min(axis=0) == x.max(axis=0)
    return np.where(constant, x[0], mean), np.where(constant, 1.0, np.sqrt(squares / len(x)))


def _standardised(x: Array, mean: Array, deviation: Array) -> Array:
    scaled = np.empty(x.shape, np.float32)
    for rows in _blocks(x):
        scaled[rows] = (x[rows] - mean) / deviation
    return scaled
