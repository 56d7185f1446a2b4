"""A fitted network's logits and classes."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from gpubench.arrays import read_only
from gpubench.engines.jit import kernel
from gpubench.engines.machine import at
from gpubench.engines.neural.cpu.arena import TILE_ROWS, row_stride
from gpubench.engines.neural.cpu.layout import MAX_TASK_ROWS, Net, Sizes, plan
from gpubench.engines.neural.cpu.passes import Share, forward_convolutions, forward_dense
from gpubench.engines.neural.cpu.product import FEW_ROWS, FEW_VECTORS, RowSpan, multiply_transposed
from gpubench.engines.neural.cpu.source import copy_row
from gpubench.engines.neural.model import Network
from gpubench.engines.padding import round_up
from gpubench.engines.simd import LANES, aligned_zeros
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_WORK_PER_OPERATION = 100
"""`Team` counts scalar operations, and a vector kernel does about so many in the time of one."""
_MIN_LINEAR_FEATURES = 64
_MAX_LINEAR_CLASSES = 128

_packed: WeakKeyDictionary[Network, Array] = WeakKeyDictionary()
"""Packing would cost a single-row prediction more than the arithmetic does."""


def logits(network: Network, x: Array, threads: int) -> Array:
    """If a value of `x` is not finite, neither are some of the logits. Columns are contiguous."""
    narrow = network.architecture.n_classes <= _MAX_LINEAR_CLASSES
    if len(network.weights) == 1 and x.shape[1] >= _MIN_LINEAR_FEATURES and narrow:
        return _linear_logits(network, x, threads).T
    return _layered_logits(network, x, threads).T


def _share_out(fill: Callable[[int, int], None], rows: int, row_work: int, threads: int) -> None:
    with Team(threads) as team:
        team.split(fill, rows, rows * row_work // _WORK_PER_OPERATION)


def _layered_logits(network: Network, x: Array, threads: int) -> Array:
    architecture, x = network.architecture, read_only(x)
    many_rows = len(x) > TILE_ROWS and not architecture.convolutions
    layout = plan(architecture, Sizes(1, MAX_TASK_ROWS if many_rows else TILE_ROWS))
    if network not in _packed:
        _packed[network] = layout.pack(network)
    weights, out = _packed[network], np.empty((architecture.n_classes, len(x)), np.float32)

    def fill(start: int, stop: int) -> None:
        _fill_layered(layout.allocate(weights), x, out, start, stop)

    _share_out(fill, len(x), layout.row_work, threads)
    return out


@kernel
def _fill_layered(net: Net, x: Array, out: Array, start: int, stop: int) -> None:
    shape = net.shape[0]
    inputs, outputs = net.buffers[0], net.buffers[shape.layers]
    for first in range(start, stop, shape.task_rows):
        share = Share(np.int64(0), first, min(shape.task_rows, stop - first))
        taint = np.float32(0)
        for row in range(share.n_rows):
            target = inputs.values + row * inputs.stride
            taint += copy_row(x, first + row, first + row + 1, 0, x.shape[1], net.scratch, target)
        forward_convolutions(net, share)
        forward_dense(net, share, np.bool_(False))
        for index in range(net.layers[shape.layers - 1].outputs):
            for row in range(share.n_rows):
                value = at(net.scratch, outputs.values + row * outputs.stride + index)
                out[np.uint64(index), np.uint64(first + row)] = value + taint


def _linear_logits(network: Network, x: Array, threads: int) -> Array:
    """With no hidden layer, memory sets the pace, so the rows are multiplied where they lie."""
    (rows, features), classes = x.shape, network.architecture.n_classes
    if network not in _packed:
        whole, width = features - features % LANES, round_up(features, LANES)
        packed = aligned_zeros((round_up(classes, FEW_ROWS), row_stride(width)), np.float32)
        packed[:classes, :whole] = network.weights[0][:whole].T
        packed[:classes, width - features + whole : width] = network.weights[0][whole:].T
        _packed[network] = packed
    x = read_only(x if rows >= FEW_VECTORS else np.concatenate([x] * FEW_VECTORS))
    weights = _packed[network]
    out = np.empty((len(weights), len(x)), np.float32)
    _share_out(
        partial(_fill_linear, weights, x, out), len(x), features * max(classes, LANES), threads
    )
    found = out[:classes, :rows]
    found += network.biases[0][:, None]
    return found


@kernel
def _fill_linear(weights: Array, x: Array, out: Array, start: int, stop: int) -> None:
    by_class, (rows, features) = RowSpan(np.int64(0), len(weights), weights.shape[1]), x.shape
    for unclipped in range(start, stop, FEW_VECTORS):
        # A tile may overlap another thread's, and then writes the same numbers.
        row = min(unclipped, rows - FEW_VECTORS)
        samples = RowSpan(row * features, np.int64(FEW_VECTORS), features)
        multiply_transposed(weights, by_class, x, samples, features, out, row, rows)


def best_classes(logits: Array) -> Array:
    """`logits.argmax(1)`, which NumPy is slow at on short rows."""
    best = np.zeros(len(logits), np.int32)
    _find_best(np.ascontiguousarray(logits.T), logits[:, 0].copy(), best)
    return best


@kernel
def _find_best(by_class: Array, top: Array, best: Array) -> None:
    for index in range(1, len(by_class)):
        for row in range(len(best)):
            value, highest, so_far = by_class[index, row], top[row], best[row]
            best[row] = np.int32(index) if value > highest else so_far
            top[row] = value if value > highest else highest
