"""Results folders side by side. Each case keeps its run, since times belong to a machine."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gpubench.analysis.chosen_metric import first_chosen, metric_of, with_metric
from gpubench.analysis.metrics import Metric
from gpubench.analysis.summary import Row, json_row, summarize
from gpubench.paper.published import ENTRIES
from gpubench.paper.study import Study, assess
from gpubench.results.schema import Record

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Run:
    record: Record
    rows: Sequence[Row]
    tag: str
    """Tells it from the runs that it is merged with; empty for a run on its own."""
    study: Study | None
    thumbnails: bool = False
    """Whether the reader asked for stored images, even those that may be private."""

    @property
    def metric(self) -> Metric:
        """The same for all the runs on its data that it is merged with."""
        return metric_of(self.record.info.settings)

    def tagged(self, name: str) -> str:
        return f"{name} [{self.tag}]" if self.tag else name


@dataclass(frozen=True, eq=False)
class Result:
    run: Run
    row: Row

    @property
    def name(self) -> str:
        return self.run.tagged(self.row.name)

    @property
    def model(self) -> str:
        """The recipe and the parameters that were changed."""
        return f"{self.row.case.model} {self.row.case.variant}".strip()

    @property
    def engine(self) -> str:
        return self.run.tagged(self.row.engine)


@dataclass(frozen=True, eq=False)
class Finished(Result):
    """A case whose every trial succeeded."""

    accuracy: float
    fit_seconds: float
    predict_seconds: float

    @property
    def score(self) -> float | None:
        """In its run's metric, if the model can give that."""
        return self.row.test_score.value if self.row.test_score else None

    @property
    def merit(self) -> float:
        """Orders cases by their score: more is better in any metric, and no score comes last."""
        return -math.inf if self.score is None else self.row.metric.sign * self.score


def merge(
    records: Sequence[Record], thumbnails: bool = False, metric: str | None = None
) -> list[Run]:
    """A run per folder, tagged with the folder's name. A folder given twice counts once.

    Runs on the same data compete, so they share a metric: `metric`, or the first that one has.
    """
    distinct = {record.folder.resolve(): record for record in records}
    names = Counter(folder.name for folder in distinct)
    runs = []
    for number, (folder, record) in enumerate(distinct.items(), start=1):
        tag = folder.name if names[folder.name] == 1 else f"{folder.name} {number}"
        rivals = (run for run in records if run.info.data.sha256 == record.info.data.sha256)
        record = with_metric(record, first_chosen(rivals) if metric is None else metric)
        rows = summarize(record)
        study = assess(record, rows)
        runs.append(Run(record, rows, tag if len(distinct) > 1 else "", study, thumbnails))
    return runs


def results(runs: Sequence[Run]) -> list[Result]:
    return [Result(run, row) for run in runs for row in run.rows]


def finished(runs: Sequence[Run]) -> list[Finished]:
    return [
        Finished(run, row, row.test_accuracy.value, row.fit_seconds.value, predict.value)
        for run in runs
        for row in run.rows
        if row.status == "ok"
        and row.test_accuracy
        and row.fit_seconds
        and (predict := row.predict_seconds)
    ]


def at_full_size(cases: Sequence[Finished]) -> list[Finished]:
    """Each model at its largest training size. The smaller ones are for the learning curves."""
    largest: dict[str, int] = defaultdict(int)
    for case in cases:
        largest[case.model] = max(largest[case.model], case.row.case.n_train)
    return [case for case in cases if case.row.case.n_train == largest[case.model]]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items with equal keys together, in the order in which the keys first occur."""
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def by_data(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs on the same rows together, whatever they call them."""
    return grouped(runs, lambda run: run.record.info.data.sha256)


def json_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A flat row per case, with its run and, in a reproduction, the paper's figures."""
    return [
        json_row(case.row) | _paper_fields(case) | _run_fields(case.run) for case in results(runs)
    ]


def _paper_fields(case: Result) -> dict[str, Any]:
    study = case.run.study
    if study is None:
        return {}
    entry = ENTRIES[case.row.case.model]
    return {
        "setting": entry.setting,
        "paper_train_accuracy": entry.train_accuracy,
        "paper_test_accuracy": entry.test_accuracy,
        "comparable": not study.warning and any(line.row is case.row for line in study.lines),
    }


def _run_fields(run: Run) -> dict[str, Any]:
    return {"run": run.tag or run.record.folder.resolve().name}
