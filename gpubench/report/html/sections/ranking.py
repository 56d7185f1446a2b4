"""Which cases to choose: the answer at the top, and the trade-off behind it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpubench.report import text
from gpubench.report.html.charts import MAX_SERIES, Plot, Scale, Series
from gpubench.report.html.document import AnswerCard, Block, Cards, Figures, Text
from gpubench.report.html.sections import columns
from gpubench.report.merge import Finished, Run, finished, grouped
from gpubench.report.standings import FIT, PREDICT, TimeOf, contenders, lead, pareto_front
from gpubench.report.table import Cell, Column

NEAR_THE_BEST = 0.01
TEST_ACCURACY = Scale("Test accuracy (%)", ceiling=100)
_MAX_MARKS = 9


def answer(runs: Sequence[Run]) -> list[Block]:
    cases = contenders(runs)
    if not cases:
        return [Text("No case finished with a model that beats the majority class.", "warning")]
    front = pareto_front(cases)
    fastest, best = front[0], front[-1]
    balanced = next(case for case in front if best.accuracy - case.accuracy <= NEAR_THE_BEST)
    quickest = min(cases, key=PREDICT)
    rule = f"The fastest fit within {100 * NEAR_THE_BEST:g} point of the best accuracy."
    predicts = "It also predicts" if quickest is fastest else f"{quickest.name} predicts"
    about_best = f"Fits in {text.seconds(best.fit_seconds)}. {lead(cases) or ''}".rstrip()
    cards = [
        AnswerCard("Most accurate", best.name, text.percent(best.accuracy), about_best),
        AnswerCard(
            "Fastest to fit",
            fastest.name,
            text.seconds(fastest.fit_seconds),
            f"Scores {text.percent(fastest.accuracy)}. "
            f"{predicts} fastest, in {text.seconds(quickest.predict_seconds)}.",
        ),
        AnswerCard(
            "Best trade-off",
            balanced.name,
            f"{text.percent(balanced.accuracy)} in {text.seconds(balanced.fit_seconds)}",
            rule,
        ),
    ]
    baseline = text.percent(best.row.majority_accuracy)
    note = f"Accuracy is on the test rows. Always answering the majority class scores {baseline}."
    if weighted := [case for case in cases if not case.row.beats_majority]:
        fairest = max(weighted, key=attrgetter("row.balanced_accuracy"))
        note += (
            f" {fairest.name} does not pass that, but competes with a balanced accuracy of "
            f"{text.percent(fairest.row.balanced_accuracy)}."
        )
    if len(cases) < len(finished(runs)):
        note += (
            " Each model competes at its largest training size, and only if it beats the majority "
            "class, in plain or in balanced accuracy, and is not shown to be less accurate than "
            "its reference."
        )
    return [Cards(cards), Text(note)]


def trade_off(runs: Sequence[Run]) -> list[Block]:
    cases = contenders(runs)
    if len(cases) < 2:
        return []
    models = _kinds(cases, "model", "row.case.model", "row.case.family")
    engines = _kinds(cases, "engine", "row.engine", "row.case.device")
    charts = [_chart("fit", "model", cases, models, FIT)]
    if len(set(map(engines, cases))) > 1:
        charts.append(_chart("fit", "back end", cases, engines, FIT))
    charts.append(_chart("predict", "model", cases, models, PREDICT))
    front: list[list[Cell]] = [
        [f"{number}. {case.name}", case.accuracy, case.fit_seconds, case.predict_seconds]
        for number, case in enumerate(pareto_front(cases), start=1)
    ]
    header = [
        Column("On the front for fit time"),
        columns.accuracy("Test accuracy"),
        columns.duration("Fit"),
        columns.duration("Predict"),
    ]
    return [
        Text(
            "Up and to the left is better. No case is both faster and more accurate than one on "
            "the Pareto front."
        ),
        Figures(charts),
        *columns.listing("pareto-front", header, front),
    ]


def _kinds(cases: Sequence[Finished], *attributes: str) -> Callable[[Finished], str]:
    """The first of ever coarser names that leaves few enough kinds to tell apart."""
    getters = [attrgetter(attribute) for attribute in attributes]
    return next((get for get in getters if len(set(map(get, cases))) <= MAX_SERIES), getters[-1])


def _chart(
    step: str, by: str, cases: Sequence[Finished], kind: Callable[[Finished], str], seconds: TimeOf
) -> Plot:
    series = [
        Series(kind(same[0]), list(map(seconds, same)), [100 * c.accuracy for c in same], style)
        for style, same in enumerate(grouped(cases, kind))
    ]
    front = pareto_front(cases, seconds)
    marked = seconds is FIT and len(front) <= _MAX_MARKS
    return Plot(
        f"accuracy-against-{step}-time-by-{by}",
        f"Accuracy against {step} time, by {by}",
        Scale(f"{step.capitalize()} time (s)", log=True),
        TEST_ACCURACY,
        series,
        joined=False,
        front=[
            (str(number) if marked else "", seconds(case), 100 * case.accuracy)
            for number, case in enumerate(front, start=1)
        ],
    )
