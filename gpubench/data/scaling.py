"""Scaling to float32, decided and fitted on the training rows alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpubench.data.part import Matrix, blocks, dense, in_threads, runs_of_rows
from gpubench.errors import InputError
from gpubench.protocol import Array

SCALES = ("auto", "pixels", "standard", "none")
DESCRIPTIONS = {
    "pixels": "divided by 255",
    "standard": "standardised on the training rows",
    "none": "not scaled",
}
_DARK = 16
"""Pixels that never pass this are on another scale than 0 to 255."""
_SUMMED_VALUES = 2**20
"""Another number would change last digits, and so the checksum by which runs know their data."""


def choose_scale(x_train: Matrix, x_test: Matrix, pixels: bool) -> str:
    """What `auto` means for this data."""
    if not pixels or _extreme(np.fmin, x_train) < 0:
        return "standard"
    train_top, test_top = _extreme(np.fmax, x_train), _extreme(np.fmax, x_test)
    low, high = sorted((train_top, test_top))
    if 0 < low <= 1 and high > _DARK:
        raise InputError(
            f"The training pixels reach {train_top:g} and the test pixels {test_top:g}. "
            "Save both on one scale, or choose with --scale."
        )
    return "none" if train_top <= 1 else "pixels" if _DARK < train_top <= 255 else "standard"


def _extreme(which: np.ufunc, x: Matrix) -> float:
    """Of all values but the gaps."""
    if not isinstance(x, np.ndarray):
        return float(which.reduce(x.data, initial=0))
    of_integers = np.minimum if which is np.fmin else np.maximum  # Ten times as fast.
    return float((which if x.dtype.kind == "f" else of_integers).reduce(x, axis=None))


@dataclass(frozen=True, eq=False)
class Scaler:
    scale: str
    mean: Array | None = None
    deviation: Array | None = None

    def apply(self, x: Array, out: Array) -> None:
        """Too large a value comes out infinite."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.mean is None or self.deviation is None:
                divisor = np.float32(255 if self.scale == "pixels" else 1)
                np.divide(x, divisor, dtype=np.float32, out=out)
            else:
                np.divide(x - self.mean, self.deviation, out=out)


def fit_scaler(x: Matrix, scale: str) -> Scaler:
    if scale != "standard":
        return Scaler(scale)
    rows, first = x.shape[0], dense(x[:1])[0]
    with np.errstate(over="ignore"):
        mean = np.asarray(x.sum(axis=0, dtype=np.float64)).ravel() / rows

    def squares_of(run: slice) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            centred = dense(x[run]) - mean
            return np.asarray(np.square(centred, out=centred).sum(axis=0))

    squares = sum(in_threads(squares_of, runs_of_rows(x, _SUMMED_VALUES)))
    varies = np.zeros(x.shape[1], bool)
    for _, block in blocks(x):
        varies |= (block != first).any(axis=0)
        if varies.all():
            break
    # Rounding in the mean would give a constant feature a tiny deviation, and then huge values.
    deviation = np.sqrt(squares / rows)
    return Scaler(scale, np.where(varies, mean, first), np.where(varies, deviation, 1.0))
