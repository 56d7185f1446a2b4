"""What predicting takes on every device: the choice of a form for each row, and the votes."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gpubench.engines.grid import Grid
from gpubench.engines.jit import kernel
from gpubench.engines.svm.model import Model
from gpubench.engines.svm.precision import (
    MOST_PRECISE,
    Bound,
    Form,
    combine_errors,
    count_summands,
    forms,
    overflow,
)
from gpubench.protocol import Array


class Decider(ABC):
    """A model on one device. `context` is whatever that device needs for one prediction."""

    def __init__(self, model: Model) -> None:
        self._model, self._by_pair = model, model.coefficients_by_pair()
        self._reaches: dict[Form, float] = {}

    @abstractmethod
    def _codes(self, rows: Any, context: Any) -> tuple[Grid, Any] | None:
        """The support vectors' grid and the codes of `rows`, if there is one and they lie on it."""

    @abstractmethod
    def _squared_lengths(self, form: Form) -> Array:
        """Of the support vectors."""

    @abstractmethod
    def _sums(self, form: Form, rows: Any, context: Any) -> tuple[Array, Array]:
        """(rows, pairs): beta times the kernel, summed. Also the rows' squared lengths.

        `rows` are codes if the form has a grid. Votes are counted fastest from Fortran order.
        """

    def _reach(self, form: Form) -> float:
        if form not in self._reaches:
            model, summands = self._model, count_summands(self._model.vectors, self._model.origin)
            bound = Bound(model.kernel, form, summands, self._squared_lengths(form))
            each = abs(self._by_pair)
            with np.errstate(over="ignore"):
                each.data *= np.repeat(bound.value_errors, np.diff(each.indptr))
                error = combine_errors(each.power(2).sum(axis=1), each.sum(axis=1)).max()
            self._reaches[form] = bound.reach(error, model.allowed_error)
        return self._reaches[form]

    def decisions(self, rows: Any, context: Any) -> Array:
        """(rows, pairs), in float64."""
        if not len(self._model.vectors):
            return np.tile(self._model.intercepts, (len(rows), 1))
        grid, codes = self._codes(rows, context) or (None, None)
        form = next(form for form in forms(grid) if self._reach(form) >= 0)
        sums, squared_lengths = self._sums(form, codes if form.grid else rows, context)
        if len(far := np.flatnonzero(squared_lengths > self._reach(form))):
            sums[far] = self._sums(MOST_PRECISE, rows[far.tolist()], context)[0]
        if (len(far) or form.is_last) and not np.isfinite(sums).all():
            raise overflow()
        return np.add(sums, self._model.intercepts, out=sums)


def count_votes(decisions: Array, n_classes: int, first_wins_ties: bool) -> tuple[Array, Array]:
    """(rows, classes) twice: the pairs that each class wins, and its decisions in them, summed."""
    votes, margins = np.zeros((2, n_classes, len(decisions)))
    _count_votes(np.ascontiguousarray(decisions.T), first_wins_ties, votes, margins)
    return votes.T, margins.T


@kernel
def _count_votes(by_pair: Array, first_wins_ties: bool, votes: Array, margins: Array) -> None:
    pair = 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            for row in range(by_pair.shape[1]):
                decision = by_pair[pair, row]
                won = np.float64((decision > 0) | (first_wins_ties & (decision == 0)))
                votes[first, row] += won
                votes[second, row] += 1 - won
                margins[first, row] += decision
                margins[second, row] -= decision
            pair += 1
