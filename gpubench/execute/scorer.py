"""Gives each trial of a case its scores, once the clock and the meters have stopped.

Scoring takes about as long as predicting, which for libsvm is much of a trial. But where seeds make
no difference, as there, once is enough.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpubench.execute.environment import without_home
from gpubench.execute.process import Fault
from gpubench.protocol import Array
from gpubench.results.schema import Trial
from gpubench.results.scores import ScoreKind, Scores

_PROBED_ROWS = 64


@dataclass(frozen=True, eq=False)
class _Scored:
    """A model that was scored, and what to know it by."""

    scores: Scores
    labels: Array
    close_rows: Array
    """The test rows on which its best two classes are closest."""
    close_scores: Array


class Scorer:
    """`ask(rows)` gives the scores of the latest trial's model for those test rows."""

    def __init__(self, ask: Callable[[Array | slice], tuple[ScoreKind, Array]]) -> None:
        self._ask = ask
        self._last: _Scored | None = None
        self._why_not: str | None = None

    def scored(self, trial: Trial) -> Trial:
        """With its scores, or the reason for none. A model that failed is not asked again."""
        if self._why_not is None:
            try:
                return replace(trial, scores=self._scores(np.asarray(trial.predictions)))
            except Fault as fault:
                self._why_not = without_home(fault.reason)
        return replace(trial, why_no_scores=self._why_not)

    def _scores(self, labels: Array) -> Scores:
        if self._last is None or not self._is_same_model(self._last, labels):
            kind, values = self._ask(slice(None))
            lead = np.ptp(np.sort(values, axis=1)[:, -2:], axis=1)
            close = np.argsort(lead)[:_PROBED_ROWS]
            self._last = _Scored(Scores.packed(kind, values), labels, close, values[close])
        return self._last.scores

    def _is_same_model(self, last: _Scored, labels: Array) -> bool:
        """The same label on every row, and to the last bit the same scores on the closest calls."""
        # Different forests agree exactly on the rows that they are certain of.
        if (last.close_scores == 1).any() or not np.array_equal(labels, last.labels):
            return False
        return np.array_equal(self._ask(last.close_rows)[1], last.close_scores)
