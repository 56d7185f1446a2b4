"""Fits an SVM and computes its decisions on an NVIDIA GPU."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpubench.engines.cuda import grid as grids
from gpubench.engines.cuda.card import SCRATCH_BYTES, AnyArray, Card, using_card
from gpubench.engines.grid import Grid
from gpubench.engines.padding import round_up
from gpubench.engines.svm.cuda.encoding import (
    Encoded,
    encode_codes,
    encode_floats,
    float_encoding,
    integer_encoding,
)
from gpubench.engines.svm.cuda.products import ROW_MULTIPLE, kernel_blocks
from gpubench.engines.svm.cuda.solver import BatchSolver, bytes_per_pair
from gpubench.engines.svm.model import Model, PairSolution, Problem, assemble, class_pairs
from gpubench.protocol import Array, Observer

_BLOCK_VALUES = SCRATCH_BYTES // 32
"""The most float64 kernel values in one block of a prediction."""


def fit(rows: AnyArray, problem: Problem, observer: Observer) -> Model:
    by_class = problem.rows_by_class()
    classes = np.array(class_pairs(problem.n_classes))
    lengths = np.array([len(members) for members in by_class])[classes].sum(axis=1)
    solved: dict[int, PairSolution] = {}
    with using_card(rows, observer) as card:
        encoded = _encode(problem, card.upload(rows))
        for batch in _batches(lengths, min(problem.cache_bytes, SCRATCH_BYTES)):
            solutions = BatchSolver(problem, encoded, by_class, classes[batch], card).solve(
                lambda finished: observer.progress(len(solved) + finished, len(classes))
            )
            solved.update(zip(batch.tolist(), solutions, strict=True))

        def take_rows(support: Array) -> Array:
            if isinstance(rows, Tensor):
                return card.download(rows[card.upload(support)])
            return rows[support]

        return assemble(problem, [solved[pair] for pair in range(len(classes))], take_rows)


def _encode(problem: Problem, rows: Tensor) -> Encoded:
    found = integer_encoding(problem.kernel, rows)
    return (found or float_encoding(problem.kernel, rows, problem.costs.max()))[1]


def _batches(lengths: Array, budget: int) -> Iterator[Array]:
    """Pairs that fit the budget together, and that padding to the longest at most doubles."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        longest = round_up(int(lengths[waiting[0]]), ROW_MULTIPLE)
        batch = waiting[: max(1, budget // bytes_per_pair(longest))]
        batch = batch[2 * (lengths[batch] + ROW_MULTIPLE) > longest]
        yield batch
        waiting = waiting[len(batch) :]


class Predictor:
    """Copies a model to a card once for all its predictions there."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._copies: dict[torch.device, _ResidentModel] = {}

    def decisions(self, rows: AnyArray, observer: Observer) -> Array:
        """(rows, pairs), in float64."""
        with using_card(rows, observer) as card:
            if card.device not in self._copies:
                self._copies[card.device] = _ResidentModel(self._model, card)
            return card.download(self._copies[card.device].decisions(card.upload(rows)))


class _ResidentModel:
    def __init__(self, model: Model, card: Card) -> None:
        self._model = model
        self._vectors = card.upload(model.vectors)
        self._intercepts = card.upload(model.intercepts)
        coefficients = card.upload(model.coefficients.T)
        pairs = card.upload(model.coefficient_pairs().T)
        ends = model.n_support.cumsum().tolist()
        self._by_class = [
            (slice(start, end), coefficients[start:end], pairs[start])
            for start, end in zip([0, *ends], ends, strict=False)
            if start < end
        ]

    @cached_property
    def _integer(self) -> tuple[Grid, Encoded] | None:
        return integer_encoding(self._model.kernel, self._vectors)

    @cached_property
    def _float(self) -> tuple[Tensor, Encoded]:
        largest_beta = abs(self._model.coefficients).max()
        return float_encoding(self._model.kernel, self._vectors, largest_beta)

    def _operands(self, rows: Tensor) -> tuple[Encoded, Encoded]:
        if self._integer:
            grid, vectors = self._integer
            codes, strays = grids.encode(grid, rows)
            if not len(strays):
                return encode_codes(self._model.kernel, grid, codes), vectors
        origin, vectors = self._float
        return encode_floats(self._model.kernel, origin, rows), vectors

    def decisions(self, rows: Tensor) -> Tensor:
        totals = self._intercepts.repeat(len(rows), 1)
        if not self._by_class:
            return totals
        encoded, vectors = self._operands(rows)
        columns = _padded_range(0, len(self._vectors), rows.device)
        size = round_up(_BLOCK_VALUES // columns.shape[1] + 1, ROW_MULTIPLE)
        for start in range(0, len(rows), size):
            part = totals[start : start + size]
            listed = _padded_range(start, start + len(part), rows.device)
            block = kernel_blocks(encoded, listed, vectors, columns, torch.float64)[0, : len(part)]
            for own, coefficients, pairs in self._by_class:
                part.index_add_(1, pairs, block[:, own] @ coefficients)
        return totals


def _padded_range(start: int, stop: int, device: torch.device) -> Tensor:
    """(1, whole tiles): the rows from `start` to `stop`, the last one repeated."""
    end = start + round_up(stop - start, ROW_MULTIPLE)
    return torch.arange(start, end, dtype=torch.int32, device=device).clamp_(max=stop - 1)[None]
