"""The softmax, the loss and its gradient, with a sample in each lane."""

import math

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.engines.neural.cpu.arena import Flag
from gpubench.engines.neural.cpu.job import TrainingJob
from gpubench.engines.simd import (
    LANES,
    Vector,
    bitcast,
    convert,
    exp,
    fma,
    iota,
    lane,
    load,
    maximum,
    store,
    where,
    zeros,
)
from gpubench.protocol import Array

_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@step
def _log(x: Vector) -> Vector:
    """Of positive float32, by the series of 2 artanh((m - 1) / (m + 1)) for an m near 1."""
    twos = (bitcast(x, np.int32) - _ROOT_HALF_BITS) >> 23
    near_one = bitcast(bitcast(x, np.int32) - (twos << 23), np.float32)
    z = (near_one - 1) / (near_one + 1)
    square = z * z
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(convert(twos, np.float32), math.log(2), z * series)


@routine
def score(
    scratch: Array,
    logits: int,
    stride: int,
    classes: int,
    job: TrainingJob,
    first: int,
    count: int,
    scale: float,
    record: Flag,
) -> None:
    """Replace the logits of `count` samples, a row a class, with their gradients times `scale`.

    The samples are the job's from `first` on. With `record`, it is told how each of them did.
    """
    squared = job.options[0].squared_error
    for sample in range(0, count, LANES):
        start, labels = logits + sample, load(job.labels, first + sample, LANES)
        top = own = load(scratch, start, LANES)
        best = labels * 0
        for index in range(1, classes):
            values = load(scratch, start + index * stride, LANES)
            best, own = where(values > top, index, best), where(labels == index, values, own)
            top = maximum(top, values)
        mass = squares = pull = zeros(scratch, LANES)
        for index in range(classes):
            odds = exp(load(scratch, start + index * stride, LANES) - top)
            store(scratch, start + index * stride, odds)
            mass, squares = mass + odds, fma(odds, odds, squares)
        margin, share = top - own, 1 / mass
        if squared:
            chance, norm = exp(own - top) * share, squares * share * share
            # The margin adds nothing unless a logit is no longer finite.
            loss, pull = (norm + 1) * 0.5 - chance + 0 * margin, norm - chance
        else:
            loss = _log(mass) + margin
        real = iota(np.int32, LANES) < count - sample
        for index in range(classes):
            chances = load(scratch, start + index * stride, LANES) * share
            errors = where(labels == index, chances - 1, chances)
            if squared:
                errors = chances * (errors - pull)
            store(scratch, start + index * stride, where(real, errors * scale, 0))
        if record:
            right = where(best == labels, labels * 0 + 1, 0)
            _record(job, first + sample, count - sample, loss, right)


@step
def _record(job: TrainingJob, first: int, count: int, loss: Vector, right: Vector) -> None:
    if count >= LANES:
        store(job.losses, first, loss)
        store(job.right, first, right)
    else:
        for index in range(count):
            job.losses[first + index], job.right[first + index] = (
                lane(loss, index),
                lane(right, index),
            )
