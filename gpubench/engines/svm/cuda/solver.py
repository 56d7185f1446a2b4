"""Solves a batch of class pairs side by side, in rounds.

A round picks a working set for each unfinished pair, computes its kernel matrix, runs SMO on it
and updates the pair's whole gradient. The host only learns which pairs go on.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from gpubench.engines.cuda.card import Card
from gpubench.engines.padding import round_up
from gpubench.engines.svm.cuda import smo
from gpubench.engines.svm.cuda.encoding import CudaEncoded
from gpubench.engines.svm.cuda.products import ROW_MULTIPLE, kernel_blocks, update_gradient
from gpubench.engines.svm.model import SvmProblem
from gpubench.engines.svm.precision import Bound, allowed_error, decision_errors
from gpubench.protocol import Array

_ROUND_TOLERANCE = 0.3
"""A round narrows the gap to this share. SMO's steps are serial, and a round is cheap here."""
_ROUND_STEPS = 50_000
"""A kernel cannot be interrupted, and a card that drives a screen ends one that runs long."""
_BYTES_PER_ROW = 160
"""A row's state, and the temporaries of choosing a working set."""


def bytes_per_pair(n_rows: int, value_bytes: int) -> int:
    length = round_up(n_rows, ROW_MULTIPLE)
    return _BYTES_PER_ROW * length + value_bytes * min(length, smo.MAX_SIZE) ** 2


class BatchSolver:
    """Separates, for each of the (pairs, 2) `classes`, the first class from the second."""

    def __init__(
        self, problem: SvmProblem, encoded: CudaEncoded, bound: Bound, classes: Array, card: Card
    ) -> None:
        self._problem, self._encoded, self._bound, self._card = problem, encoded, bound, card
        sizes = problem.class_sizes
        length = round_up(int(sizes[classes].sum(axis=1).max()), ROW_MULTIPLE)
        starts = card.upload((sizes.cumsum() - sizes)[classes])
        first, second = card.upload(sizes[classes]).split(1, dim=1)

        # Each pair lists its first class, its second, and padding, whose bounds are both zero.
        places = torch.arange(length, device=card.device)
        in_first, used = places < first, places < first + second
        positions = torch.where(in_first, starts[:, :1] + places, starts[:, 1:] + places - first)
        self._rows = card.upload(problem.rows_in_class_order, torch.int32)[positions * used]
        costs = card.upload(problem.costs)[self._rows].where(used, 0.0)
        self._value_errors = card.upload(bound.value_errors)[self._rows]
        zeros = torch.zeros_like(costs)
        signs = zeros + 2 * in_first - 1
        lower, upper = zeros.where(in_first, -costs), costs.where(in_first, zeros)
        self._state = torch.stack([zeros, signs, lower, upper])
        self._steps = torch.zeros(len(classes), dtype=torch.int64, device=card.device)
        self._size = min(length, smo.MAX_SIZE)

    def solve(self, on_round: Callable[[int], None]) -> tuple[Array, Array, Array]:
        """The rows, state and steps of `Solved`. `on_round` is told how many pairs are finished.

        A pair is left as it is once its betas have grown too large for the bound.
        """
        tol, count, given_up = self._problem.tol, len(self._steps), 0
        pairs = torch.arange(count, device=self._card.device)
        while True:
            state = self._state[:, pairs]
            violations, gaps, free = _violations(state)
            errors = decision_errors(state[0], state[1], self._value_errors[pairs])
            unfinished = (gaps >= tol) & (self._steps[pairs] < self._problem.max_iter)
            errors, unfinished = torch.stack([errors, unfinished.double()]).cpu().numpy()
            precise = self._bound.admits(errors, allowed_error(tol))
            going = torch.as_tensor((precise * unfinished).nonzero()[0], device=pairs.device)
            given_up += int((~precise).sum())
            on_round(count - given_up - len(going))
            if not len(going):
                rows, final, steps = map(
                    self._card.download, (self._rows, self._state, self._steps)
                )
                return rows, final, steps
            pairs = pairs[going]
            members = _working_sets(violations[:, going], free[going], self._size)
            share = 0.0 if self._size == self._rows.shape[1] else _ROUND_TOLERANCE
            # Just under tol, so that the set's own gap, a rounding short of the pair's, is open.
            self._round(pairs, members, (share * gaps[going]).clamp(min=0.999 * tol))

    def _round(self, pairs: Tensor, members: Tensor, tolerances: Tensor) -> None:
        beta, gradient = self._state[:2]
        index = (pairs[:, None], members)
        rows, working = self._rows[index], self._state[:, index[0], members].contiguous()
        matrices = kernel_blocks(self._encoded, rows, self._encoded, rows, self._encoded.values)
        limits = (self._problem.max_iter - self._steps[pairs]).clamp(max=_ROUND_STEPS).int()
        self._steps[pairs] += smo.optimise(matrices, working, tolerances, limits)

        change = working[0] - beta[index]
        beta[index] = working[0]
        # An overflow can stop SMO before anything moves. This makes it show in the next error.
        gradient[index] += 0 * working[1]
        order = (change == 0).byte().argsort(dim=1, stable=True)
        moved, change = rows.gather(1, order), change.gather(1, order)
        update_gradient(self._encoded, self._rows, gradient, pairs, moved, change)


def _violations(state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's gap as an up row and as a low row, over its pair's; that gap; which are free."""
    beta, gradient, lower, upper = state
    can_move = torch.stack([beta < upper, beta > lower])
    sides = torch.stack([gradient, -gradient]).where(can_move, -torch.inf)
    extremes = sides.amax(dim=2, keepdim=True)
    gaps = extremes.sum(dim=0)
    return ((sides + extremes.flip(0)) / gaps).float(), gaps[:, 0], can_move.all(dim=0)


def _working_sets(violations: Tensor, free: Tensor, size: int) -> Tensor:
    """(pairs, size) places: the worst violators of each side, then free rows, then the nearest."""
    priority = violations.amax(dim=0) + free  # a free row's violation lies between 1/2 and 1
    for worst in violations.topk(size // 4, dim=2, sorted=False).indices:
        priority.scatter_(1, worst, torch.inf)
    return priority.topk(size, dim=1, sorted=False).indices.sort(dim=1).values
