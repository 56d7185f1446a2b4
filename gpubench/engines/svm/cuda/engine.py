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
from gpubench.engines.svm.cuda.encoding import CudaEncoded, encode, find_codes
from gpubench.engines.svm.cuda.products import ROW_MULTIPLE, kernel_blocks
from gpubench.engines.svm.cuda.solver import BatchSolver, bytes_per_pair
from gpubench.engines.svm.model import Model, SvmProblem, choose_origin
from gpubench.engines.svm.precision import Bound, Form, count_summands, forms
from gpubench.engines.svm.prediction import Decider
from gpubench.engines.svm.solution import Solution, Solved
from gpubench.protocol import Array, Observer

_BLOCK_VALUES = SCRATCH_BYTES // 32
"""The most float64 kernel values in one block of a prediction."""


def fit(rows: AnyArray, problem: SvmProblem, observer: Observer) -> Model:
    solution, kernel = Solution(problem, observer), problem.kernel
    lengths = problem.class_sizes[solution.classes].sum(axis=1)
    budget = min(problem.cache_bytes, SCRATCH_BYTES)
    with using_card(rows, observer) as card:
        values = card.upload(rows)
        origin = choose_origin(kernel, values)
        summands = count_summands(values, origin)
        grid, codes = find_codes(values) or (None, values)
        for form in forms(grid):
            if not len(pairs := solution.pending):
                break
            encoded = encode(kernel, form, origin, codes if form.grid else values)
            bound = Bound(kernel, form, summands, card.download(encoded.squared_lengths))
            for batch in _batches(lengths[pairs], budget, encoded.values.itemsize):
                solver = BatchSolver(problem, encoded, bound, solution.classes[pairs[batch]], card)
                solution.offer(Solved(pairs[batch], *solver.solve(solution.report)), bound)

        def take_rows(support: Array) -> Array:
            if isinstance(rows, Tensor):
                return card.download(rows[card.upload(support)])
            return rows[support]

        return solution.model(card.download(origin), take_rows)


def _batches(lengths: Array, budget: int, value_bytes: int) -> Iterator[Array]:
    """Pairs that fit the budget together, and that padding to the longest at most doubles."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        longest = round_up(int(lengths[waiting[0]]), ROW_MULTIPLE)
        batch = waiting[: max(1, budget // bytes_per_pair(longest, value_bytes))]
        batch = batch[2 * (lengths[batch] + ROW_MULTIPLE) > longest]
        yield batch
        waiting = waiting[len(batch) :]


class CudaSvmPredictor:
    """Copies a model to a card once for all its predictions there."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._copies: dict[torch.device, _ResidentModel] = {}

    def decisions(self, rows: AnyArray, observer: Observer) -> Array:
        """(rows, pairs), in float64."""
        with using_card(rows, observer) as card:
            if card.device not in self._copies:
                self._copies[card.device] = _ResidentModel(self._model, card)
            return self._copies[card.device].decisions(card.upload(rows), card)


class _ResidentModel(Decider):
    def __init__(self, model: Model, card: Card) -> None:
        super().__init__(model)
        self._vectors, self._origin = card.upload(model.vectors), card.upload(model.origin)
        self._encoded: dict[Form, CudaEncoded] = {}
        coefficients = card.upload(model.coefficients.T)
        pairs = card.upload(model.coefficient_pairs().T)
        ends = model.n_support.cumsum().tolist()
        self._by_class = [
            (slice(start, end), coefficients[start:end], pairs[start])
            for start, end in zip([0, *ends], ends, strict=False)
            if start < end
        ]

    @cached_property
    def _own_codes(self) -> tuple[Grid, Tensor] | None:
        return find_codes(self._vectors)

    def _vectors_in(self, form: Form) -> CudaEncoded:
        if form not in self._encoded:
            rows = self._own_codes[1] if self._own_codes and form.grid else self._vectors
            self._encoded[form] = encode(self._model.kernel, form, self._origin, rows)
        return self._encoded[form]

    def _squared_lengths(self, form: Form) -> Array:
        return self._vectors_in(form).squared_lengths.cpu().numpy()

    def _codes(self, rows: Tensor, context: Card) -> tuple[Grid, Tensor] | None:
        if not self._own_codes:
            return None
        codes, strays = grids.encode(self._own_codes[0], rows)
        return None if len(strays) else (self._own_codes[0], codes)

    def _sums(self, form: Form, rows: Tensor, context: Card) -> tuple[Array, Array]:
        encoded = encode(self._model.kernel, form, self._origin, rows)
        vectors = self._vectors_in(form)
        totals = vectors.scale.new_zeros(len(self._model.intercepts), len(rows))
        columns = _padded_range(0, len(self._vectors), rows.device)
        size = round_up(_BLOCK_VALUES // columns.shape[1] + 1, ROW_MULTIPLE)
        for start in range(0, len(rows), size):
            count = min(size, len(rows) - start)
            listed = _padded_range(start, start + count, rows.device)
            block = kernel_blocks(encoded, listed, vectors, columns, torch.float64)[0, :count]
            part = totals[:, start : start + count]
            for own, coefficients, pairs in self._by_class:
                part.index_add_(0, pairs, (block[:, own] @ coefficients).T)
        return context.download(totals).T, context.download(encoded.squared_lengths)


def _padded_range(start: int, stop: int, device: torch.device) -> Tensor:
    """(1, whole tiles): the rows from `start` to `stop`, the last one repeated."""
    end = start + round_up(stop - start, ROW_MULTIPLE)
    return torch.arange(start, end, dtype=torch.int32, device=device).clamp_(max=stop - 1)[None]
