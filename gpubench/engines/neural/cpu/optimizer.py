"""The update of one block of a layer's weights."""

import numpy as np

from gpubench.engines.jit import routine
from gpubench.engines.machine import at
from gpubench.engines.neural.cpu.job import ADAM, NESTEROV, PLAIN_SGD
from gpubench.engines.neural.cpu.layout import Record
from gpubench.engines.simd import LANES, fma, load, sqrt, store, zeros
from gpubench.protocol import Array


@routine
def sum_partials(scratch: Array, layer: Record, block: Record, tasks: int, out: int) -> None:
    """Add up the tasks' gradients in order, whichever threads ran them."""
    start, stride = layer.partials + block.start * layer.stride, layer.partial_stride
    for offset in range(0, (block.stop - block.start) * layer.stride, LANES):
        sums = zeros(scratch, LANES)
        for task in range(tasks):
            sums += load(scratch, start + task * stride + offset, LANES)
        store(scratch, out + offset, sums)


@routine
def descend(
    weights: Array,
    shape: Record,
    layer: Record,
    block: Record,
    scratch: Array,
    gradient: int,
    options: Record,
    count: int,
    rate: float,
    epsilon: float,
) -> None:
    """Step along the block's gradient at `gradient`, from a batch of `count` rows."""
    stride, width, optimizer = layer.stride, layer.width, options.optimizer
    to_first, to_second = shape.moments, shape.moments + shape.parameters
    momentum, beta_1, beta_2 = options.momentum, options.beta_1, options.beta_2
    penalty = options.alpha / count
    for row in range(block.start, block.stop):
        decay = penalty if row < layer.inputs else 0.0
        start = layer.weights + row * stride
        to_gradient = gradient + (row - block.start) * stride - start
        for place in range(start, start + width, LANES):
            values = load(weights, place, LANES)
            move = fma(values, decay, load(scratch, place + to_gradient, LANES))
            if optimizer == ADAM:
                mean = fma(load(weights, place + to_first, LANES), beta_1, move * (1 - beta_1))
                square = load(weights, place + to_second, LANES)
                square = fma(square, beta_2, move * move * (1 - beta_2))
                store(weights, place + to_first, mean)
                store(weights, place + to_second, square)
                move = mean / (sqrt(square) + epsilon)
            elif optimizer != PLAIN_SGD:
                velocity = fma(load(weights, place + to_first, LANES), momentum, move)
                store(weights, place + to_first, velocity)
                move = fma(velocity, momentum, move) if optimizer == NESTEROV else velocity
            store(weights, place, fma(move, -rate, values))


@routine
def transpose(weights: Array, tables: Array, layer: Record, block: Record) -> None:
    """Copy the block to the transposed matrix, which the backward pass reads."""
    start, stop = block.start, min(block.stop, layer.inputs)
    stride, columns = layer.stride, layer.transposed_columns
    for output in range(layer.outputs):
        source, target = layer.weights + output, layer.transposed + output * layer.transposed_stride
        for row in range(start, stop):
            place = np.uint64(target + at(tables, columns + row))
            weights[place] = at(weights, source + row * stride)
