"""The settings of a family that tuning chooses among."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LogUniform:
    """Each factor of ten between the bounds is as likely."""

    low: float
    high: float

    def rvs(self, random_state: Any) -> float:
        """Named as scikit-learn's searches expect. Two digits are all that a reader wants."""
        value = math.exp(random_state.uniform(math.log(self.low), math.log(self.high)))
        return float(f"{value:.2g}")


@dataclass(frozen=True)
class SearchSpace:
    start: Mapping[str, Any]
    """Changes to the recipe that suit most data. They are tried first; the others amend them."""
    ranges: Mapping[str, LogUniform | Sequence[Any]]
    weighs_classes: bool = True
    """Whether `class_weight` is tried too, for a metric in which every class counts the same."""
