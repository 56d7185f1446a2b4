"""Where a network of at most one hidden layer lives while it trains.

The last layer's inputs are cut into slices, and each thread has a share of them. A share owns the
weights into and out of its slices, so those stay in one core's cache. Only each slice's part of
the logits passes between cores. The slices do not depend on the threads, nor does the network.

The last layer's weights and the logits have a row a class, so that few classes waste no lanes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpubench.engines.neural.cpu.arena import TILE_ROWS, Arena, Tables, records, row_stride
from gpubench.engines.neural.cpu.dense import ACTIVATIONS
from gpubench.engines.neural.cpu.product import FEW_ROWS
from gpubench.engines.neural.model import Architecture, Network
from gpubench.engines.padding import round_up
from gpubench.engines.simd import LANES, LINE
from gpubench.protocol import Array

_BLOCK_FEATURES = 400
"""Shorter blocks would serve more threads, but each adds a part of the logits to pass on."""
_MIN_SHARED_FEATURES = 192
"""From here on there is an even number of blocks, which two threads can halve."""
_SLICE_UNITS = 32
_MAX_UNIT_SLICES = 16

_PIECE_FIELDS = (
    "start",  # The first of its features or hidden units,
    "count",  # their number,
    "width",  # and that padded to whole vectors.
    "values",  # In `scratch`, a row a sample.
    "weights",  # Those that read the values.
    "stride",  # Of the values and of a slice's weights.
)
"""A block of the features or a slice. With no hidden layer, the blocks are the slices."""
_SHARE_FIELDS = (
    "first_block",
    "stop_block",
    "first_slice",
    "stop_slice",
    "units",  # Its hidden units, which the next four describe as a buffer's fields do.
    "width",
    "stride",
    "values",
    "deltas",
    "logits",  # And then their deltas.
    "biases",  # Of the last layer. Each share updates a copy.
    "work",
)
_SHAPE_FIELDS = (
    "features",
    "classes",
    "activation",
    "logit_stride",
    "partials",  # Each slice's part of the logits, for even and for odd steps.
    "partial_stride",
    "parameters",  # The optimiser's two moments follow the weights.
    "counting",  # Table: 0, 1, 2, ...
    "block_rows",  # Table: the start of each sample in a block,
    "class_rows",  # and of each class in the logits.
)


class ShallowNet(NamedTuple):
    """What the kernels take."""

    weights: Array
    scratch: Array
    tables: Array
    blocks: Array
    slices: Array
    shares: Array
    shape: Array


class ShallowLayout:
    def __init__(self, architecture: Architecture, batch_rows: int, threads: int) -> None:
        self._architecture = architecture
        features, classes = architecture.weight_shapes[0][0], architecture.n_classes
        self._hidden = sum(architecture.layers.hidden_layer_sizes)
        self._rows, self._class_rows = round_up(batch_rows, LINE), round_up(classes, FEW_ROWS)
        self._weights, self._scratch = Arena(), Arena()

        parts = math.ceil(features / _BLOCK_FEATURES)
        if features >= _MIN_SHARED_FEATURES:
            parts = round_up(parts, 2)
        # A hidden layer's biases are the weights of a last feature that is always 1.
        blocks = _cut(features + bool(self._hidden), LINE, parts)
        slices = _cut(self._hidden, _SLICE_UNITS, _MAX_UNIT_SLICES) if self._hidden else blocks
        self._block_stride = row_stride(max(map(len, blocks)))
        self._blocks: list[tuple[int, ...]] = []
        self._slices: list[tuple[int, ...]] = []
        shares = [
            self._place_share(slices[own.start : own.stop], blocks)
            for own in _cut(len(slices), 1, threads)
        ]
        self.blocks, self.slices = (
            np.array(pieces, records(_PIECE_FIELDS, 0).dtype)
            for pieces in (self._blocks, self._slices)
        )
        self.shares = np.array(shares, records(_SHARE_FIELDS, 0).dtype)
        self.shape, self._tables = self._describe()

    def allocate(self, network: Network) -> ShallowNet:
        weights, scratch = self._weights.zeros(), self._scratch.zeros()
        for ours, theirs in self._pairs(weights, network):
            ours[:] = theirs
        if self._hidden:
            for last in self.blocks[self.shares["stop_block"] - 1]:
                values = _matrix(scratch, last["values"], self._rows, last["stride"])
                values[:, last["count"] - 1] = 1
        pieces = self.blocks, self.slices
        return ShallowNet(weights, scratch, self._tables, *pieces, self.shares, self.shape)

    def unpack(self, weights: Array) -> Network:
        shapes = self._architecture.weight_shapes
        network = Network(
            self._architecture,
            [np.empty(shape, np.float32) for shape in shapes],
            [np.empty(shape[-1], np.float32) for shape in shapes],
        )
        for ours, theirs in self._pairs(weights, network):
            theirs[:] = ours
        return network

    def _pairs(self, weights: Array, network: Network) -> Iterator[tuple[Array, Array]]:
        """Views of the same numbers in `weights` and in `network`."""
        classes = self._architecture.n_classes
        for start, count, _, _, place, stride in self._slices:
            ours = _matrix(weights, place, classes, stride)[:, :count]
            yield ours.T, network.weights[-1][start : start + count]
        for share in self.shares:
            yield weights[share["biases"] :][:classes], network.biases[-1]
            if self._hidden:
                first = self.slices[share["first_slice"]]["start"]
                units = slice(first, first + share["units"])
                place, rows = self.blocks[share["first_block"]]["weights"], len(network.weights[0])
                ours = _matrix(weights, place, rows + 1, share["stride"])[:, : share["units"]]
                yield ours[:-1], network.weights[0][:, units]
                yield ours[-1], network.biases[0][units]

    def _place_share(self, slices: list[range], blocks: list[range]) -> tuple[int, ...]:
        first_block, first_slice = len(self._blocks), len(self._slices)
        scratch, weights, rows = self._scratch, self._weights, self._rows
        units = width = stride = values = deltas = 0
        if self._hidden:
            units = slices[-1].stop - slices[0].start
            width, stride = round_up(units, LANES), row_stride(units)
            values, deltas = scratch.take(rows * stride), scratch.take(rows * stride)
            into = weights.take(blocks[-1].stop * stride)
            out_of = weights.take(self._class_rows * stride)
            for block in blocks:
                self._place_block(block, into + block.start * stride)
            for own in slices:
                column = own.start - slices[0].start
                self._slices.append(_piece(own, values + column, out_of + column, stride))
        else:
            for block in slices:
                self._place_block(block, weights.take(self._class_rows * self._block_stride))
                self._slices.append(self._blocks[-1])
        work = max(
            self._class_rows * max(stride, self._block_stride),
            (self._block_stride + TILE_ROWS) * stride,
        )
        return (
            *(first_block, len(self._blocks), first_slice, len(self._slices)),
            *(units, width, stride, values, deltas),
            scratch.take(self._class_rows * rows),
            weights.take(self._class_rows),
            scratch.take(work),
        )

    def _place_block(self, features: range, weights: int) -> None:
        values = self._scratch.take(self._rows * self._block_stride)
        self._blocks.append(_piece(features, values, weights, self._block_stride))

    def _describe(self) -> tuple[Array, Array]:
        architecture, tables, described = self._architecture, Tables(), records(_SHAPE_FIELDS, 1)
        shape = described[0]
        shape["features"] = architecture.weight_shapes[0][0]
        shape["classes"] = architecture.n_classes
        shape["activation"] = ACTIVATIONS[architecture.layers.activation]
        shape["logit_stride"] = self._rows
        shape["partial_stride"] = self._class_rows * self._rows
        shape["partials"] = self._scratch.take(2 * len(self._slices) * shape["partial_stride"])
        shape["parameters"] = self._weights.size
        self._weights.take(2 * self._weights.size)
        shape["counting"] = tables.add(np.arange(max(self._rows, self._block_stride)))
        shape["block_rows"] = tables.add(np.arange(self._rows) * self._block_stride)
        shape["class_rows"] = tables.add(np.arange(self._class_rows) * self._rows)
        return described, tables.joined()


def _cut(count: int, multiple: int, parts: int) -> list[range]:
    """At most so many `parts` of range(count), as even as cuts at a `multiple` allow."""
    units = math.ceil(count / multiple)
    parts = min(parts, units)
    cuts = (min(count, units * part // parts * multiple) for part in range(parts + 1))
    return [range(*bounds) for bounds in pairwise(cuts)]


def _piece(columns: range, values: int, weights: int, stride: int) -> tuple[int, ...]:
    return columns.start, len(columns), round_up(len(columns), LANES), values, weights, stride


def _matrix(array: Array, start: int, rows: int, stride: int) -> Array:
    return array[start:][: rows * stride].reshape(rows, stride)
