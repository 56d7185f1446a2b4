"""Fits an SVM and computes its decisions on the CPU."""

from functools import cached_property
from queue import SimpleQueue

import numpy as np
from scipy.sparse import csc_array

from gpubench.engines.grid import Grid
from gpubench.engines.simd import aligned_empty, aligned_zeros
from gpubench.engines.svm.cache import floats_to_hold
from gpubench.engines.svm.encoding import (
    Encoded,
    encode_codes,
    encode_floats,
    float_encoding,
    integer_encoding,
)
from gpubench.engines.svm.model import Model, PairSolution, Problem, assemble, class_pairs
from gpubench.engines.svm.packing import (
    PANEL,
    TILE,
    Panels,
    Tiles,
    pack_panels,
    pack_tiles,
    padded_length,
)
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
    cache_floats = max(longest, min(problem.cache_bytes // 4 // at_once, floats_to_hold(longest)))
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


class _Vectors:
    """A model's support vectors in one encoding, packed as each kind of prediction needs them."""

    def __init__(self, encoded: Encoded) -> None:
        self._encoded, self._all = encoded, np.arange(len(encoded.words))

    @cached_property
    def tiles(self) -> Tiles:
        return pack_tiles(self._encoded, self._all)

    @cached_property
    def panels(self) -> Panels:
        return pack_panels(self._encoded, self._all)


class Predictor:
    """A model with its support vectors packed, which is done once for all its predictions."""

    def __init__(self, model: Model) -> None:
        self._model = model
        vectors, others = np.nonzero(model.coefficients.T)
        starts = np.searchsorted(vectors, np.arange(len(model.vectors) + 1))
        pairs = model.coefficient_pairs()[others, vectors]
        self._entries = starts, pairs, model.coefficients[others, vectors]

    @cached_property
    def _by_pair(self) -> csc_array:
        shape = len(self._model.intercepts), len(self._model.vectors)
        return csc_array(self._entries[::-1], shape)

    @cached_property
    def _integer(self) -> tuple[Grid, _Vectors] | None:
        found = integer_encoding(self._model.kernel, self._model.vectors, Team(1))
        return found and (found[0], _Vectors(found[1]))

    @cached_property
    def _float(self) -> tuple[Array, _Vectors]:
        model, largest_beta = self._model, abs(self._model.coefficients).max()
        origin, encoded = float_encoding(model.kernel, model.vectors, largest_beta, Team(1))
        return origin, _Vectors(encoded)

    def _operands(self, rows: Array, team: Team) -> tuple[Encoded, _Vectors]:
        if self._integer:
            grid, vectors = self._integer
            codes, strays = grid.encode(rows, team)
            if not len(strays):
                return encode_codes(self._model.kernel, grid, codes, team), vectors
        origin, vectors = self._float
        return encode_floats(self._model.kernel, origin, rows, team), vectors

    def decisions(self, rows: Array, threads: int) -> Array:
        """(rows, pairs), in float64."""
        if not len(self._model.vectors):
            return np.tile(self._model.intercepts, (len(rows), 1))
        few = len(rows) <= TILE and len(self._model.vectors) > 8 * PANEL
        with Team(threads) as team:
            sums = (self._sum_few if few else self._sum_many)(*self._operands(rows, team), team)
        return np.add(sums, self._model.intercepts, out=sums)

    def _sum_many(self, encoded: Encoded, vectors: _Vectors, team: Team) -> Array:
        count = len(encoded.words)
        panels = pack_panels(encoded, np.arange(count))
        totals = aligned_zeros((len(panels.words), len(self._model.intercepts), PANEL), np.float64)
        evaluate(encoded, vectors.tiles, panels, team, Sums(*self._entries, totals), rounded=False)
        return totals.transpose(0, 2, 1).reshape(-1, totals.shape[1])[:count]

    def _sum_few(self, encoded: Encoded, vectors: _Vectors, team: Team) -> Array:
        """A few rows would leave a panel nearly empty, so they take the tile's part instead."""
        count, panels = len(encoded.words), vectors.panels
        values, starts = np.zeros((len(panels.words), count, PANEL)), np.arange(count + 1)
        each_alone = Sums(starts, np.arange(count, dtype=np.int32), np.ones(count), values)
        evaluate(encoded, pack_tiles(encoded, starts[:-1]), panels, team, each_alone, rounded=False)
        by_vector = values.transpose(0, 2, 1).reshape(-1, count)[: len(self._model.vectors)]
        return np.asarray(self._by_pair @ by_vector).T
