"""The forward and backward passes of a few rows, which is one thread's task."""

from typing import NamedTuple

import numpy as np

from gpubench.engines.jit import routine, section, step
from gpubench.engines.neural.cpu.arena import Flag, Index, Struct
from gpubench.engines.neural.cpu.convolution import (
    add_first_gradient,
    convolve,
    propagate,
    transpose_gradient,
)
from gpubench.engines.neural.cpu.dense import RELU, activate, differentiate
from gpubench.engines.neural.cpu.layout import WINDOW, Net
from gpubench.engines.neural.cpu.product import Operand, clear, multiply, multiply_one_row


class Share(NamedTuple):
    """`n_rows` rows of the batch from `first` on, in the hands of `thread`."""

    thread: Index
    first: int
    n_rows: int


@step
def first_row(buffer: Struct, shape: Struct, share: Share) -> int:
    row: int = share.thread * shape.task_rows if buffer.private else share.first
    return row


@routine
def forward_convolutions(net: Net, share: Share) -> None:
    shape = net.shape[0]
    work = shape.work + share.thread * shape.work_stride
    for index in range(shape.convolutions):
        layer, source, target = net.layers[index], net.buffers[index], net.buffers[index + 1]
        # Only the input has blank regions: biases fill them in the later maps.
        lists = -1 if index else shape.lists + share.thread * shape.lists_stride
        for row in range(share.n_rows):
            image = source.values + (first_row(source, shape, share) + row) * source.stride
            out = target.values + (first_row(target, shape, share) + row) * target.stride
            routes = layer.routes + (share.thread * shape.task_rows + row) * target.stride
            mean = shape.mean_pooling != 0
            convolve(
                net.scratch, net.tables, net.weights, layer, image, out, routes, work, lists, mean
            )


@routine
def forward_dense(net: Net, share: Share, first_is_done: Flag) -> None:
    """From the first dense layer to the logits."""
    shape = net.shape[0]
    for index in range(shape.convolutions, shape.layers):
        layer, source, target = net.layers[index], net.buffers[index], net.buffers[index + 1]
        row = first_row(target, shape, share)
        if index or not first_is_done:
            rows = source.rows + first_row(source, shape, share)
            inputs = Operand(source.values, rows, share.n_rows, source.columns, layer.inputs + 1)
            out = target.values + row * target.stride
            operands = (net.scratch, net.tables, inputs, net.weights, layer.weights)
            if share.n_rows == 1:
                multiply_one_row(*operands, out, layer.stride, layer.width, np.bool_(False))
            else:
                multiply(*operands, out, layer.stride, layer.width, np.bool_(False))
        if index + 1 < shape.layers:
            activate(net.scratch, target, row, share.n_rows, shape.activation)


@section
def backward_dense(net: Net, share: Share, dropout: float) -> None:
    """Carry the deltas from the logits down to the first layer's output, or the last pool's."""
    shape = net.shape[0]
    for index in range(shape.layers - 1, max(shape.convolutions, 1) - 1, -1):
        layer, source, target = net.layers[index], net.buffers[index], net.buffers[index + 1]
        deltas = Operand(
            target.deltas, target.rows + share.first, share.n_rows, target.columns, layer.outputs
        )
        out = source.deltas + share.first * source.stride
        multiply(
            net.scratch,
            net.tables,
            deltas,
            net.weights,
            layer.transposed,
            out,
            source.stride,
            source.width,
            np.bool_(False),
        )
        # A pooled value that was dropped is zero, so the ReLU's slope is dropout's mask too.
        pooled = index == shape.convolutions
        activation, gain = (RELU, 1 / (1 - dropout)) if pooled else (shape.activation, 1.0)
        differentiate(net.scratch, source, share.first, share.n_rows, activation, gain)


@section
def backward_convolutions(net: Net, share: Share) -> None:
    """Sum the rows' gradients of each convolution into this task's own partial gradient."""
    scratch, tables, shape = net.scratch, net.tables, net.shape[0]
    work = shape.work + share.thread * shape.work_stride
    lists = shape.lists + share.thread * shape.lists_stride
    part = 1 / WINDOW if shape.mean_pooling else 1.0
    for index in range(shape.convolutions - 1, -1, -1):
        layer, source, target = net.layers[index], net.buffers[index], net.buffers[index + 1]
        partial = layer.partials + share.first // shape.task_rows * layer.partial_stride
        clear(scratch, partial, layer.partial_stride)
        clear(scratch, work, layer.outputs * layer.transposed_stride)
        for row in range(share.n_rows):
            own = share.thread * shape.task_rows + row
            image, back = source.values + own * source.stride, source.deltas + own * source.stride
            deltas = target.deltas + (first_row(target, shape, share) + row) * target.stride
            routes = layer.routes + own * target.stride
            if index:
                clear(scratch, back, source.width)
                propagate(
                    scratch,
                    tables,
                    net.weights,
                    layer,
                    image,
                    back,
                    deltas,
                    routes,
                    partial,
                    work,
                    part,
                )
            else:
                add_first_gradient(
                    scratch, tables, layer, image, deltas, routes, partial, work, lists, part
                )
        if index:
            transpose_gradient(scratch, tables, layer, work, partial)
