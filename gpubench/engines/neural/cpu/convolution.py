"""A convolution with its ReLU and pool, forward and backward, an image at a time."""

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.engines.machine import at, lowest_bit
from gpubench.engines.neural.cpu.arena import TILE_ROWS, Struct
from gpubench.engines.neural.cpu.dense import relu
from gpubench.engines.neural.cpu.layout import WINDOW
from gpubench.engines.neural.cpu.product import Operand, clear, multiply
from gpubench.engines.simd import (
    LANES,
    Vector,
    bitcast,
    bits,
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

_PROBE = 8


@routine
def list_windows(scratch: Array, tables: Array, layer: Struct, image: int, lists: int) -> int:
    """List the windows of the input image that hold a non-zero pixel, and count their cells.

    A blank window adds nothing to the outputs or to the filters' gradient. The list is at
    `lists`; each position's place in it, or -1, follows at `_places(layer, lists)`.
    """
    cells, places = 0, _places(layer, lists)
    reach, line = layer.reach, layer.line
    for position in range(layer.positions):
        window = layer.windows + position * WINDOW
        corner, ink = image + at(tables, window), bitcast(zeros(scratch, _PROBE), np.int32)
        for column in range(0, reach, _PROBE):
            strip = bitcast(zeros(scratch, _PROBE), np.int32)
            for row in range(layer.reach_rows):
                strip |= bitcast(load(scratch, corner + row * line + column, _PROBE), np.int32)
            ink |= where(iota(np.int32, _PROBE) < reach - column, strip, 0)
        inked = bits(ink != 0) != 0
        store(tables, lists + cells, load(tables, window, WINDOW))
        tables[np.uint64(places + position)] = cells if inked else -1
        cells += WINDOW * inked
    return cells


@step
def _places(layer: Struct, lists: int) -> int:
    places: int = lists + layer.positions * WINDOW + TILE_ROWS
    return places


@step
def _pool(a: Vector, b: Vector, c: Vector, d: Vector, mean: bool) -> tuple[Vector, Vector]:
    """A window's ReLU and pool, and a bit for each cell that takes the gradient."""
    none = bitcast(a, np.int32) & 0
    if mean:
        routes = where(a > 0, none + 1, 0) | where(b > 0, none + 2, 0)
        routes |= where(c > 0, none + 4, 0) | where(d > 0, none + 8, 0)
        return (relu(a) + relu(b) + relu(c) + relu(d)) * 0.25, routes
    top = maximum(maximum(a, b), maximum(c, d))
    first = where(a == top, 1, where(b == top, 2, where(c == top, 4, none + 8)))
    return relu(top), where(top > 0, first, 0)


@routine
def convolve(
    scratch: Array,
    tables: Array,
    weights: Array,
    layer: Struct,
    image: int,
    out: int,
    routes: int,
    work: int,
    lists: int,
    mean: bool,
) -> None:
    """Write an image's pooled maps to `out`. With `lists` >= 0, skip its blank windows."""
    width, windows, cells = layer.width, layer.patches, layer.positions * layer.cells
    if lists >= 0:
        windows, cells = lists, list_windows(scratch, tables, layer, image, lists)
    patches = Operand(image, windows, cells, layer.taps, layer.inputs)
    multiply(scratch, tables, patches, weights, layer.weights, work, width, width, np.bool_(False))
    # Blank windows all read these zeros.
    clear(scratch, work + cells * width, WINDOW * width)
    places, positions = _places(layer, lists), layer.positions
    each, apart = layer.cells, width if layer.cells == WINDOW else 0
    for channel in range(0, width, LANES):
        bias = load(weights, layer.weights + layer.inputs * width + channel, LANES)
        for position in range(positions):
            cell = at(tables, places + position) if lists >= 0 else position * each
            source = work + (cells if cell < 0 else cell) * width + channel
            pooled, taken = _pool(
                load(scratch, source, LANES) + bias,
                load(scratch, source + apart, LANES) + bias,
                load(scratch, source + 2 * apart, LANES) + bias,
                load(scratch, source + 3 * apart, LANES) + bias,
                mean,
            )
            store(scratch, out + position * width + channel, pooled)
            store(scratch, routes + position * width + channel, bitcast(taken, np.float32))


@routine
def add_first_gradient(
    scratch: Array,
    tables: Array,
    layer: Struct,
    image: int,
    deltas: int,
    routes: int,
    partial: int,
    work: int,
    lists: int,
    share: float,
) -> None:
    """Add an input image's part of the first convolution's gradient to `partial`.

    Its patches are too short for vectors, so this is a dense product over the unpooled deltas.
    """
    width, cells = layer.width, list_windows(scratch, tables, layer, image, lists)
    places, positions = _places(layer, lists), layer.positions
    bias = partial + layer.inputs * width
    for channel in range(0, width, LANES):
        sums = zeros(scratch, LANES)
        for position in range(positions):
            cell = at(tables, places + position)
            target = work + (cells if cell < 0 else cell) * width + channel
            delta = load(scratch, deltas + position * width + channel, LANES) * share
            taken = bitcast(load(scratch, routes + position * width + channel, LANES), np.int32)
            a, b = where(taken & 1 != 0, delta, 0), where(taken & 2 != 0, delta, 0)
            c, d = where(taken & 4 != 0, delta, 0), where(taken & 8 != 0, delta, 0)
            store(scratch, target, a)
            store(scratch, target + width, b)
            store(scratch, target + 2 * width, c)
            store(scratch, target + 3 * width, d)
            sums += (a + b) + (c + d)
        # The product's last tile spills into the biases' row, so their sum waits past that.
        waiting = bias + TILE_ROWS * width + channel
        store(scratch, waiting, load(scratch, waiting, LANES) + sums)
    patches = Operand(image, layer.taps, layer.inputs, lists, cells)
    multiply(scratch, tables, patches, scratch, work, partial, width, width, np.bool_(True))
    for channel in range(bias, bias + width, LANES):
        store(scratch, channel, load(scratch, channel + TILE_ROWS * width, LANES))


@routine
def propagate(
    scratch: Array,
    tables: Array,
    weights: Array,
    layer: Struct,
    image: int,
    image_deltas: int,
    deltas: int,
    routes: int,
    partial: int,
    work: int,
    share: float,
) -> None:
    """Add a later convolution's gradients: by its input, and by its filters, transposed, in `work`.

    The pool, the ReLU and dropout leave few deltas alive, and only those are visited.
    """
    width, run, line, kernel_rows = layer.width, layer.run, layer.line, layer.kernel_rows
    to_deltas, to_weights = image_deltas - image, layer.transposed - work
    filter_size, bias = layer.transposed_stride, partial + layer.inputs * width
    for position in range(layer.positions):
        for channel in range(0, width, LANES):
            delta = load(scratch, deltas + position * width + channel, LANES) * share
            taken = bitcast(load(scratch, routes + position * width + channel, LANES), np.int32)
            sums, alive = load(scratch, bias + channel, LANES), np.uint64(0)
            for cell in range(WINDOW):
                routed = where(taken & (1 << cell) != 0, delta, 0)
                alive |= bits(routed != 0) << np.uint64(cell * LANES)
                sums += routed
            store(scratch, bias + channel, sums)
            while alive:
                found = lowest_bit(alive)
                alive &= alive - np.uint64(1)
                factor = lane(delta, found % LANES)
                patch = image + at(tables, layer.windows + position * WINDOW + found // LANES)
                g_at = work + (channel + found % LANES) * filter_size
                for row in range(kernel_rows):
                    place, stop = patch + row * line, g_at + run
                    while g_at < stop:
                        pixels, filters = (
                            load(scratch, place, LANES),
                            load(weights, g_at + to_weights, LANES),
                        )
                        back = load(scratch, place + to_deltas, LANES)
                        store(scratch, g_at, fma(pixels, factor, load(scratch, g_at, LANES)))
                        store(scratch, place + to_deltas, fma(filters, factor, back))
                        place, g_at = place + LANES, g_at + LANES


@routine
def transpose_gradient(
    scratch: Array, tables: Array, layer: Struct, work: int, partial: int
) -> None:
    """Move the filters' gradient that `propagate` has summed in `work` to `partial`."""
    width, outputs, filter_size = layer.width, layer.outputs, layer.transposed_stride
    for tap in range(layer.inputs):
        source = work + at(tables, layer.transposed_columns + tap)
        for channel in range(outputs):
            target = np.uint64(partial + tap * width + channel)
            scratch[target] = at(scratch, source + channel * filter_size)
