"""Time to accuracy, over the repeats of one case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from gpubench.results.schema import Trial


@dataclass(frozen=True)
class TimeToTarget:
    accuracy: float
    reached: int
    """In how many repeats."""
    repeats: int
    seconds: float | None
    """The median first crossing. None unless most repeats reached the target."""


def time_to_target(trials: Sequence[Trial]) -> TimeToTarget | None:
    """None for a case that was not scored while it trained."""
    scored = [trial for trial in trials if trial.target_accuracy is not None]
    if not scored:
        return None
    return TimeToTarget(
        accuracy=scored[0].target_accuracy or 0.0,
        reached=sum(trial.seconds_to_target is not None for trial in scored),
        repeats=len(scored),
        seconds=_median_crossing([trial.seconds_to_target for trial in scored]),
    )


def _median_crossing(crossings: Sequence[float | None]) -> float | None:
    # Leaving out the repeats that never got there would flatter the rest.
    middle = median(math.inf if crossing is None else crossing for crossing in crossings)
    return middle if math.isfinite(middle) else None
