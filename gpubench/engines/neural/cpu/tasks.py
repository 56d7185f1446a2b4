"""The kernels that threads enter, and how they share a training step.

A step has two phases: tasks that take a few rows forward and back, then tasks that each update a
block of weights. Every number is computed by one task in a fixed order, so the network does not
depend on the threads. A thread claims the next task only once the phase before it has finished.
Unlike at a barrier, a thread that is slow, descheduled or late therefore holds up no other while
it waits.
"""

import numpy as np

from gpubench.engines.jit import kernel, routine
from gpubench.engines.machine import (
    FLUSH_DENORMALS,
    X86,
    at,
    atomic_advance,
    atomic_increment,
    atomic_read,
    float_mode,
    pause,
    set_float_mode,
)
from gpubench.engines.neural.cpu.dense import drop, score
from gpubench.engines.neural.cpu.job import Job
from gpubench.engines.neural.cpu.layout import Net
from gpubench.engines.neural.cpu.optimizer import descend, sum_partials, transpose
from gpubench.engines.neural.cpu.passes import (
    Share,
    backward_convolutions,
    backward_dense,
    copy_row,
    first_row,
    forward_convolutions,
    forward_dense,
)
from gpubench.engines.neural.cpu.product import Operand, clear, multiply
from gpubench.engines.neural.cpu.sparse import SparseRows, add_sparse_gradient, multiply_sparse
from gpubench.engines.neural.cpu.warp import warp_row
from gpubench.protocol import Array

CLAIMED, FINISHED = 0, 16
"""The places of the two task counters, a cache line apart."""
DONE, PAUSED, STALLED = range(3)

_SPINS = 10_000 if X86 else 500_000
"""A fraction of a millisecond, with and without x86's slow pause instruction."""


@routine
def _learn_rows(
    net: Net, x: Array, sparse: SparseRows, job: Job, start: int, size: int, share: Share
) -> None:
    """The first phase, for the batch of `size` rows from `job.order[start]` on."""
    scratch, shape, options = net.scratch, net.shape[0], job.options[0]
    first, inputs = start + share.first, net.buffers[0]
    if sparse.blocks:
        out = net.buffers[1].values + share.first * net.buffers[1].stride
        multiply_sparse(
            sparse, job.order, first, share.n_rows, size, net.weights, net.layers[0], scratch, out
        )
    else:
        for row in range(share.n_rows):
            following = at(job.order, first + min(row + 1, share.n_rows - 1))
            target = inputs.values + (first_row(inputs, shape, share) + row) * inputs.stride
            source = at(job.order, first + row)
            if len(job.warps):
                warp_row(x[source], job.warps[first + row], job.image_shape, scratch, target)
            else:
                copy_row(x, source, following, scratch, target)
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
    logits, classes = net.buffers[shape.layers], net.layers[shape.layers - 1].outputs
    for row in range(share.n_rows):
        label, squared = at(job.labels, first + row), options.squared_error != 0
        loss, right = score(scratch, logits, share.first + row, classes, label, squared, 1 / size)
        job.losses[first + row], job.right[first + row] = loss, right
    backward_dense(net, share, options.dropout)
    backward_convolutions(net, share)
    layer, outputs = net.layers[0], net.buffers[1]
    if sparse.blocks and layer.partial_stride:
        partial = layer.partials + share.first // shape.task_rows * layer.partial_stride
        deltas, whole = outputs.deltas + share.first * outputs.stride, np.int64(0)
        clear(scratch, partial, layer.partial_stride)
        add_sparse_gradient(
            sparse, job.order, first, share.n_rows, size, whole, layer, scratch, deltas, partial
        )


@routine
def _update_block(
    net: Net, sparse: SparseRows, job: Job, batch: int, size: int, task: int, thread: int
) -> None:
    """The second phase."""
    scratch, shape, options, block = net.scratch, net.shape[0], job.options[0], job.blocks[task]
    layer, source, target = (
        net.layers[block.layer],
        net.buffers[block.layer],
        net.buffers[block.layer + 1],
    )
    work, rows = shape.work + thread * shape.work_stride, block.stop - block.start
    if layer.partial_stride:
        sum_partials(scratch, layer, block, (size - 1) // shape.task_rows + 1, work)
    elif block.layer == 0 and sparse.blocks:
        clear(scratch, work, rows * layer.stride)
        start, origin = batch * options.batch_rows, work - block.start * layer.stride
        add_sparse_gradient(
            sparse, job.order, start, size, size, block.index, layer, scratch, target.deltas, origin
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
    rate, epsilon = job.scalars[batch, 0], job.scalars[batch, 1]
    descend(net.weights, shape, layer, block, scratch, work, options, size, rate, epsilon)
    if block.layer:
        transpose(net.weights, net.tables, layer, block)


@kernel
def work(
    net: Net, x: Array, sparse: SparseRows, job: Job, counters: Array, thread: int, budget: int
) -> int:
    """Run the job's tasks until none is left, `budget` are done, or none is ready for a while."""
    batch_rows, task_rows = job.options[0].batch_rows, net.shape[0].task_rows
    row_tasks = (batch_rows - 1) // task_rows + 1
    per_step = row_tasks + len(job.blocks)
    mode, outcome, spins = float_mode(), PAUSED, 0
    set_float_mode(np.uint32(mode | FLUSH_DENORMALS))
    while budget and outcome == PAUSED:
        ticket = atomic_read(counters, CLAIMED)
        batch, task = ticket // per_step, ticket % per_step
        phase_start = batch * per_step + (row_tasks if task >= row_tasks else 0)
        if batch >= len(job.scalars):
            outcome = DONE
        elif atomic_read(counters, FINISHED) < phase_start:
            pause()
            spins += 1
            outcome = STALLED if spins > _SPINS else PAUSED
        elif atomic_advance(counters, CLAIMED, ticket):
            start, first = batch * batch_rows, task * task_rows
            size = min(batch_rows, len(job.order) - start)
            if task >= row_tasks:
                _update_block(net, sparse, job, batch, size, task - row_tasks, thread)
            elif first < size:
                share = Share(thread, first, min(task_rows, size - first))
                _learn_rows(net, x, sparse, job, start, size, share)
            atomic_increment(counters, FINISHED)
            budget, spins = budget - 1, 0
    set_float_mode(mode)
    return outcome


@kernel
def infer(net: Net, x: Array, logits: Array) -> None:
    """Fill `logits` for the rows of `x`, on one thread with its own `net`."""
    shape = net.shape[0]
    inputs, outputs = net.buffers[0], net.buffers[shape.layers]
    for first in range(0, len(x), shape.task_rows):
        share = Share(np.int64(0), first, min(shape.task_rows, len(x) - first))
        taint = np.float32(0)
        for row in range(share.n_rows):
            target = inputs.values + row * inputs.stride
            taint += copy_row(x, first + row, first + row + 1, net.scratch, target)
        forward_convolutions(net, share)
        forward_dense(net, share, np.bool_(False))
        for row in range(share.n_rows):
            for column in range(logits.shape[1]):
                place = outputs.values + row * outputs.stride + column
                logits[first + row, column] = at(net.scratch, place) + taint
