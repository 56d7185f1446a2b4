"""Which cases compete, which of them lead, and by how much: alike in the terminal and the page."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpubench.analysis.score_intervals import in_points
from gpubench.report.merge import Finished, Run, at_full_size, finished

TimeOf = Callable[[Finished], float]
FIT: TimeOf = attrgetter("fit_seconds")
PREDICT: TimeOf = attrgetter("predict_seconds")


def contenders(runs: Sequence[Run]) -> list[Finished]:
    """A case that failed parity, or that learned nothing, wins nothing by being fast."""
    return [
        case
        for case in at_full_size(finished(runs))
        if case.row.has_learned and not (case.row.parity and case.row.parity.verdict == "fail")
    ]


def pareto_front(cases: Sequence[Finished], seconds: TimeOf = FIT) -> list[Finished]:
    """The cases that no other matches in both time and accuracy, the fastest first."""
    front: list[Finished] = []
    for case in sorted(cases, key=lambda case: (seconds(case), -case.accuracy)):
        if not front or case.accuracy > front[-1].accuracy:
            front.append(case)
    return front


def lead(cases: Sequence[Finished]) -> str | None:
    """Whether the most accurate case is really ahead of the next model, if there is another."""
    ranked = sorted(cases, key=lambda case: (-case.accuracy, case.fit_seconds))
    second = next((case for case in ranked if case.model != ranked[0].model), None)
    if second is None:
        return None
    best = ranked[0]
    gain = best.row.gain_over(second.row)
    scope = " on one seed" if min(len(best.row.trials), len(second.row.trials)) == 1 else ""
    doubt = "" if gain.low > 0 else ", which may be chance"
    return f"{best.model} leads {second.model} by {in_points(gain)}{scope}{doubt}."
