"""The part of a page that gives one answer over several data sets."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpubench.report.html.charts import MAX_SERIES, Chart, Plot, RankChart, Scale, Series
from gpubench.report.html.document import Block, Figures, Listing, PagePart, Section, Text
from gpubench.report.html.sections import columns, setup
from gpubench.report.overall import RULE, DataScores, Overall, RankedModel, omissions, verdict
from gpubench.report.table import Cell, Column, Table

_MAX_IN_DIAGRAM = 20


def part(answer: Overall, links: Sequence[str]) -> PagePart:
    """`links` lead to the report on each data set."""
    blocks = {
        "The answer": _answer(answer),
        "Scores by data set": _scores(answer, links),
        "Time against score": _trade_off(answer),
    }
    runs = [run for data in answer.data_sets for run in data.runs]
    # The runs of one command share a machine, which their tags would seem to tell apart.
    machines = {setup.hardware(run).removeprefix(f"{run.tag}: "): None for run in runs}
    sections = [Section(title, found) for title, found in blocks.items() if found]
    return PagePart("All data sets", list(machines), list(omissions(answer)), sections)


def _answer(answer: Overall) -> list[Block]:
    said: list[Block] = [Text(" ".join(verdict(answer)), "verdict")]
    if (ranking := answer.ranking) is None:
        return said
    models = answer.ranked_models
    metric = answer.shared_metric
    header = [
        Column("Model"),
        Column("Mean rank", "{:.2f}".format),
        columns.count("Wins"),
        Column(f"Mean {metric.in_words if metric else 'score'}", answer.figure),
        columns.duration("Fit"),
        columns.duration("Predict"),
    ]
    rows: list[list[Cell]] = [
        [m.name, m.mean_rank, m.wins, m.mean_score, m.fit_seconds, m.predict_seconds]
        for m in models
    ]
    shown = dict(list(ranking.mean_ranks.items())[:_MAX_IN_DIAGRAM])
    groups = [[name for name in group if name in shown] for group in ranking.groups]
    diagram = RankChart(
        "mean-ranks",
        f"Mean ranks on {len(ranking.data_sets):,} data sets",
        shown,
        len(models),
        [(group[0], group[-1]) for group in groups if len(group) > 1],
        ranking.critical_difference,
    )
    note = "Rank 1 is the best on a data set. A bar joins models that cannot be told apart."
    return [
        *said,
        Figures([diagram]),
        Text(note + _limit(len(models), _MAX_IN_DIAGRAM)),
        *columns.listing("ranks", header, rows),
        Text(RULE),
    ]


def _scores(answer: Overall, links: Sequence[str]) -> list[Block]:
    if not answer.data_sets:
        return []
    models = answer.models
    header = [Column("Data set"), Column("Metric"), Column("Best")]
    header += [Column(model, answer.figure) for model in models]
    rows = [
        [data.name, data.metric.in_words, ", ".join(data.winners), *_cells(data, models)]
        for data in answer.data_sets
    ]
    details: list[list[Cell]] = [
        [
            data.name,
            name,
            model.score.value,
            model.score.interval,
            model.fastest.row.engine,
            model.fastest.fit_seconds,
            model.predict_seconds,
        ]
        for data in answer.data_sets
        for name, model in data.models.items()
    ]
    of_details = [
        *(Column("Data set"), Column("Model"), Column("Score", answer.figure)),
        *(Column("95% interval", answer.figure), Column("Fastest to fit")),
        *(columns.duration("Fit"), columns.duration("Predict")),
    ]
    return [
        Text("Scores are on the test rows. Each name leads to that data set's own report."),
        Listing(Table("scores", header, rows), links=links),
        *columns.listing("scores-and-times", of_details, details, "With intervals and times"),
    ]


def _cells(data: DataScores, models: Sequence[str]) -> list[Cell]:
    return [data.models[m].score.value if m in data.models else data.absent.get(m) for m in models]


def _trade_off(answer: Overall) -> list[Block]:
    models, metric = answer.ranked_models, answer.shared_metric
    if not models:
        return []
    measures = [("rank", "Mean rank (1 is best)", "mean_rank")]
    if metric:
        measures.insert(0, (metric.in_words, f"Mean {metric.in_words}", "mean_score"))
    charts = [
        _chart(models[:MAX_SERIES], step, name, Scale(label), attrgetter(attribute))
        for name, label, attribute in measures
        for step in ("fit", "predict")
    ]
    note = "Each point is a model over the ranked data sets. Left is faster."
    return [Text(note + _limit(len(models), MAX_SERIES)), Figures(charts)]


def _chart(
    models: Sequence[RankedModel],
    step: str,
    measure: str,
    scale: Scale,
    value: Callable[[RankedModel], float],
) -> Chart:
    seconds = attrgetter(f"{step}_seconds")
    return Plot(
        f"mean-{measure}-against-{step}-time",
        f"Mean {measure} against {step} time",
        Scale(f"{step.capitalize()} time (s), geometric mean", log=True),
        scale,
        [Series(m.name, [seconds(m)], [value(m)], style) for style, m in enumerate(models)],
        joined=False,
    )


def _limit(count: int, limit: int) -> str:
    return f" Shown are the {limit} best of {count:,} models." if count > limit else ""
