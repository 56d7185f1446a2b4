"""The update of one block of a layer's weights."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import routine
from gpubench.engines.machine import at
from gpubench.engines.neural.cpu.arena import Index, Struct
from gpubench.engines.neural.cpu.job import ADAM, NESTEROV, PLAIN_SGD, Batch, TrainingJob
from gpubench.engines.simd import LANES, fma, load, sqrt, store, zeros
from gpubench.protocol import Array


class Patch(NamedTuple):
    """Rows of weights. Those from `penalised` on are biases, which do not decay."""

    start: int
    rows: Index
    stride: Index
    width: int
    penalised: Index


@routine
def sum_partials(scratch: Array, layer: Struct, block: Struct, tasks: int, out: int) -> None:
    """Add up the tasks' gradients in order, whichever threads ran them."""
    start, stride = layer.partials + block.start * layer.stride, layer.partial_stride
    for offset in range(0, block.count * layer.stride, LANES):
        sums = zeros(scratch, LANES)
        for task in range(tasks):
            sums += load(scratch, start + task * stride + offset, LANES)
        store(scratch, out + offset, sums)


@routine
def descend(
    weights: Array,
    patch: Patch,
    parameters: int,
    scratch: Array,
    gradient: int,
    job: TrainingJob,
    batch: Batch,
) -> None:
    """Step along the patch's gradient. A weight's two moments follow it, `parameters` apart."""
    options, stride, width = job.options[0], patch.stride, patch.width
    rate, epsilon = job.scalars[batch.number, 0], job.scalars[batch.number, 1]
    to_first, to_second, to_gradient = parameters, 2 * parameters, gradient - patch.start
    momentum, beta_1, beta_2 = options.momentum, options.beta_1, options.beta_2
    optimizer, penalty = options.optimizer, options.alpha / batch.size
    for row in range(patch.rows):
        decay = penalty if row < patch.penalised else 0.0
        start = patch.start + row * stride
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
def transpose(weights: Array, tables: Array, layer: Struct, block: Struct) -> None:
    """Copy the block to the transposed matrix, which the backward pass reads."""
    start, stop = block.start, min(block.start + block.count, layer.inputs)
    stride, columns = layer.stride, layer.transposed_columns
    for output in range(layer.outputs):
        source, target = layer.weights + output, layer.transposed + output * layer.transposed_stride
        for row in range(start, stop):
            place = np.uint64(target + at(tables, columns + row))
            weights[place] = at(weights, source + row * stride)
