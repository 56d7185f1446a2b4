"""Shares a run's seconds among its models, from the times of two small fits of each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

PROBED_ROWS = (1000, 4000)
MIN_SEARCH_ROWS = 500
_USUAL_CANDIDATE = 1.5
"""A drawn setting takes about this many times as long as the family's first."""
_TIMED_FIT = 1.5
"""A timed fit, with its prediction, its scores and its share of the warm-up."""
_START_SECONDS = 3.0
_PATIENCE = 2.0
"""A model is dropped only if its timed fits would take this many times its share."""


@dataclass(frozen=True)
class FitCost:
    """A fit's seconds grow as a power of its rows: about 1 for trees, and 2 for SVMs."""

    rows: int
    seconds: float
    power: float

    @classmethod
    def through(cls, small_seconds: float, large_seconds: float, large_rows: int) -> "FitCost":
        growth = max(large_seconds, 1e-6) / max(small_seconds, 1e-6)
        power = math.log(growth, large_rows / PROBED_ROWS[0])
        return cls(large_rows, large_seconds, min(max(power, 0.8), 2.0))

    def at(self, rows: int) -> float:
        return float(self.seconds * (rows / self.rows) ** self.power)

    def rows_in(self, seconds: float) -> int:
        return int(self.rows * (max(seconds, 0) / max(self.seconds, 1e-6)) ** (1 / self.power))


@dataclass(frozen=True)
class Workload:
    cost: FitCost
    rows: int
    """Of a timed fit. A search's fit has four fifths of them."""
    search_fits: int
    timed_fits: int
    """On one back end."""
    backends: int

    def timing(self, slowness: float = 1.0) -> float:
        """The seconds on one back end, at a setting that takes so many times the usual one's."""
        return _START_SECONDS + self.timed_fits * _TIMED_FIT * slowness * self.cost.at(self.rows)

    def search(self, rows: int) -> float:
        return _START_SECONDS + self.search_fits * _USUAL_CANDIDATE * self.cost.at(rows)

    @property
    def wanted(self) -> float:
        return self.search(self.rows * 4 // 5) + self.backends * self.timing()


@dataclass(frozen=True)
class Allowance:
    seconds: float
    search_rows: int | None
    """None for all."""
    is_dropped: bool = False

    def bears(self, timing_seconds: float) -> bool:
        return timing_seconds <= _PATIENCE * self.seconds


def share_out(budget: float, workloads: Mapping[str, Workload]) -> dict[str, Allowance]:
    """Equal shares, of which the cheaper models pass on what they do not need."""
    allowances, waiting = {}, sorted(workloads, key=lambda name: workloads[name].wanted)
    for place, name in enumerate(waiting):
        work, share = workloads[name], max(budget, 0) / (len(waiting) - place)
        if work.wanted <= share:
            allowances[name] = Allowance(share, None)
        elif place and not Allowance(share, None).bears(work.timing()):
            allowances[name] = Allowance(share, None, is_dropped=True)
            continue
        else:
            left = max(share - work.backends * work.timing(), share / 2)
            rows = max(
                MIN_SEARCH_ROWS, work.cost.rows_in(left / work.search_fits / _USUAL_CANDIDATE)
            )
            allowances[name] = Allowance(share, rows if rows < work.rows * 4 // 5 else None)
        budget -= min(work.wanted, share)
    return allowances
