"""What a session has measured: scores beside the times, and against the baseline."""

import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from rich.console import Console

from gpubench.analysis.gate import judge_scores
from gpubench.analysis.metrics import ACCURACY
from gpubench.analysis.summary import Row
from gpubench.pytest_plugin import saved_answers
from gpubench.pytest_plugin.baselines import TEST_ID, SavedEntry
from gpubench.report import text
from gpubench.report.terminal.printing import print_notes, print_table
from gpubench.results.schema import DataInfo, RunInfo

_UNWRAPPED = 200
"""Names stay whole, as in pytest-benchmark's own tables."""
_DATA = "data_sha256"


@dataclass(frozen=True)
class _Case:
    test: str
    label: str
    row: Row
    data: DataInfo


class Ledger:
    """Also a plug-in, which adds the environment to pytest-benchmark's files."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._cases: dict[str, _Case] = {}
        """By the full name of the fit's entry, which stands for both of a case's entries."""
        self.environment: dict[str, Any] = {"versions": {}}
        self.skips: list[str] = []
        """Why cases were left out of tests that measured others."""

    def pytest_benchmark_update_json(self, output_json: dict[str, Any]) -> None:
        output_json["gpubench"] = self.environment

    @property
    def names(self) -> Collection[str]:
        return self._names

    def add(
        self, name: str, step: str, test: str, label: str, row: Row, info: RunInfo
    ) -> dict[str, Any]:
        """Note an entry. Returns what its `extra_info` needs, to serve as a baseline."""
        self._names.add(name)
        versions = {**self.environment["versions"], **info.environment["versions"]}
        self.environment = {**info.environment, "versions": versions}
        if step != "fit":
            return {TEST_ID: test}
        self._cases[name] = _Case(test, label, row, info.data)
        return {TEST_ID: test, _DATA: info.data.sha256, **saved_answers.save(row)}

    def accuracy_failures(self, baselines: Sequence[SavedEntry]) -> list[str]:
        """A line for each case that `gpubench compare`'s gate finds less accurate than it was."""
        matched = list(self._matched(baselines))
        failures = []
        for name, case, saved in matched:
            if saved[_DATA] != case.data.sha256:
                failures.append(f"{name} cannot be compared: the baseline has other data.")
                continue
            row = case.row
            metric = row.metric if saved_answers.can_give(saved, row.metric) else ACCURACY
            if metric is row.metric and not row.test_score:
                failures.append(f"{name} no longer gives {metric.in_words}: {row.why_no_score}.")
                continue
            before = saved_answers.restore(saved, metric, row.case, case.data)
            change = judge_scores(partial(row.gain_over, before), metric, len(matched))
            if change.verdict == "less accurate":
                failures.append(f"{name}: {change.loss_in_words}.")
        return failures

    def table(self, baselines: Sequence[SavedEntry]) -> str:
        before = {name: saved for name, _, saved in self._matched(baselines)}
        lines = [
            [
                case.test.partition("::")[2].partition("[")[0],
                case.label,
                *_score_cells(case.row, before.get(name, {})),
                text.seconds(median(case.row.fit_times)),
                text.seconds(median(case.row.predict_times)),
            ]
            for name, case in self._cases.items()
        ]
        stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline="")
        console = Console(file=stream, color_system=None, width=_UNWRAPPED)
        header = [
            "test",
            "case",
            "accuracy",
            "baseline",
            "metric",
            "score",
            "baseline",
            "fit",
            "predict",
        ]
        print_table(console, "gpubench: test accuracy and median times", header, lines, n_labels=2)
        print_notes(
            console,
            (note for name, case in self._cases.items() for note in _notes(case, before.get(name))),
        )
        print_notes(console, self.skips)
        stream.seek(0)
        return stream.read()

    def _matched(self, baselines: Sequence[SavedEntry]) -> Iterator[tuple[str, _Case, SavedEntry]]:
        for entry in baselines:
            if case := self._cases.get(entry["fullname"]):
                yield entry["fullname"], case, entry["extra_info"]


def _score_cells(row: Row, saved: SavedEntry) -> list[str]:
    """The accuracy and the baseline's; then any other metric, its score and the baseline's."""
    accuracy = row.test_accuracy.value if row.test_accuracy else None
    cells = [text.percent(accuracy), text.percent(saved.get("test_accuracy"))]
    if (metric := row.metric) is ACCURACY:
        return [*cells, "", "", ""]
    score = text.score(row.test_score.value, metric) if row.test_score else "absent"
    return [*cells, metric.name, score, text.score(saved.get(metric.name), metric)]


def _notes(case: _Case, saved: SavedEntry | None) -> Iterator[str]:
    row, metric = case.row, case.row.metric
    if row.fallback:
        yield f"{case.label} fell back: {row.fallback}"
    if not row.test_score:
        yield f"{case.label} has no {metric.in_words}: {row.why_no_score}"
    elif saved and not saved_answers.can_give(saved, metric):
        yield (
            f"{case.label} is judged by accuracy, as its baseline was not saved with "
            f"{metric.name}. Save a new one."
        )
