"""Fits an SVM and computes its decisions on the CPU."""

from collections.abc import Iterator
from functools import cached_property, partial
from queue import SimpleQueue

import numpy as np

from gpubench.engines.grid import Grid
from gpubench.engines.simd import aligned_empty, aligned_zeros
from gpubench.engines.svm.cache import values_to_hold
from gpubench.engines.svm.encoding import Encoded, encode, find_codes
from gpubench.engines.svm.model import Model, SvmProblem, choose_origin
from gpubench.engines.svm.packing import (
    PANEL,
    TILE,
    Panels,
    Tiles,
    pack_panels,
    pack_tiles,
    padded_length,
)
from gpubench.engines.svm.precision import Bound, Form, count_summands, forms
from gpubench.engines.svm.prediction import Decider
from gpubench.engines.svm.products import Sums, evaluate
from gpubench.engines.svm.small_pairs import divide, solve_block
from gpubench.engines.svm.solution import Solution, Solved
from gpubench.engines.svm.solver import PairSolver
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer

_BATCH_ROWS = 16_384
"""Pairs are set up and collected together up to this many rows, which spares Python's time."""


def fit(rows: Array, problem: SvmProblem, threads: int, observer: Observer) -> Model:
    solution, origin = Solution(problem, observer), choose_origin(problem.kernel, rows)
    summands = count_summands(rows, origin)
    with Team(threads) as team:
        grid, codes = find_codes(rows, team) or (None, rows)
        for form in forms(grid):
            if not len(pairs := solution.pending):
                break
            encoded = encode(problem.kernel, form, origin, codes if form.grid else rows, team)
            bound = Bound(problem.kernel, form, summands, encoded.squared_lengths)
            for solved in _solve(problem, encoded, bound, pairs, solution.classes, team):
                solution.offer(solved, bound)
    return solution.model(origin, lambda support: rows[support])


def _solve(
    problem: SvmProblem, encoded: Encoded, bound: Bound, pairs: Array, classes: Array, team: Team
) -> Iterator[Solved]:
    """The `pairs`, less any that were given up as too imprecise. `classes` is of all pairs."""
    blocks, large = divide(problem, pairs, classes[pairs])
    sizes = problem.class_sizes[classes[large]].sum(axis=1)
    batches = list(_batches(large, sizes, most=1 + len(large) // (8 * team.size)))
    # Jobs run side by side if there are enough to keep the threads busy; else threads share each.
    side_by_side = len(blocks) + len(batches) >= 3 * team.size
    across, within = (team, team.alone()) if side_by_side else (team.alone(), team)

    caches: SimpleQueue[Array] = SimpleQueue()
    longest = padded_length(int(sizes.max(initial=0)))
    budget = problem.cache_bytes // np.dtype(encoded.form.values).itemsize // across.size
    cache_values = max(longest, min(budget, values_to_hold(longest)))
    for _ in range(across.size):
        caches.put(aligned_empty((cache_values,), encoded.form.values))

    def solve_batch(batch: Array) -> Solved:
        memory = caches.get()
        try:
            return PairSolver(problem, encoded, bound, memory, within).solve(batch, classes[batch])
        finally:
            caches.put(memory)

    jobs = [partial(solve_batch, batch) for batch in batches]
    jobs += [partial(solve_block, problem, encoded, bound, b, classes[b], within) for b in blocks]
    return across.map(lambda job: job(), jobs)


def _batches(pairs: Array, sizes: Array, most: int) -> Iterator[Array]:
    """Largest first, so that no long pair starts when the other threads are about to end."""
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        count = min(most, max(1, _BATCH_ROWS // sizes[order[0]]))
        yield pairs[order[:count]]
        order = order[count:]


class _Vectors:
    """A model's support vectors in one form, packed as each kind of prediction needs them."""

    def __init__(self, encoded: Encoded) -> None:
        self.encoded, self._all = encoded, np.arange(len(encoded.words))

    @cached_property
    def tiles(self) -> Tiles:
        return pack_tiles(self.encoded, self._all)

    @cached_property
    def panels(self) -> Panels:
        return pack_panels(self.encoded, self._all)


class SvmPredictor(Decider):
    """A model with its support vectors packed, which is done once for all its predictions."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        by_pair = self._by_pair
        self._entries = by_pair.indptr.astype(np.intp), by_pair.indices.astype("i4"), by_pair.data
        self._packed: dict[Form, _Vectors] = {}

    @cached_property
    def _own_codes(self) -> tuple[Grid, Array] | None:
        return find_codes(self._model.vectors, Team(1))

    def _vectors(self, form: Form) -> _Vectors:
        if form not in self._packed:
            model = self._model
            rows = self._own_codes[1] if self._own_codes and form.grid else model.vectors
            self._packed[form] = _Vectors(
                encode(model.kernel, form, self._model.origin, rows, Team(1))
            )
        return self._packed[form]

    def _squared_lengths(self, form: Form) -> Array:
        return self._vectors(form).encoded.squared_lengths

    def _codes(self, rows: Array, context: Team) -> tuple[Grid, Array] | None:
        if not self._own_codes:
            return None
        codes, strays = self._own_codes[0].encode(rows, context)
        return None if len(strays) else (self._own_codes[0], codes)

    def _sums(self, form: Form, rows: Array, context: Team) -> tuple[Array, Array]:
        encoded = encode(self._model.kernel, form, self._model.origin, rows, context)
        few = len(rows) <= TILE and len(self._model.vectors) > 8 * PANEL
        sums = (self._sum_few if few else self._sum_many)(encoded, self._vectors(form), context)
        return sums, encoded.squared_lengths

    def _sum_many(self, encoded: Encoded, vectors: _Vectors, team: Team) -> Array:
        count = len(encoded.words)
        panels = pack_panels(encoded, np.arange(count))
        totals = aligned_zeros((len(panels.words), len(self._model.intercepts), PANEL), np.float64)
        evaluate(encoded, vectors.tiles, panels, team, Sums(*self._entries, totals))
        return totals.transpose(1, 0, 2).reshape(totals.shape[1], -1)[:, :count].T

    def _sum_few(self, encoded: Encoded, vectors: _Vectors, team: Team) -> Array:
        """A few rows would leave a panel nearly empty, so they take the tile's part instead."""
        count, panels = len(encoded.words), vectors.panels
        values, starts = np.zeros((len(panels.words), count, PANEL)), np.arange(count + 1)
        each_alone = Sums(starts, np.arange(count, dtype=np.int32), np.ones(count), values)
        evaluate(encoded, pack_tiles(encoded, starts[:-1]), panels, team, each_alone)
        by_vector = values.transpose(0, 2, 1).reshape(-1, count)[: len(self._model.vectors)]
        return np.asarray(self._by_pair @ by_vector).T
