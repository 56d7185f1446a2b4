"""Activations and dropout, on a few consecutive rows of their buffers."""

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.engines.neural.cpu.arena import Index, Struct
from gpubench.engines.simd import LANES, Vector, exp, iota, load, store, where
from gpubench.protocol import Array

IDENTITY, RELU, LOGISTIC, TANH = range(4)
ACTIVATIONS = {"identity": IDENTITY, "relu": RELU, "logistic": LOGISTIC, "tanh": TANH}


@step
def relu(values: Vector) -> Vector:
    # This way round a NaN stays one, so a diverged network shows in its loss.
    return where(values < 0, 0, values)


@routine
def activate(scratch: Array, buffer: Struct, row: Index, count: int, activation: int) -> None:
    for index in range(row, row + count):
        start = buffer.values + index * buffer.stride
        for place in range(start, start + buffer.width, LANES):
            values = load(scratch, place, LANES)
            if activation == RELU:
                values = relu(values)
            elif activation == LOGISTIC:
                values = 1 / (1 + exp(0 - values))
            elif activation == TANH:
                values = 1 - 2 / (1 + exp(2 * values))
            store(scratch, place, values)


@routine
def differentiate(
    scratch: Array, buffer: Struct, row: Index, count: int, activation: int, gain: float
) -> None:
    """Multiply the deltas by the activation's slope, which its output gives, and by `gain`."""
    to_deltas = buffer.deltas - buffer.values
    for index in range(row, row + count):
        start = buffer.values + index * buffer.stride
        for place in range(start, start + buffer.width, LANES):
            values, deltas = load(scratch, place, LANES), load(scratch, place + to_deltas, LANES)
            if activation == RELU:
                deltas = where(values > 0, deltas, 0)
            elif activation == LOGISTIC:
                deltas *= values * (1 - values)
            elif activation == TANH:
                deltas *= 1 - values * values
            store(scratch, place + to_deltas, deltas * gain)


@step
def _scramble(bits: Vector) -> Vector:
    """Chris Wellons's lowbias32 hash of each uint32 lane."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return bits ^ (bits >> 16)


@routine
def drop(scratch: Array, start: int, layer: Struct, key: int, rate: float) -> None:
    """Dropout on one image's pooled maps. The mask is a hash of `key` and each value's index."""
    threshold, gain = int(rate * 2**32), 1 / (1 - rate)
    lanes = iota(np.uint32, LANES)
    salt = _scramble(_scramble(lanes * 0 + (key >> 32)) ^ key)
    for position in range(layer.positions):
        for channel in range(0, layer.width, LANES):
            place = start + position * layer.width + channel
            draws = _scramble(_scramble(lanes + (position * layer.outputs + channel)) ^ salt)
            store(scratch, place, where(draws < threshold, 0, load(scratch, place, LANES) * gain))
