"""What the training table's columns were taken for, so that other rows are read the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """What a column holds. The last two are no features."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    CATEGORY = "category"
    FREE_TEXT = "free text"
    EMPTY = "empty"


@dataclass(frozen=True)
class Feature:
    """A column that models learn from.

    Each cell is held as one number, or NaN for a gap: a date as seconds since 1970, and a category
    as its index in `levels`, or as `len(levels)` if it is not among them.
    """

    position: int
    kind: Kind
    convention: str | None = None
    """The decimal mark of numbers, or the order of dates, where the training table showed one."""
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class Schema:
    names: Sequence[str]
    """Of all the table's columns, used or not."""
    has_header: bool
    label: int
    features: Sequence[Feature]

    @property
    def feature_names(self) -> list[str]:
        return [self.names[feature.position] for feature in self.features]
