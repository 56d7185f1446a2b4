"""Bounds the error that rounding leaves in a decision, from which each device picks its precision.

A decision is a sum of beta times kernel values. If no value of support vector j is off by more than
e_j, the decision is off by at most the sum of |beta_j| e_j. Roundings are nearly independent, so it
is almost never off by more than the root of the sum of their squares. Both must be small.

The forms of the data are tried from the fastest to the most precise. A pair of classes moves on to
the next as soon as its betas grow too large, and a prediction takes the first that is enough.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpubench.engines.grid import LEVELS, Grid
from gpubench.engines.svm.model import MOST_ERROR, Kernel, sample_of
from gpubench.errors import InputError
from gpubench.protocol import Array

_WORST_CASE_FACTOR = 100
"""The plain sum of the errors may be this many times what is allowed for the likely error."""
_LAST_RESORT_ERROR = 0.05
"""With no more precise form left, a twentieth of the margin is still of use."""
_CODE_ROUNDING = 2.0**-48
"""Products of codes are exact, but for the few float64 operations that scale them."""
_FLOAT32_RANGE = 1e-24, 1e30
"""Squared lengths and kernel values between these stay clear of underflow and overflow."""


@dataclass(frozen=True)
class Form:
    """Kernel values in the float type `values`, from codes on `grid` or else from such floats."""

    values: type
    grid: Grid | None = None

    @property
    def is_last(self) -> bool:
        return self == MOST_PRECISE

    def takes_differences(self, kernel: Kernel) -> bool:
        """Whether distances are summed feature by feature, so that no long rows cancel in them."""
        return self.is_last and kernel.name == "rbf"


MOST_PRECISE = Form(np.float64)


def forms(grid: Grid | None) -> list[Form]:
    """Fastest first, for data that lies on `grid`, or on none."""
    exact = [Form(np.float64, grid)] if grid else []
    return [Form(np.float32, grid), *exact, MOST_PRECISE]


def count_summands(rows: Any, origin: Any) -> int:
    """About the most terms of a dot product that are not zero. For arrays or tensors."""
    return int((sample_of(rows) != origin).sum(1).max())


def combine_errors(sum_of_squares: Any, plain_sum: Any) -> Any:
    """The error of decisions, from those sums over their |beta_j| e_j. For arrays or tensors."""
    return (sum_of_squares**0.5).clip(min=plain_sum / _WORST_CASE_FACTOR)


def decision_errors(beta: Any, gradient: Any, value_errors: Any) -> Any:
    """One for each pair, whose rows lie along the last axis. Not finite after an overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        each = abs(beta) * value_errors
        return combine_errors((each * each).sum(-1), each.sum(-1)) + 0 * gradient.sum(-1)


@dataclass(frozen=True, eq=False)
class Bound:
    """How far the kernel values of some rows may be off, in one form."""

    kernel: Kernel
    form: Form
    summands: int
    squared_lengths: Array
    """Of the rows as they are multiplied."""

    @cached_property
    def _typical(self) -> float:
        return float(self.squared_lengths.mean())

    @cached_property
    def value_errors(self) -> Array:
        """Each row's e_j: against any row for RBF, else against rows of typical length."""
        kernel, form, squares = self.kernel, self.form, self.squared_lengths
        unit = float(np.finfo(form.values).eps) / 2
        # The roundings of a long sum add up like a random walk.
        product = _CODE_ROUNDING if form.grid else unit * (2 + self.summands**0.5 / 2)
        snap = _distance_to_levels(form.grid) if form.grid else 0.0
        if form.takes_differences(kernel):
            return np.full(len(squares), product)
        with np.errstate(over="ignore", invalid="ignore"):
            if kernel.name == "rbf":
                # The exponent's error counts only near the row itself, where the kernel is not 0.
                errors = 2 * unit + 2 * kernel.gamma**0.5 * snap
                errors += product * (2 * kernel.gamma * squares + np.sqrt(kernel.gamma * squares))
                largest = np.ones(1)
            else:
                other = np.sqrt(np.maximum(squares, self._typical))
                dots = kernel.gamma * np.sqrt(squares) * other
                base = dots + abs(kernel.coef0)
                slope = kernel.degree * base ** max(kernel.degree - 1, 0)
                largest = base**kernel.degree
                errors = unit * largest + slope * (product * dots + 2 * kernel.gamma * snap * other)
        in_float32 = [largest] if form.grid else [largest, squares]
        fits = form.values is np.float64 or all(map(_within_float32, in_float32))
        return errors if fits else np.full(len(squares), np.inf)

    @property
    def kernel_is_narrow(self) -> bool:
        """Whether most unseen rows get kernel values near 0, and so just the intercept."""
        return self.kernel.name == "rbf" and self.kernel.gamma * self._typical > 2

    def admits(self, errors: Array, allowed: Any) -> Array:
        """Which pairs may stay in this form. In the last one, all must."""
        if not self.form.is_last:
            return errors <= allowed  # type: ignore[no-any-return]
        if not np.isfinite(errors).all():
            raise overflow()
        if (errors > _LAST_RESORT_ERROR).any():
            raise InputError(
                "The kernel's values times C are too large for float64, so rounding would decide "
                "the classes. Standardise X, or lower C, gamma or the degree."
            )
        return np.ones_like(errors, bool)

    def reach(self, error: float, allowed: float) -> float:
        """The largest squared length of a row to predict in this form; negative if there is none.

        `error` is that of the decisions, with the rows of this bound as the support vectors.
        """
        if self.form.is_last:
            return np.inf
        if not error <= allowed:
            return -1.0
        if self.kernel.name == "rbf":
            return np.inf if self.form.grid else _FLOAT32_RANGE[1]
        # A row that is t times as long has up to t**degree times the error, and the values.
        headroom = min(allowed / error, 1e6) if error else 1.0
        longest = self._typical * headroom ** (2 / max(self.kernel.degree, 1))
        return min(float(longest), _FLOAT32_RANGE[1])


def allowed_error(tol: float) -> float:
    """About what stopping at `tol` changes in a decision, but never more than at the default."""
    return min(2 * tol, MOST_ERROR)


def overflow() -> InputError:
    return InputError("The kernel's values overflow. Scale X, or lower gamma or the degree.")


def _distance_to_levels(grid: Grid) -> float:
    """A code stands for a number that may lie a rounding away from its level."""
    return float(abs(grid.values - grid.offset - grid.step * np.arange(LEVELS)).max())


def _within_float32(values: Array) -> bool:
    return bool(_FLOAT32_RANGE[0] < values.mean() and values.max() < _FLOAT32_RANGE[1])
