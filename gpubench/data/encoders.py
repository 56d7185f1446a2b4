"""What is learned about the gaps, dates and categories of the training rows, and how it is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from gpubench.protocol import Array

MAX_LEVELS = 254
"""With the gap's, as many as histogram boosting can tell apart."""
LEVELS_OF_MANY = 100
"""A column with more than `MAX_LEVELS` keeps its commonest ones, and pools the rest."""

_DAY = 86_400
_CYCLE_DAYS = 146_097
_THURSDAY = 3  # 1970-01-01, counted from Monday.
_MEDIAN_VALUES = 2**17
_MIN_MEDIAN_ROWS = 101


def _month(seconds: Array) -> Array:
    known = ~np.isnan(seconds)
    months = np.full(len(seconds), np.nan)
    # The calendar repeats every 400 years, and a look-up is ten times as quick as its arithmetic.
    months[known] = _months_of_days()[np.floor(seconds[known] / _DAY).astype(int) % _CYCLE_DAYS]
    return months


@cache
def _months_of_days() -> Array:
    starts = np.arange(400 * 12 + 1).astype("datetime64[M]").astype("datetime64[D]").astype(int)
    return np.repeat((np.arange(400 * 12) % 12 + 1).astype(np.uint8), np.diff(starts))


def _weekday(seconds: Array) -> Array:
    days = np.floor(seconds / _DAY) + _THURSDAY
    return np.asarray(days - 7 * np.floor(days / 7))


DATE_PARTS: dict[str, Callable[[Array], Array]] = {
    "month": _month,
    "weekday": _weekday,
    "hour": lambda seconds: (seconds - np.floor(seconds / _DAY) * _DAY) / 3600,
}
"""What a date gives beside its place in time, from seconds since 1970."""


def varying_parts(seconds: Array) -> list[str]:
    known = seconds[~np.isnan(seconds)]
    tries = (known[:100], known) if len(known) else ()
    return [name for name, part in DATE_PARTS.items() if any(np.ptp(part(rows)) for rows in tries)]


def medians(x: Array, exact: Array) -> Array:
    """Of each column, or 0 where it has no value.

    Most columns have no gap and need theirs only for new rows. For them, evenly spaced rows do.
    """
    rows = max(_MIN_MEDIAN_ROWS, _MEDIAN_VALUES // max(1, x.shape[1]))
    sample = x[:: max(1, x.shape[0] // rows)]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    ordered = np.sort(sample.T.astype(np.float64, order="C"))  # Far quicker than np.median.
    middle = (ordered[:, (len(sample) - 1) // 2] + ordered[:, len(sample) // 2]) / 2
    for at in exact:
        column = np.sort(x[:, at])  # The gaps come last.
        known = int(np.searchsorted(column, np.nan))
        middle[at] = column[(known - 1) // 2] / 2 + column[known // 2] / 2 if known else 0
    return np.asarray(middle)


@dataclass(frozen=True, eq=False)
class OneHot:
    """A column of 0 and 1 for each level, then one for the pooled levels, then one for gaps."""

    levels: Sequence[str]
    pools: bool
    has_gaps: bool
    seen: int
    """How many levels the training rows have."""

    @classmethod
    def fit(cls, codes: Array, levels: Sequence[str]) -> Self:
        codes = np.ascontiguousarray(codes)
        known = codes[~np.isnan(codes)].astype(np.intp)
        counts = np.bincount(known, minlength=len(levels))
        present = np.flatnonzero(counts).tolist()
        kept = [levels[at] for at in present]
        if pools := len(present) > MAX_LEVELS:
            least = np.partition(counts, -LEVELS_OF_MANY)[-LEVELS_OF_MANY]
            # Ties go by name, so that the order of the rows does not matter.
            common = sorted((-counts[at], levels[at]) for at in present if counts[at] >= least)
            kept = [level for _, level in common[:LEVELS_OF_MANY]]
        return cls(sorted(kept), pools, len(known) < len(codes), len(present))

    @property
    def names(self) -> list[str]:
        return [*self.levels, *["(other)"] * self.pools, *["(missing)"] * self.has_gaps]

    def places(self, levels: Sequence[str]) -> Array:
        """The column for each of `levels`, then for any other, then for a gap. -1 is none."""
        own = {level: place for place, level in enumerate(self.levels)}
        other = len(own) if self.pools else -1
        # pandas reads the answer `None` as a gap.
        gap = len(self.names) - 1 if self.has_gaps else own.get("None", -1)
        return np.array([*(own.get(level, other) for level in levels), other, gap])

    def codes(self, columns: Array) -> Array:
        """Back from its columns to one code a row: NaN for a gap, or for a level with no column."""
        if not (known := len(self.levels) + self.pools):
            return np.full(len(columns), np.nan)
        return np.where(columns[:, :known].any(axis=1), columns[:, :known].argmax(axis=1), np.nan)
