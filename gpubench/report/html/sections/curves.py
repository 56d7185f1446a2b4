"""Curves: over the epochs of a fit, over the training size, and over the threads."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.metrics import Metric
from gpubench.paper.published import FAMILY_NAMES, FIGURE_7
from gpubench.report import text
from gpubench.report.html.charts import MAX_SERIES, Chart, Plot, Scale, Series
from gpubench.report.html.document import Block, Figures, Text
from gpubench.report.html.sections.ranking import score_axis
from gpubench.report.merge import Finished, Run, at_full_size, finished, grouped
from gpubench.report.standings import MERIT

_MAX_CHARTS = 6
_BY_EPOCH = {
    "loss": (Scale("Training loss"), 1),
    "accuracy": (Scale("Training accuracy (%)", ceiling=100), 100),
}
_FIT_TIME = Scale("Fit time (s)", log=True)
_SWEEPS = {"n_train": Scale("Training rows", log=True), "threads": Scale("Threads", integer=True)}

T = TypeVar("T")
Curve = Sequence[Finished]
"""Cases that differ in one setting, by its rising value."""


def by_epoch(runs: Sequence[Run]) -> list[Block]:
    cases = [case for case in at_full_size(finished(runs)) if case.row.trials[0].history]
    families = grouped(cases, attrgetter("row.case.family"))
    families.sort(key=lambda family: -max(map(MERIT, family)))
    figures = [
        Figures(charts)
        for family in families
        if (charts := [chart for measure in _BY_EPOCH for chart in _epoch_chart(family, measure)])
    ]
    note = "On the training rows, from each case's first seed."
    if any(case.run.study and case.row.case.model == FIGURE_7 for case in cases):
        note += " The CNN's two curves answer to the paper's Figure 7."
    return [Text(note), *figures] if figures else []


def _epoch_chart(cases: Sequence[Finished], measure: str) -> list[Chart]:
    scale, factor = _BY_EPOCH[measure]
    shown, remark = best_few(cases, MERIT)
    series = [
        Series(case.name, range(1, len(values) + 1), [factor * value for value in values], style)
        for style, case in enumerate(shown)
        if (values := case.row.trials[0].history.get(measure))
    ]
    family = cases[0].row.case.family
    title = f"{FAMILY_NAMES.get(family, 'Your models')}: {measure} by epoch{remark}"
    epochs = Scale("Epoch", integer=True)
    return [Plot(f"{family}-{measure}-by-epoch", title, epochs, scale, series)] if series else []


def scaling(runs: Sequence[Run]) -> list[Block]:
    cases, metric = finished(runs), runs[0].metric
    by_size = _curves(cases, "n_train")
    charts = [
        *_learning_chart(by_size, metric),
        *_time_charts(by_size, "n_train"),
        *_time_charts(_curves(at_full_size(cases), "threads"), "threads"),
    ]
    note = (
        "Bars are 95% intervals, and the test rows are the same at every size. "
        f"{text.capitalized(metric.in_words)} is that of each model's best back end; times are "
        f"shown for up to {_MAX_CHARTS} models."
    )
    return [Text(note), Figures(charts)] if charts else []


def _curves(cases: Sequence[Finished], setting: str) -> list[Curve]:
    fixed = (f"row.case.{other}" for other in (*_SWEEPS, "seed") if other != setting)
    alike = grouped(cases, attrgetter("model", "engine", *fixed))
    return [sorted(same, key=attrgetter(f"row.case.{setting}")) for same in alike if len(same) > 1]


def _learning_chart(curves: Sequence[Curve], metric: Metric) -> list[Chart]:
    axis, factor = score_axis(metric)
    scored = ([case for case in curve if case.score is not None] for curve in curves)
    by_model = grouped(filter(None, scored), lambda curve: curve[0].model)
    shown, remark = best_few([max(same, key=_final_merit) for same in by_model], _final_merit)
    series = [
        _series(curve[0].model, curve, "n_train", attrgetter("row.test_score"), style, factor)
        for style, curve in enumerate(shown)
    ]
    title = f"{text.capitalized(metric.in_words)} by training rows{remark}"
    return [Plot("learning-curves", title, _SWEEPS["n_train"], axis, series)] if series else []


def _time_charts(curves: Sequence[Curve], setting: str) -> list[Chart]:
    """A chart for each model, to compare its back ends; one for all where there are none to."""
    by_model = grouped(curves, lambda curve: curve[0].model)
    if curves and len(by_model) == len(curves):
        return [_time_chart("Fit time", curves, setting, attrgetter("model"))]
    shown, _ = best_few(by_model, lambda same: max(map(_final_merit, same)), _MAX_CHARTS)
    return [
        _time_chart(f"{same[0][0].model}: fit time", same, setting, attrgetter("engine"))
        for same in shown
    ]


def _time_chart(
    subject: str, curves: Sequence[Curve], setting: str, label: Callable[[Finished], str]
) -> Chart:
    shown, remark = best_few(curves, _final_merit)
    if len({label(curve[-1]) for curve in shown}) < len(shown):
        label = attrgetter("name")
    series = [
        _series(label(curve[-1]), curve, setting, attrgetter("row.fit_seconds"), style)
        for style, curve in enumerate(shown)
    ]
    name = f"{subject} by {_SWEEPS[setting].label.lower()}"
    return Plot(name, name + remark, _SWEEPS[setting], _FIT_TIME, series)


def _series(
    label: str,
    curve: Curve,
    setting: str,
    measure: Callable[[Finished], Estimate],
    style: int,
    factor: float = 1,
) -> Series:
    estimates = list(map(measure, curve))
    return Series(
        label,
        [getattr(case.row.case, setting) for case in curve],
        [factor * estimate.value for estimate in estimates],
        style,
        [e.interval and (factor * e.interval[0], factor * e.interval[1]) for e in estimates],
    )


def _final_merit(curve: Curve) -> float:
    return curve[-1].merit


def best_few(
    items: Sequence[T], score: Callable[[T], float], limit: int = MAX_SERIES
) -> tuple[Sequence[T], str]:
    """At most `limit` items, and for a title the remark that some are left out."""
    if len(items) <= limit:
        return items, ""
    return sorted(items, key=score, reverse=True)[:limit], f" (best {limit} of {len(items):,})"
