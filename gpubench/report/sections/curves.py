"""Curves: over the epochs of a fit, over the training size, and over the threads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from gpubench.paper.published import FAMILY_NAMES
from gpubench.report.charts import MAX_SERIES, Chart, Plot, Scale, Series
from gpubench.report.document import Block, Figures, Text
from gpubench.report.merge import Finished, Run, at_full_size, finished, grouped
from gpubench.results.statistics import Estimate

_MAX_CHARTS = 6
_BY_EPOCH = {"loss": (Scale("Training loss"), 1), "accuracy": (Scale("Training accuracy (%)"), 100)}
_ACCURACY, _FIT_TIME = Scale("Test accuracy (%)"), Scale("Fit time (s)", log=True)
_SWEEPS = {
    "n_train": Scale("Training rows", log=True),
    "threads": Scale("Threads", integer=True),
}

Curve = Sequence[Finished]
"""Cases that differ in one setting, by its rising value."""


def by_epoch(runs: Sequence[Run]) -> list[Block]:
    cases = [case for case in at_full_size(finished(runs)) if case.row.trials[0].history]
    families = grouped(cases, lambda case: case.row.case.family)
    charts = [
        chart
        for family in families
        for measure in _BY_EPOCH
        for chart in _epoch_chart(family, measure)
    ]
    if not charts:
        return []
    note = "On the training rows, from each case's first seed."
    if any(run.study for run in runs):
        note += " The CNN's two curves are the paper's Figure 7."
    return [Text(note), Figures(charts)]


def _epoch_chart(cases: Sequence[Finished], measure: str) -> list[Chart]:
    scale, factor = _BY_EPOCH[measure]
    best_first = sorted(cases, key=lambda case: -case.accuracy)
    series = [
        Series(case.name, range(1, len(values) + 1), [factor * value for value in values], style)
        for style, case in enumerate(best_first[:MAX_SERIES])
        if (values := case.row.trials[0].history.get(measure))
    ]
    family = cases[0].row.case.family
    title = f"{FAMILY_NAMES.get(family, 'Your models')}: {measure} by epoch{_best_of(cases)}"
    epochs = Scale("Epoch", integer=True)
    return [Plot(f"{family}-{measure}-by-epoch", title, epochs, scale, series)] if series else []


def scaling(runs: Sequence[Run]) -> list[Block]:
    cases = finished(runs)
    by_size = _curves(cases, "n_train")
    charts = [
        *_learning_chart(by_size),
        *_time_charts(by_size, "n_train"),
        *_time_charts(_curves(at_full_size(cases), "threads"), "threads"),
    ]
    note = (
        "Bars are 95% intervals, and the test rows are the same at every size. Accuracy is shown "
        f"for each model's best back end, and times for at most {_MAX_CHARTS} models."
    )
    return [Text(note), Figures(charts)] if charts else []


def _curves(cases: Sequence[Finished], setting: str) -> list[Curve]:
    """The curves over `setting`, the most accurate first."""
    position = attrgetter(f"row.case.{setting}")
    others = attrgetter(
        "model", "engine", *(f"row.case.{s}" for s in {*_SWEEPS, "seed"} - {setting})
    )
    curves = [sorted(same, key=position) for same in grouped(cases, others) if len(same) > 1]
    return sorted(curves, key=lambda curve: -curve[-1].accuracy)


def _learning_chart(curves: Sequence[Curve]) -> list[Chart]:
    best = [same[0] for same in grouped(curves, lambda curve: curve[0].model)]
    series = [
        _series(curve[0].model, curve, "n_train", attrgetter("row.test_accuracy"), style, 100)
        for style, curve in enumerate(best[:MAX_SERIES])
    ]
    title = f"Accuracy by training size{_best_of(best)}"
    return [Plot("learning-curves", title, _SWEEPS["n_train"], _ACCURACY, series)] if best else []


def _time_charts(curves: Sequence[Curve], setting: str) -> list[Chart]:
    """One chart where that can hold every curve, and otherwise one for each model."""
    by_model = grouped(curves, lambda curve: curve[0].model)
    together = len(by_model) == len(curves) <= MAX_SERIES
    engines = list(dict.fromkeys(curve[0].engine for curve in curves))
    axis = _SWEEPS[setting]
    charts: list[Chart] = []
    for shown in ([list(curves)] if together and curves else by_model)[:_MAX_CHARTS]:
        series = [
            _series(_label(curve, shown), curve, setting, attrgetter("row.fit_seconds"), style)
            for style, curve in enumerate(shown[:MAX_SERIES])
        ]
        if not together and len({curve[0].engine for curve in shown}) == len(shown):
            series = [
                replace(line, style=engines.index(curve[0].engine))
                for line, curve in zip(series, shown, strict=False)
            ]
        subject = "Fit time" if together else f"{shown[0][0].model}: fit time"
        name = f"{subject} by {axis.label.lower()}"
        charts.append(Plot(name, name + _best_of(shown), axis, _FIT_TIME, series))
    return charts


def _label(curve: Curve, among: Sequence[Curve]) -> str:
    """The model and the back end, and the whole name only where those do not tell it apart."""
    labels = [f"{other[0].model} {other[0].engine}" for other in among]
    return labels[among.index(curve)] if len(set(labels)) == len(labels) else curve[-1].name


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


def _best_of(items: Sequence[object]) -> str:
    return f" (best {MAX_SERIES} of {len(items):,})" if len(items) > MAX_SERIES else ""
