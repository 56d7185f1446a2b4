"""Where a network lives in memory, in three flat arrays that a few records describe.

- `weights` holds each layer as a matrix with a row an input and the biases as its last row. In
  training the optimiser's two moments and the transposed matrices follow.
- `scratch` holds the activations and their gradients, and each thread's working space.
- `tables` holds lists of offsets, through which a matrix product reads its left operand. One
  product thus serves a dense layer, its transpose, and a convolution with no copy of patches.

Channels and units are padded to whole vectors. The padding has zero weights and gradients.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpubench.engines.neural.cpu.arena import (
    TILE_ROWS,
    Arena,
    Struct,
    Tables,
    records,
    row_stride,
)
from gpubench.engines.neural.cpu.dense import ACTIVATIONS
from gpubench.engines.neural.model import Architecture, Convolution, Network
from gpubench.engines.padding import round_up
from gpubench.engines.simd import LANES, LINE
from gpubench.protocol import Array, ImageShape

WINDOW = 4
"""The cells of a pool. One that is narrower than 2x2 repeats cells, which changes no result."""
MAX_TASK_ROWS = 32
WORK_PER_THREAD = 400_000
"""Multiply-adds in a step's forward pass; with fewer, a thread costs more than it saves."""
_BLOCK_FLOATS = 7000
"""A block of a gradient this large stays in the first-level cache."""

_BUFFER_FIELDS = (
    "values",  # The activations that enter or leave a layer, a row a sample.
    "deltas",  # Their gradients.
    "stride",
    "width",  # The padded length of a row. A constant 1 follows it, which carries the biases.
    "private",  # Whether each thread has rows of its own, instead of a row for each in the batch.
    "rows",  # Table: the start of each row.
    "columns",  # Table: the place in a row of each true value, and then of the 1.
)
_LAYER_FIELDS = (
    "weights",
    "inputs",
    "outputs",
    "width",
    "stride",
    "transposed",
    "transposed_stride",
    "transposed_columns",  # Table: the place of each input in a transposed row.
    "partials",  # The gradient of each task's rows, where tasks sum their own.
    "partial_stride",
    # The rest describe a convolution.
    "positions",
    "windows",  # Table: where the patches of each pooled position start in the image.
    "patches",  # Table: those that the forward pass multiplies,
    "cells",  # of which a position has so many.
    "taps",  # Table: the place of each input in a patch.
    "kernel_rows",
    "run",  # The floats in one row of a patch,
    "reach",  # in one row of all the patches of a position,
    "reach_rows",  # of which there are so many,
    "line",  # and in one row of the image.
    "routes",  # Per pooled value, a bit for each cell of its window that takes the gradient.
)
_BLOCK_FIELDS = ("layer", "index", "start", "count")
"""`count` rows from `start` on of a layer's weights, which one task updates."""
_SHAPE_FIELDS = (
    "layers",
    "convolutions",
    "activation",
    "mean_pooling",
    "task_rows",
    "work",  # Each thread's working space in `scratch`,
    "work_stride",
    "lists",  # and in `tables`.
    "lists_stride",
    "parameters",  # How far apart a weight and its two moments are.
)


class Net(NamedTuple):
    """What the kernels take. Layer i reads buffer i and writes buffer i + 1."""

    weights: Array
    scratch: Array
    tables: Array
    layers: Array
    buffers: Array
    blocks: Array
    shape: Array


@dataclass(frozen=True)
class Sizes:
    threads: int
    task_rows: int
    """The samples that a thread takes at once, a multiple of TILE_ROWS."""
    batch_rows: int = 0
    """0 to predict only."""


class Layout:
    def __init__(self, architecture: Architecture, sizes: Sizes) -> None:
        self._architecture, self._sizes = architecture, sizes
        self._weights, self._scratch = Arena(), Arena()
        self._tables = Tables()
        convolutions = architecture.convolutions
        dense_shapes = architecture.weight_shapes[len(convolutions) :]
        shapes = [architecture.input_shape, *(conv.output_shape for conv in convolutions)]
        shapes += [(1, 1, outputs) for _, outputs in dense_shapes]

        self.buffers = records(_BUFFER_FIELDS, len(shapes))
        for index, shape in enumerate(shapes):
            self._place_buffer(index, shape)
        self.layers = records(_LAYER_FIELDS, len(shapes) - 1)
        for index, weight_shape in enumerate(architecture.weight_shapes):
            self._place_layer(index, math.prod(weight_shape[:-1]), weight_shape[-1])
        self._parameters = self._weights.size
        if sizes.batch_rows:
            self._weights.take(2 * self._parameters)
            for layer in self.layers[1:]:
                count = layer["outputs"] * layer["transposed_stride"]
                layer["transposed"] = self._weights.take(count)
        self.blocks = self._cut_blocks()
        self.shape = self._describe()
        cells = np.maximum(self.layers["positions"] * self.layers["cells"], 1)
        self.row_work = int((cells * self.layers["inputs"] * self.layers["width"]).sum())
        """The multiply-adds of one row's forward pass."""
        self._all_tables = self._tables.joined()

    def pack(self, network: Network) -> Array:
        """The `weights` array."""
        weights = self._weights.zeros()
        for layer, weight, bias in zip(self.layers, network.weights, network.biases, strict=True):
            matrix = _matrix(weights, layer)
            matrix[:-1], matrix[-1] = weight.reshape(-1, len(bias)), bias
            if layer["transposed"]:
                columns = self._all_tables[layer["transposed_columns"] :][: layer["inputs"]]
                rows = weights[layer["transposed"] :][: len(bias) * layer["transposed_stride"]]
                rows.reshape(len(bias), -1)[:, columns] = matrix[:-1].T
        return weights

    def unpack(self, weights: Array) -> Network:
        matrices = [_matrix(weights, layer) for layer in self.layers]
        pairs = zip(matrices, self._architecture.weight_shapes, strict=True)
        return Network(
            self._architecture,
            [matrix[:-1].copy().reshape(shape) for matrix, shape in pairs],
            [matrix[-1].copy() for matrix in matrices],
        )

    def allocate(self, weights: Array) -> Net:
        """Fresh working memory around `weights`."""
        scratch = self._scratch.zeros()
        for start, _, stride, width, private, *_ in self.buffers[:-1].tolist():
            scratch[start + width : start + self._rows(private) * stride : stride] = 1
        described = self.layers, self.buffers, self.blocks, self.shape
        return Net(weights, scratch, self._all_tables.copy(), *described)

    def _rows(self, private: bool) -> int:
        sizes = self._sizes
        if private:
            return sizes.threads * sizes.task_rows
        return round_up(sizes.batch_rows, sizes.task_rows)

    def _place_buffer(self, index: int, shape: ImageShape) -> None:
        buffer, (height, width, channels) = self.buffers[index], shape
        pixel = round_up(channels, LANES) if index else channels
        buffer["width"] = round_up(height * width * pixel, LANES)
        buffer["stride"] = row_stride(buffer["width"] + (index < len(self.buffers) - 1))
        learning = self._sizes.batch_rows > 0
        buffer["private"] = not learning or index < len(self._architecture.convolutions)
        rows = self._rows(buffer["private"])
        buffer["values"] = self._scratch.take(rows * buffer["stride"])
        if learning and index:
            buffer["deltas"] = self._scratch.take(rows * buffer["stride"])
        buffer["rows"] = self._tables.add(np.arange(rows) * buffer["stride"])
        columns = _grid((height * width, pixel), (channels, 1))
        buffer["columns"] = self._tables.add(np.append(columns, buffer["width"]))

    def _place_layer(self, index: int, inputs: int, outputs: int) -> None:
        layer, convolutions = self.layers[index], self._architecture.convolutions
        layer["inputs"], layer["outputs"] = inputs, outputs
        layer["width"] = round_up(outputs, LANES)
        if index < len(convolutions):
            self._place_convolution(index, convolutions[index])
        else:
            layer["stride"] = self.buffers[index + 1]["stride"]
            layer["transposed_stride"] = self.buffers[index]["stride"]
            layer["transposed_columns"] = self.buffers[index]["columns"]
        layer["weights"] = self._weights.take((inputs + 1) * layer["stride"])
        if index < len(convolutions):
            layer["partial_stride"] = (inputs + 1 + TILE_ROWS) * layer["stride"]
            tasks = self._rows(False) // self._sizes.task_rows
            layer["partials"] = self._scratch.take(tasks * layer["partial_stride"])

    def _place_convolution(self, index: int, conv: Convolution) -> None:
        layer, (_, image_width, channels) = self.layers[index], conv.input_shape
        pixel = round_up(channels, LANES) if index else channels
        line, run = image_width * pixel, conv.kernel[1] * pixel
        (height, width, _), (pool_height, pool_width) = conv.output_shape, conv.pool
        down, across = (pool_height - 1) * line, (pool_width - 1) * pixel
        windows = _grid(
            (height, pool_height * line), (width, pool_width * pixel), (2, down), (2, across)
        )
        row_of_taps = (conv.kernel[1], pixel), (channels, 1)
        layer["stride"], layer["positions"] = layer["width"], height * width
        layer["windows"] = self._tables.add(windows)
        # With no pool, one cell stands for all four. The first layer lists whole windows.
        repeats = WINDOW if index and conv.pool == (1, 1) else 1
        layer["patches"], layer["cells"] = self._tables.add(windows[::repeats]), WINDOW // repeats
        layer["taps"] = self._tables.add(_grid((conv.kernel[0], line), *row_of_taps))
        layer["transposed_columns"] = self._tables.add(_grid((conv.kernel[0], run), *row_of_taps))
        layer["transposed_stride"] = conv.kernel[0] * run
        layer["kernel_rows"], layer["run"], layer["line"] = conv.kernel[0], run, line
        layer["reach"], layer["reach_rows"] = run + across, conv.kernel[0] + pool_height - 1
        layer["routes"] = self._scratch.take(self._rows(True) * self.buffers[index + 1]["stride"])

    def _cut_blocks(self) -> Array:
        blocks = []
        for number, layer in enumerate(self.layers):
            count = layer["inputs"] + 1
            floats = count * layer["stride"]
            useful = floats * self._sizes.batch_rows // WORK_PER_THREAD
            # The first layer's blocks order the sums of sparse rows, so they ignore the threads.
            threads = max(1, min(self._sizes.threads if number else 2, useful))
            pieces = round_up(math.ceil(floats / _BLOCK_FLOATS), threads)
            rows = round_up(math.ceil(count / pieces), TILE_ROWS)
            starts = enumerate(range(0, count, rows))
            blocks += [(number, index, start, min(rows, count - start)) for index, start in starts]
        return np.array(blocks, records(_BLOCK_FIELDS, 0).dtype)

    def _describe(self) -> Array:
        architecture, sizes = self._architecture, self._sizes
        convolutions = self.layers[: len(architecture.convolutions)]
        cells = convolutions["positions"] * WINDOW + TILE_ROWS
        transposed = convolutions["outputs"] * convolutions["transposed_stride"]
        block_rows = self.blocks["count"] + TILE_ROWS
        gradients = block_rows * self.layers["stride"][self.blocks["layer"]]
        logits = architecture.n_classes * round_up(sizes.task_rows, LANES)
        work = max([*gradients, *(cells * convolutions["width"]), *transposed, logits])
        described = records(_SHAPE_FIELDS, 1)
        shape = described[0]
        shape["layers"], shape["convolutions"] = len(self.layers), len(convolutions)
        shape["activation"] = ACTIVATIONS[architecture.layers.activation]
        shape["mean_pooling"] = architecture.layers.pooling == "mean"
        shape["task_rows"] = sizes.task_rows
        shape["work_stride"] = round_up(work, LINE)
        shape["work"] = self._scratch.take(sizes.threads * shape["work_stride"])
        shape["lists_stride"] = 2 * cells[:1].sum()
        shape["lists"] = self._tables.add(np.zeros(sizes.threads * shape["lists_stride"]))
        shape["parameters"] = self._parameters
        return described


plan = lru_cache(maxsize=16)(Layout)
"""A layout holds no data, so fits and predictions of the same sizes share one."""


def _grid(*axes: tuple[int, int]) -> Array:
    """The offsets of nested loops, each given as (count, stride)."""
    offsets = np.zeros((), np.int64)
    for count, stride in axes:
        offsets = np.add.outer(offsets, np.arange(count) * stride)
    return offsets.ravel()


def _matrix(weights: Array, layer: Struct) -> Array:
    rows = weights[layer["weights"] :][: (layer["inputs"] + 1) * layer["stride"]]
    return rows.reshape(-1, layer["stride"])[:, : layer["outputs"]]
