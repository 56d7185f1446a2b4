"""The impurity of one side of a split: its Gini impurity, or its entropy in bits, times its weight.

A side is a running pair (weight, term) to which classes are added one by one. It comes in two
forms: float32 vectors with a threshold in each lane, and float64 numbers for one threshold.
"""

import numpy as np

from gpubench.engines import simd
from gpubench.engines.forest.model import GINI
from gpubench.engines.jit import step
from gpubench.engines.simd import Vector
from gpubench.protocol import Array

_TINY = 1e-30
_ROOT_HALF = 0x3F3504F3
"""The bits of float32 sqrt(1/2)."""
_LOG2_SCALE = 2 / np.log(2)


@step
def log2(x: Vector) -> Vector:
    """Finite at 0, so that x log2(x) is 0 there."""
    bits = simd.bitcast(x, np.int32)
    exponent = (bits - _ROOT_HALF) >> 23
    mantissa = simd.bitcast(bits - (exponent << 23), np.float32)
    # ln m = 2 atanh((m - 1) / (m + 1)), whose series is short for m within sqrt(2) of 1.
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = simd.fma(simd.fma(simd.fma(square, 1 / 7, 1 / 5), square, 1 / 3), square, 1)
    return simd.fma(ratio * _LOG2_SCALE, series, simd.convert(exponent, np.float32))


@step
def add_class(criterion: int, weight: Vector, term: Vector, own: Vector) -> tuple[Vector, Vector]:
    if criterion == GINI:
        # Products of unlike classes, rather than squares: nothing cancels, so float32 is enough.
        return weight + own, simd.fma(own, weight, term)
    return weight + own, term + own * log2(own)


@step
def impurity(criterion: int, weight: Vector, term: Vector) -> Vector:
    if criterion == GINI:
        return (term + term) / simd.maximum(weight, _TINY)
    return weight * log2(weight) - term


@step
def _times_log2(x: float) -> float:
    return x * np.log2(x) if x > 0 else 0.0


@step
def add_weight(
    criterion: int, side: tuple[float, float], before: float, added: float
) -> tuple[float, float]:
    """The side after a class's weight in it has grown from `before` by `added`."""
    weight, term = side
    if criterion == GINI:
        return weight + added, term + added * (weight - before)
    return weight + added, term + (_times_log2(before + added) - _times_log2(before))


@step
def side_of(criterion: int, by_class: Array) -> tuple[float, float]:
    side = 0.0, 0.0
    for weight in by_class:
        side = add_weight(criterion, side, 0.0, np.float64(weight))
    return side


@step
def side_impurity(criterion: int, side: tuple[float, float]) -> float:
    weight, term = side
    return 2 * term / weight if criterion == GINI else _times_log2(weight) - term


@step
def split_information(one_side: float, weight: float) -> float:
    """The entropy of which side a row goes to, times the weight. Never zero."""
    sides = _times_log2(one_side) + _times_log2(weight - one_side)
    return max(_times_log2(weight) - sides, _TINY)
