"""One share's round of training a shallow network: back through a batch, forward through the next.

Doing both to a block of weights in turn brings it into the cache only once.
"""

import numpy as np

from gpubench.engines.jit import routine, section, step
from gpubench.engines.machine import at, prefetch, prefetch_to_write
from gpubench.engines.neural.cpu.arena import TILE_ROWS, Index, Struct
from gpubench.engines.neural.cpu.dense import activate, differentiate
from gpubench.engines.neural.cpu.job import ROWS_AHEAD, Batch, TrainingJob, batch_of
from gpubench.engines.neural.cpu.loss import score
from gpubench.engines.neural.cpu.optimizer import Patch, descend
from gpubench.engines.neural.cpu.product import (
    Operand,
    RowSpan,
    multiply,
    multiply_few_rows,
    multiply_transposed,
)
from gpubench.engines.neural.cpu.shallow_layout import ShallowNet
from gpubench.engines.neural.cpu.source import Source, read_row
from gpubench.engines.neural.cpu.sparse import (
    NonZeroRows,
    Selection,
    multiply_sparse,
    sparse_gradient,
)
from gpubench.engines.simd import LANES, LINE, load, splat, store, total, zeros

_SET = np.bool_(False)
"""For a product that replaces what is in its place."""


@section
def play_round(net: ShallowNet, source: Source, job: TrainingJob, number: int, owner: int) -> None:
    """Learn from batch `number - 1`, then give this share's part of batch `number`'s logits."""
    share, past, coming = net.shares[owner], batch_of(job, number - 1), batch_of(job, number)
    if past.size:
        _find_deltas(net, job, past, share, owner == 0)
    # Other cores have read these lines, and a store would wait for each in turn.
    for index in range(share.first_slice, share.stop_slice):
        start = _partial(net.shape[0], coming, index)
        for place in range(start, start + net.shape[0].partial_stride, LINE):
            prefetch_to_write(net.scratch, place)
    if share.units:
        _hidden_round(net, source, job, past, coming, share)
        return
    for index in range(share.first_slice, share.stop_slice):
        if past.size:
            _update_slice(net, job, past, share, index)
        for row in range(0, coming.size, TILE_ROWS):
            _read_rows(net, source, job, coming, net.blocks[index], row)
            _write_logits(net, coming, index, row, TILE_ROWS)


@section
def _hidden_round(
    net: ShallowNet, source: Source, job: TrainingJob, past: Batch, coming: Batch, share: Struct
) -> None:
    scratch, tables, weights, shape = net.scratch, net.tables, net.weights, net.shape[0]
    stride, width = share.stride, share.width
    if past.size:
        by_class = Operand(share.logits, shape.counting, past.size, shape.class_rows, shape.classes)
        out_of = net.slices[share.first_slice].weights
        multiply(scratch, tables, by_class, weights, out_of, share.deltas, stride, width, _SET)
        differentiate(scratch, share, np.int64(0), past.size, shape.activation, 1.0)
        for index in range(share.first_slice, share.stop_slice):
            _update_slice(net, job, past, share, index)
    for index in range(share.first_block, share.stop_block):
        if past.size:
            _update_block(net, source.sparse, job, past, share, index)
        _add_block(net, source, job, coming, share, index)
    activate(scratch, share, np.int64(0), coming.size, shape.activation)
    # The logistic function makes a half of the padding's zeros.
    for row in range(coming.size):
        for unit in range(share.units, width):
            scratch[np.uint64(share.values + row * stride + unit)] = 0
    for index in range(share.first_slice, share.stop_slice):
        _write_logits(net, coming, index, np.int64(0), coming.size)


@section
def _update_block(
    net: ShallowNet, sparse: NonZeroRows, job: TrainingJob, batch: Batch, share: Struct, index: int
) -> None:
    """Update the weights from a block of features to the share's hidden units."""
    scratch, shape, block = net.scratch, net.shape[0], net.blocks[index]
    stride, width = share.stride, share.width
    operands = (scratch, share.deltas, share.work, stride, width)
    if sparse.blocks:
        sparse_gradient(sparse, _selection(job, batch, index - share.first_block), block, *operands)
    else:
        inputs = Operand(block.values, shape.counting, block.count, shape.block_rows, batch.size)
        multiply(
            scratch, net.tables, inputs, scratch, share.deltas, share.work, stride, width, _SET
        )
    patch = Patch(block.weights, block.count, stride, width, shape.features - block.start)
    descend(net.weights, patch, shape.parameters, scratch, share.work, job, batch)


@section
def _add_block(
    net: ShallowNet, source: Source, job: TrainingJob, batch: Batch, share: Struct, index: int
) -> None:
    """Add a block of features' part to the share's hidden units."""
    scratch, shape, block = net.scratch, net.shape[0], net.blocks[index]
    stride, width = share.stride, share.width
    if source.sparse.blocks:
        chosen = _selection(job, batch, index - share.first_block)
        origin = block.weights - block.start * stride
        multiply_sparse(
            source.sparse, chosen, net.weights, origin, scratch, share.values, stride, width
        )
        return
    for row in range(0, batch.size, TILE_ROWS):
        _read_rows(net, source, job, batch, block, row)
        rows, out = shape.block_rows + row, share.values + row * stride
        inputs = Operand(block.values, rows, np.int64(TILE_ROWS), shape.counting, block.count)
        multiply(
            scratch,
            net.tables,
            inputs,
            net.weights,
            block.weights,
            out,
            stride,
            width,
            block.start > 0,
        )


@step
def _selection(job: TrainingJob, batch: Batch, block: int) -> Selection:
    return Selection(job.order, batch.start, batch.size, block, block + 1)


@step
def _partial(shape: Struct, batch: Batch, index: int) -> int:
    place: int = shape.partials + (2 * index + batch.number % 2) * shape.partial_stride
    return place


@section
def _find_deltas(
    net: ShallowNet, job: TrainingJob, batch: Batch, share: Struct, record: bool
) -> None:
    """Add up the slices' logits, turn them into their gradients, and update the last biases."""
    scratch, shape = net.scratch, net.shape[0]
    classes, stride = shape.classes, shape.logit_stride
    for part in range(len(net.slices)):
        for place in range(0, classes * stride, LINE):
            prefetch(scratch, _partial(shape, batch, part) + place)
    for index in range(classes):
        bias = splat(at(net.weights, share.biases + index), LANES)
        for place in range(index * stride, index * stride + batch.size, LANES):
            sums = bias
            for part in range(len(net.slices)):
                sums += load(scratch, _partial(shape, batch, part) + place, LANES)
            store(scratch, share.logits + place, sums)
    score(
        scratch, share.logits, stride, classes, job, batch.start, batch.size, 1 / batch.size, record
    )
    store(scratch, share.work + (classes - 1) // LANES * LANES, zeros(scratch, LANES))
    for index in range(classes):
        sums = zeros(scratch, LANES)
        for place in range(index * stride, index * stride + batch.size, LANES):
            sums += load(scratch, share.logits + place, LANES)
        scratch[np.uint64(share.work + index)] = total(sums)
    biases = Patch(share.biases, np.int64(1), np.int64(0), classes, np.int64(0))
    descend(net.weights, biases, shape.parameters, scratch, share.work, job, batch)


@routine
def _update_slice(
    net: ShallowNet, job: TrainingJob, batch: Batch, share: Struct, index: int
) -> None:
    scratch, shape, piece = net.scratch, net.shape[0], net.slices[index]
    deltas = Operand(share.logits, shape.class_rows, shape.classes, shape.counting, batch.size)
    stride, width = piece.stride, piece.width
    multiply_few_rows(
        scratch, net.tables, deltas, scratch, piece.values, share.work, stride, width, _SET
    )
    patch = Patch(piece.weights, shape.classes, stride, width, shape.classes)
    descend(net.weights, patch, shape.parameters, scratch, share.work, job, batch)


@routine
def _read_rows(
    net: ShallowNet, source: Source, job: TrainingJob, batch: Batch, block: Struct, row: int
) -> None:
    """Copy a block of up to TILE_ROWS of the batch's rows."""
    count, last = min(block.count, source.x.shape[1] - block.start), len(job.order) - 1
    for sample in range(row, min(row + TILE_ROWS, batch.size)):
        place, target = batch.start + sample, block.values + sample * block.stride
        own, following = at(job.order, place), at(job.order, min(place + ROWS_AHEAD, last))
        read_row(source, own, following, block.start, count, net.scratch, target)


@step
def _write_logits(net: ShallowNet, batch: Batch, index: int, row: Index, count: int) -> None:
    shape, piece = net.shape[0], net.slices[index]
    weights = RowSpan(piece.weights, shape.classes, piece.stride)
    samples = RowSpan(piece.values + row * piece.stride, np.int64(count), piece.stride)
    out, stride = _partial(shape, batch, index) + row, shape.logit_stride
    multiply_transposed(
        net.weights, weights, net.scratch, samples, piece.width, net.scratch, out, stride
    )
