"""Fits an SVM and computes its decisions on the CPU."""

from functools import cached_property
from queue import SimpleQueue

import numpy as np

from gpubench.engines.grid import Grid
from gpubench.engines.simd import aligned_empty
from gpubench.engines.svm.encoding import (
    Encoded,
    encode_codes,
    encode_floats,
    float_encoding,
    integer_encoding,
)
from gpubench.engines.svm.model import Model, PairSolution, Problem, assemble, class_pairs
from gpubench.engines.svm.packing import PANEL, Tiles, pack_panels, pack_tiles, padded_length
from gpubench.engines.svm.products import Sums, evaluate
from gpubench.engines.svm.solver import PairSolver
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer


def fit(rows: Array, problem: Problem, threads: int, observer: Observer) -> Model:
    by_class = problem.rows_by_class()
    pairs = class_pairs(problem.n_classes)
    longest = padded_length(sum(sorted(map(len, by_class))[-2:]))
    # Pairs run side by side where there are enough to keep the threads busy; else threads share
    # each pair. Tiny pairs are mostly Python, which one thread does best.
    at_once = threads if len(pairs) >= 3 * threads and longest**2 * rows.shape[1] > 1e6 else 1
    cache_floats = max(longest, min(problem.cache_bytes // 4 // at_once, longest**2))
    caches: SimpleQueue[Array] = SimpleQueue()
    for _ in range(at_once):
        caches.put(aligned_empty((cache_floats,), np.float32))

    with Team(threads) as team:
        _, encoded = integer_encoding(problem.kernel, rows, team) or float_encoding(
            problem.kernel, rows, problem.costs.max(), team
        )
        across, within = (team, Team(1)) if at_once > 1 else (Team(1), team)

        def solve(pair: tuple[int, int]) -> PairSolution:
            memory = caches.get()
            try:
                solver = PairSolver(problem, encoded, memory, within)
                return solver.solve(by_class[pair[0]], by_class[pair[1]])
            finally:
                caches.put(memory)

        solutions = []
        for solution in across.map(solve, pairs):
            solutions.append(solution)
            observer.progress(len(solutions), len(pairs))
    return assemble(problem, solutions, lambda support: rows[support])


class Predictor:
    """A model with its support vectors packed, which is done once for all its predictions."""

    def __init__(self, model: Model) -> None:
        self._model = model
        vectors, others = np.nonzero(model.coefficients.T)
        self._entries = (
            np.searchsorted(vectors, np.arange(len(model.vectors) + 1)),
            model.coefficient_pairs()[others, vectors],
            model.coefficients[others, vectors],
        )

    @cached_property
    def _integer(self) -> tuple[Grid, Tiles] | None:
        found = integer_encoding(self._model.kernel, self._model.vectors, Team(1))
        return found and (found[0], self._tiles(found[1]))

    @cached_property
    def _float(self) -> tuple[Array, Tiles]:
        model = self._model
        origin, encoded = float_encoding(
            model.kernel, model.vectors, abs(model.coefficients).max(), Team(1)
        )
        return origin, self._tiles(encoded)

    @staticmethod
    def _tiles(encoded: Encoded) -> Tiles:
        return pack_tiles(encoded, np.arange(len(encoded.words)))

    def _operands(self, rows: Array, team: Team) -> tuple[Encoded, Tiles]:
        if self._integer:
            grid, tiles = self._integer
            codes, strays = grid.encode(rows, team)
            if not len(strays):
                return encode_codes(self._model.kernel, grid, codes, team), tiles
        origin, tiles = self._float
        return encode_floats(self._model.kernel, origin, rows, team), tiles

    def decisions(self, rows: Array, threads: int) -> Array:
        """(rows, pairs), in float64."""
        intercepts = self._model.intercepts
        totals = aligned_empty((-(-len(rows) // PANEL), len(intercepts), PANEL), np.float64)
        totals[:] = intercepts[:, None]
        if len(self._model.vectors):
            with Team(threads) as team:
                encoded, tiles = self._operands(rows, team)
                panels = pack_panels(encoded, np.arange(len(rows)))
                evaluate(encoded, tiles, panels, team, Sums(*self._entries, totals), rounded=False)
        return totals.transpose(0, 2, 1).reshape(-1, len(intercepts))[: len(rows)]
