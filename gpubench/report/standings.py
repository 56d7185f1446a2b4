"""Which cases compete, which of them lead, and by how much: alike in the terminal and the page."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpubench.analysis.metrics import ACCURACY
from gpubench.analysis.score_intervals import in_points
from gpubench.report import text
from gpubench.report.merge import Finished, Run, at_full_size, finished, grouped

TimeOf = Callable[[Finished], float]
FIT: TimeOf = attrgetter("fit_seconds")
PREDICT: TimeOf = attrgetter("predict_seconds")
MERIT: Callable[[Finished], float] = attrgetter("merit")


def contenders(runs: Sequence[Run]) -> list[Finished]:
    """A case that failed parity, learned nothing or has no score wins nothing by being fast."""
    return [
        case
        for case in at_full_size(finished(runs))
        if case.score is not None
        and (case.row.has_learned or case.row.ranks_rows)
        and not case.row.fails_parity
    ]


def best_of_each_model(cases: Sequence[Finished]) -> list[Finished]:
    """Over its back ends and the points of its sweep. The best model comes first."""
    models = grouped(cases, lambda case: case.row.case.model)
    return sorted((max(same, key=MERIT) for same in models), key=MERIT, reverse=True)


def pareto_front(cases: Sequence[Finished], seconds: TimeOf = FIT) -> list[Finished]:
    """The cases that no other matches in both time and score, the fastest first."""
    front: list[Finished] = []
    for case in sorted(cases, key=lambda case: (seconds(case), -case.merit)):
        if not front or case.merit > front[-1].merit:
            front.append(case)
    return front


def lead(cases: Sequence[Finished]) -> str | None:
    """Whether the best case is really ahead of the next model, if there is another."""
    ranked = sorted(cases, key=lambda case: (-case.merit, case.fit_seconds))
    second = next((case for case in ranked if case.model != ranked[0].model), None)
    if second is None:
        return None
    best, metric = ranked[0], ranked[0].row.metric
    gain = best.row.gain_over(second.row, metric)
    measure = "" if metric is ACCURACY else f" in {metric.in_words}"
    value, low, high = (text.score_change(x, metric) for x in (gain.value, gain.low, gain.high))
    margin = in_points(gain) if metric.is_hit_rate else f"{value} ({low} to {high})"
    scope = " on one seed" if min(len(best.row.fit_times), len(second.row.fit_times)) == 1 else ""
    doubt = "" if gain.low > 0 else ", which may be chance"
    return f"{best.model} leads {second.model}{measure} by {margin}{scope}{doubt}."
