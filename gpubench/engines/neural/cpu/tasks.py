"""How threads share a training step by rows.

A step has two phases: tasks that take a few rows forward and back, then tasks that each update a
block of weights. Every number is computed by one task in a fixed order, so the network does not
depend on the threads. A thread claims the next task only once the phase before it has finished.
Unlike at a barrier, a thread that is slow, descheduled or late therefore holds up no other while
it waits.
"""

import numpy as np

from gpubench.engines.jit import kernel, section
from gpubench.engines.machine import (
    FLUSH_DENORMALS,
    at,
    atomic_advance,
    atomic_increment,
    atomic_read,
    float_mode,
    pause,
    set_float_mode,
)
from gpubench.engines.neural.cpu.dense import drop
from gpubench.engines.neural.cpu.job import (
    COUNTER_STRIDE,
    DONE,
    PAUSED,
    SPINS,
    STALLED,
    Batch,
    TrainingJob,
    batch_of,
)
from gpubench.engines.neural.cpu.layout import Net
from gpubench.engines.neural.cpu.loss import score
from gpubench.engines.neural.cpu.optimizer import Patch, descend, sum_partials, transpose
from gpubench.engines.neural.cpu.passes import (
    Share,
    backward_convolutions,
    backward_dense,
    first_row,
    forward_convolutions,
    forward_dense,
)
from gpubench.engines.neural.cpu.product import Operand, multiply
from gpubench.engines.neural.cpu.source import copy_row
from gpubench.engines.neural.cpu.sparse import (
    NonZeroRows,
    Selection,
    multiply_sparse,
    sparse_gradient,
)
from gpubench.engines.neural.cpu.warp import warp_row
from gpubench.engines.simd import LANES
from gpubench.protocol import Array

_CLAIMED, _FINISHED = 0, COUNTER_STRIDE


@section
def _learn_rows(
    net: Net, x: Array, sparse: NonZeroRows, job: TrainingJob, batch: Batch, share: Share
) -> None:
    """The first phase."""
    scratch, shape, options = net.scratch, net.shape[0], job.options[0]
    first, inputs = batch.start + share.first, net.buffers[0]
    if sparse.blocks:
        out = net.buffers[1].values + share.first * net.buffers[1].stride
        chosen, layer = (
            Selection(job.order, first, share.n_rows, np.int64(0), sparse.blocks),
            net.layers[0],
        )
        multiply_sparse(
            sparse, chosen, net.weights, layer.weights, scratch, out, layer.stride, layer.width
        )
    else:
        for row in range(share.n_rows):
            following = at(job.order, first + min(row + 1, share.n_rows - 1))
            target = inputs.values + (first_row(inputs, shape, share) + row) * inputs.stride
            source = at(job.order, first + row)
            if len(job.warps):
                warp_row(x[source], job.warps[first + row], job.image_shape, scratch, target)
            else:
                copy_row(x, source, following, 0, x.shape[1], scratch, target)
    forward_convolutions(net, share)
    if options.dropout:
        pooled, conv = net.buffers[shape.convolutions], net.layers[shape.convolutions - 1]
        for row in range(share.n_rows):
            key = options.dropout_key + job.rows_seen + first + row
            drop(
                scratch,
                pooled.values + (share.first + row) * pooled.stride,
                conv,
                key,
                options.dropout,
            )
    forward_dense(net, share, sparse.blocks != 0)
    _score_rows(net, job, batch, share)
    backward_dense(net, share, options.dropout)
    backward_convolutions(net, share)


@section
def _score_rows(net: Net, job: TrainingJob, batch: Batch, share: Share) -> None:
    """From the rows' logits to their deltas, by way of a copy that has a row a class."""
    scratch, shape = net.scratch, net.shape[0]
    logits, classes = net.buffers[shape.layers], net.layers[shape.layers - 1].outputs
    work, stride = (
        shape.work + share.thread * shape.work_stride,
        share.n_rows + -share.n_rows % LANES,
    )
    start = share.first * logits.stride
    for index in range(classes):
        for row in range(share.n_rows):
            value = at(scratch, logits.values + start + row * logits.stride + index)
            scratch[np.uint64(work + index * stride + row)] = value
    first = batch.start + share.first
    score(scratch, work, stride, classes, job, first, share.n_rows, 1 / batch.size, np.bool_(True))
    for index in range(classes):
        for row in range(share.n_rows):
            value = at(scratch, work + index * stride + row)
            scratch[np.uint64(logits.deltas + start + row * logits.stride + index)] = value


@section
def _update_block(
    net: Net, sparse: NonZeroRows, job: TrainingJob, batch: Batch, task: int, thread: int
) -> None:
    """The second phase."""
    scratch, shape, block, size = net.scratch, net.shape[0], net.blocks[task], batch.size
    layer, source, target = (
        net.layers[block.layer],
        net.buffers[block.layer],
        net.buffers[block.layer + 1],
    )
    work, rows = shape.work + thread * shape.work_stride, block.count
    if layer.partial_stride:
        sum_partials(scratch, layer, block, (size - 1) // shape.task_rows + 1, work)
    elif block.layer == 0 and sparse.blocks:
        chosen = Selection(job.order, batch.start, size, block.index, block.index + 1)
        sparse_gradient(
            sparse, chosen, block, scratch, target.deltas, work, layer.stride, layer.width
        )
    else:
        inputs = Operand(source.values, source.columns + block.start, rows, source.rows, size)
        multiply(
            scratch,
            net.tables,
            inputs,
            scratch,
            target.deltas,
            work,
            layer.stride,
            layer.width,
            np.bool_(False),
        )
    start = layer.weights + block.start * layer.stride
    patch = Patch(start, rows, layer.stride, layer.width, layer.inputs - block.start)
    descend(net.weights, patch, shape.parameters, scratch, work, job, batch)
    if block.layer:
        transpose(net.weights, net.tables, layer, block)


@kernel
def work(
    net: Net,
    x: Array,
    sparse: NonZeroRows,
    job: TrainingJob,
    counters: Array,
    thread: int,
    budget: int,
) -> int:
    """Run the job's tasks until none is left, `budget` are done, or none is ready for a while."""
    batch_rows, task_rows = job.options[0].batch_rows, net.shape[0].task_rows
    row_tasks = (batch_rows - 1) // task_rows + 1
    per_step = row_tasks + len(net.blocks)
    mode, outcome, spins = float_mode(), PAUSED, 0
    set_float_mode(np.uint32(mode | FLUSH_DENORMALS))
    while budget and outcome == PAUSED:
        ticket = atomic_read(counters, _CLAIMED)
        number, task = ticket // per_step, ticket % per_step
        phase_start = number * per_step + (row_tasks if task >= row_tasks else 0)
        if number >= len(job.scalars):
            outcome = DONE
        elif atomic_read(counters, _FINISHED) < phase_start:
            pause()
            spins += 1
            outcome = STALLED if spins > SPINS else PAUSED
        elif atomic_advance(counters, _CLAIMED, ticket):
            batch, first = batch_of(job, number), task * task_rows
            if task >= row_tasks:
                _update_block(net, sparse, job, batch, task - row_tasks, thread)
            elif first < batch.size:
                share = Share(thread, first, min(task_rows, batch.size - first))
                _learn_rows(net, x, sparse, job, batch, share)
            atomic_increment(counters, _FINISHED)
            budget, spins = budget - 1, 0
    set_float_mode(mode)
    return outcome
