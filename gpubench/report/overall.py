"""One answer over several data sets: alike in the terminal and the page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import geometric_mean, mean

from gpubench.analysis.estimates import CONFIDENCE, Estimate
from gpubench.analysis.metrics import Metric
from gpubench.analysis.ranks import Ranking, data_sets_needed, rank
from gpubench.report import text
from gpubench.report.merge import Finished, Run, at_full_size, by_data, finished, grouped, results
from gpubench.report.standings import FIT, PREDICT

RULE = (
    "On each data set a model has the score of its best case and the times of its fastest. "
    "Times over the data sets are geometric means."
)
_MAX_LISTED = 8


@dataclass(frozen=True)
class ModelOnData:
    score: Estimate
    fastest: Finished
    """Its case with the fastest fit."""
    predict_seconds: float


@dataclass(frozen=True)
class DataScores:
    name: str
    runs: Sequence[Run]
    metric: Metric
    models: Mapping[str, ModelOnData]
    absent: Mapping[str, str]
    """For each of the other models that were tried, a word or two on why it has no score."""

    @property
    def merits(self) -> dict[str, float]:
        """The scores, with the sign that makes higher better."""
        return {name: self.metric.sign * model.score.value for name, model in self.models.items()}

    @property
    def winners(self) -> list[str]:
        merits = self.merits
        best = max(merits.values(), default=0)
        return [name for name, merit in merits.items() if merit == best]


@dataclass(frozen=True)
class RankedModel:
    """Its figures are over the data sets of the ranking."""

    name: str
    mean_rank: float
    wins: int
    mean_score: float | None
    """None where the metrics differ."""
    fit_seconds: float
    predict_seconds: float


@dataclass(frozen=True)
class Overall:
    data_sets: Sequence[DataScores]
    ranking: Ranking | None
    errors: Mapping[str, str]
    """By name, why a data set has no results."""

    @property
    def models(self) -> list[str]:
        """All that were tried: by rank, and then those without one."""
        tried = (name for data in self.data_sets for name in (*data.models, *data.absent))
        return list(dict.fromkeys([*(self.ranking.mean_ranks if self.ranking else ()), *tried]))

    def figure(self, score: float) -> str:
        """As on a data set's own page, unless a column would mix percentages with other scores."""
        if all(data.metric.is_hit_rate for data in self.data_sets):
            return text.percent(score)
        return f"{score:.4f}"

    @property
    def ranked_data(self) -> list[DataScores]:
        names = self.ranking.data_sets if self.ranking else ()
        return [data for data in self.data_sets if data.name in names]

    @property
    def shared_metric(self) -> Metric | None:
        """The metric of the ranked data sets, if they all have the same."""
        metrics = {data.metric for data in self.ranked_data}
        return metrics.pop() if len(metrics) == 1 else None

    @property
    def ranked_models(self) -> list[RankedModel]:
        """The best first."""
        data_sets, has_mean = self.ranked_data, self.shared_metric is not None
        wins = Counter[str]()
        ranks = self.ranking.mean_ranks if self.ranking else {}
        for merits in (data.merits for data in data_sets):
            best = max(merits[name] for name in ranks)
            wins.update(name for name in ranks if merits[name] == best)
        return [
            RankedModel(
                name,
                mean_rank,
                wins[name],
                mean(data.models[name].score.value for data in data_sets) if has_mean else None,
                geometric_mean(data.models[name].fastest.fit_seconds for data in data_sets),
                geometric_mean(data.models[name].predict_seconds for data in data_sets),
            )
            for name, mean_rank in ranks.items()
        ]


def overall(runs: Sequence[Run], errors: Mapping[str, str]) -> Overall:
    """Runs on the same data, as from two machines, are one data set."""
    groups = by_data(runs)
    names = [", ".join(dict.fromkeys(run.record.info.data.name for run in of)) for of in groups]
    data_sets = [
        _scores(name if names.count(name) == 1 else same[0].tagged(name), same)
        for name, same in zip(names, groups, strict=True)
    ]
    return Overall(data_sets, rank({data.name: data.merits for data in data_sets}), errors)


def _scores(name: str, runs: Sequence[Run]) -> DataScores:
    absent = {case.model: text.status(case.row.status) for case in results(runs)}
    # A model that learned nothing stays: that is a last place, and no gap in the table.
    sound = [
        case
        for case in at_full_size(finished(runs))
        if not (case.row.parity and case.row.parity.verdict == "fail")
    ]
    models = {}
    for cases in grouped(sound, attrgetter("model")):
        best = max(cases, key=attrgetter("merit"))
        if score := best.row.test_score:
            models[best.model] = ModelOnData(score, min(cases, key=FIT), min(map(PREDICT, cases)))
    absent = {m: "no score" if why == "ok" else why for m, why in absent.items() if m not in models}
    return DataScores(name, runs, runs[0].metric, models, absent)


def verdict(answer: Overall) -> list[str]:
    """Who leads, and whether that may be chance."""
    ranking = answer.ranking
    if ranking is None:
        return ["There are no ranks: they need two models with scores on the same two data sets."]
    ranks, n = ranking.mean_ranks, len(ranking.data_sets)
    best, *others = ranks
    leaders = [name for name in ranks if ranks[name] == ranks[best]]
    lead = (
        f"{_listed(leaders)} {'has' if len(leaders) == 1 else 'share'} the best mean rank, "
        f"{ranks[best]:.2f}, of {len(ranks):,} models on {n:,} data sets."
    )
    if ranking.p_value is None:
        needed = data_sets_needed(len(ranks))
        return [lead, f"{n} data sets are too few to tell that from chance: a test needs {needed}."]
    p_value = "p < 0.001" if ranking.p_value < 0.001 else f"p = {ranking.p_value:.3f}"
    test = f"{'the sign' if len(ranks) == 2 else 'the Friedman'} test, {p_value}"
    if not ranking.is_significant:
        return [lead, f"The differences in rank may be chance ({test})."]
    sentences = [lead, f"The models differ by more than chance ({test})."]
    if ranking.critical_difference is not None:
        sentences.append(
            f"Two differ if their mean ranks are over {ranking.critical_difference:.2f} apart "
            f"(Nemenyi's critical difference at {CONFIDENCE:.0%})."
        )
        behind = [name for name in others if ranking.tells_apart(best, name)]
        close = [name for name in others if name not in behind]
        findings = [f"is ahead of {_listed(behind)}"] if behind else []
        findings += [f"cannot be told from {_listed(close)}"] if close else []
        sentences.append(f"{best} {', and '.join(findings)}.")
    return sentences


def omissions(answer: Overall) -> Iterator[str]:
    """What the ranks leave out."""
    for name, error in answer.errors.items():
        yield f"{name} has no results. {' '.join(error.split())}"
    if answer.ranking is None:
        return
    ranks, used = answer.ranking.mean_ranks, answer.ranking.data_sets
    for model in answer.models:
        if model not in ranks:
            lacking = [data.name for data in answer.data_sets if model not in data.models]
            yield f"{model} is not ranked, as it has no score on {_listed(lacking)}."
    for data in answer.data_sets:
        if data.name not in used:
            lacking = [model for model in ranks if model not in data.models]
            yield f"{data.name} is not in the ranks, as it has no score for {_listed(lacking)}."


def _listed(names: Iterable[str]) -> str:
    items = list(names)
    if len(items) > _MAX_LISTED:
        items[_MAX_LISTED - 1 :] = [f"{len(items) - _MAX_LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
