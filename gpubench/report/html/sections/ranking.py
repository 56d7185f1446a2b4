"""Which cases to choose: the answer at the top, and the trade-off behind it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpubench.analysis.choice import CHOOSING, choose_among
from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.report import text
from gpubench.report.answer import caveats, sentences
from gpubench.report.html.charts import MAX_SERIES, Plot, Scale, Series
from gpubench.report.html.document import AnswerCard, Block, Cards, Figures, Text
from gpubench.report.html.sections import columns
from gpubench.report.merge import Finished, Run, finished, grouped
from gpubench.report.remarks import majority_baseline
from gpubench.report.standings import FIT, PREDICT, TimeOf, contenders, lead, pareto_front
from gpubench.report.table import Cell, Column

NEAR_THE_BEST = 0.01
_MAX_MARKS = 9


def answer(runs: Sequence[Run]) -> list[Block]:
    cases, metric, ended = contenders(runs), runs[0].metric, finished(runs)
    unranked = _without_score(ended)
    if not cases:
        nothing = "No case finished with a model that beats the majority class."
        if unranked:
            nothing = f"No case could be ranked by {metric.in_words}."
        return [Text(nothing, "warning"), *unranked]
    return [
        *_choice(runs),
        Cards(_cards(cases, metric)),
        Text(_rules(cases, metric, has_others=len(cases) < len(ended))),
        *unranked,
        *_picked_on_test_rows(cases),
    ]


def _choice(runs: Sequence[Run]) -> list[Block]:
    """What `choose` printed."""
    rows = runs[0].rows
    is_choosing = len(runs) == 1 and CHOOSING in runs[0].record.info.settings
    if not is_choosing or (choice := choose_among(rows)) is None:
        return []
    return [Text(" ".join([*sentences(choice), *caveats(rows, choice)]))]


def _cards(cases: Sequence[Finished], metric: Metric) -> list[AnswerCard]:
    front = pareto_front(cases)
    fastest, best = front[0], front[-1]
    balanced = next(case for case in front if best.merit - case.merit <= NEAR_THE_BEST)
    quickest = min(cases, key=PREDICT)
    near = f"{100 * NEAR_THE_BEST:g} point" if metric.is_hit_rate else NEAR_THE_BEST
    predicts = "It also predicts" if quickest is fastest else f"{quickest.name} predicts"
    return [
        AnswerCard(
            "Most accurate" if metric is ACCURACY else f"Best {metric.in_words}",
            best.name,
            text.score(best.score, metric),
            f"Fits in {text.seconds(best.fit_seconds)}. {lead(cases) or ''}".rstrip(),
        ),
        AnswerCard(
            "Fastest to fit",
            fastest.name,
            text.seconds(fastest.fit_seconds),
            f"Scores {text.score(fastest.score, metric)}. "
            f"{predicts} fastest, in {text.seconds(quickest.predict_seconds)}.",
        ),
        AnswerCard(
            "Best trade-off",
            balanced.name,
            f"{text.score(balanced.score, metric)} in {text.seconds(balanced.fit_seconds)}",
            f"The fastest fit within {near} of the best {metric.in_words}.",
        ),
    ]


def _rules(cases: Sequence[Finished], metric: Metric, has_others: bool) -> str:
    """What the cards measure, and which cases compete for them."""
    direction = "" if metric.higher_is_better else ", and lower is better"
    note = f"{text.capitalized(metric.in_words)} is on the test rows{direction}. "
    note += majority_baseline(cases[0].row)
    if weighted := [c for c in cases if c.row.has_learned and not c.row.beats_majority]:
        fairest = max(weighted, key=attrgetter("row.balanced_accuracy"))
        note += (
            f" {fairest.name} does not pass that, but competes with a balanced accuracy of "
            f"{text.percent(fairest.row.balanced_accuracy)}."
        )
    if has_others:
        by_scores = "" if metric.needs == "labels" else " or in ROC AUC"
        note += (
            " Each model competes at its largest training size, and only if it beats the majority "
            f"class, in plain or in balanced accuracy{by_scores}, and is not shown to be less "
            "accurate than its reference."
        )
    return note


def _without_score(cases: Sequence[Finished]) -> list[Block]:
    absent = [case for case in cases if case.score is None]
    return [
        Text(
            f"Not ranked, for lack of {same[0].row.metric.in_words}: {_models(same)} "
            f"({same[0].row.why_no_score}).",
            "warning",
        )
        for same in grouped(absent, attrgetter("row.why_no_score"))
    ]


def _picked_on_test_rows(cases: Sequence[Finished]) -> list[Block]:
    swept = [
        same[0]
        for same in grouped(cases, attrgetter("row.case.model"))
        if len({case.model for case in same}) > 1
    ]
    warning = (
        f"The best point of the sweep over {_models(swept)} was picked on the test set, so its "
        "score is optimistic: expect a worse one on new rows."
    )
    return [Text(warning, "warning")] if swept else []


def _models(cases: Sequence[Finished]) -> str:
    return ", ".join(dict.fromkeys(case.row.case.model for case in cases))


def trade_off(runs: Sequence[Run]) -> list[Block]:
    cases, metric = contenders(runs), runs[0].metric
    if len(cases) < 2:
        return []
    models = _kinds(cases, "model", "row.case.model", "row.case.family")
    engines = _kinds(cases, "engine", "row.engine", "row.case.device")
    charts = [_chart("fit", "model", cases, models, FIT)]
    if len(set(map(engines, cases))) > 1:
        charts.append(_chart("fit", "back end", cases, engines, FIT))
    charts.append(_chart("predict", "model", cases, models, PREDICT))
    front: list[list[Cell]] = [
        [f"{number}. {case.name}", case.score, case.fit_seconds, case.predict_seconds]
        for number, case in enumerate(pareto_front(cases), start=1)
    ]
    header = [
        Column("On the front for fit time"),
        columns.score(f"Test {metric.in_words}", metric),
        columns.duration("Fit"),
        columns.duration("Predict"),
    ]
    better = "more accurate" if metric is ACCURACY else f"better in {metric.in_words}"
    return [
        Text(
            f"{'Up' if metric.higher_is_better else 'Down'} and to the left is better. No case is "
            f"both faster and {better} than one on the Pareto front."
        ),
        Figures(charts),
        *columns.listing("pareto-front", header, front),
    ]


def score_axis(metric: Metric) -> tuple[Scale, float]:
    """The axis for scores, and what to multiply them by."""
    if metric.is_hit_rate:
        return Scale(f"Test {metric.in_words} (%)", ceiling=100), 100
    if metric.higher_is_better:
        return Scale(f"Test {metric.in_words}", ceiling=1), 1
    return Scale(f"Test {metric.in_words} (lower is better)"), 1


def _kinds(cases: Sequence[Finished], *attributes: str) -> Callable[[Finished], str]:
    """The first of ever coarser names that leaves few enough kinds to tell apart."""
    getters = [attrgetter(attribute) for attribute in attributes]
    return next((get for get in getters if len(set(map(get, cases))) <= MAX_SERIES), getters[-1])


def _chart(
    step: str, by: str, cases: Sequence[Finished], kind: Callable[[Finished], str], seconds: TimeOf
) -> Plot:
    metric = cases[0].row.metric
    axis, factor = score_axis(metric)

    def height(case: Finished) -> float:
        return factor * metric.sign * case.merit

    series = [
        Series(kind(same[0]), list(map(seconds, same)), list(map(height, same)), style)
        for style, same in enumerate(grouped(cases, kind))
    ]
    front = pareto_front(cases, seconds)
    marked = seconds is FIT and len(front) <= _MAX_MARKS
    return Plot(
        f"{metric.name}-against-{step}-time-by-{by}",
        f"{text.capitalized(metric.in_words)} against {step} time, by {by}",
        Scale(f"{step.capitalize()} time (s)", log=True),
        axis,
        series,
        joined=False,
        front=[
            (str(number) if marked else "", seconds(case), height(case))
            for number, case in enumerate(front, start=1)
        ],
    )
