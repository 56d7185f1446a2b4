"""What a session has measured: accuracy beside the times, and against the baseline."""

import base64
import io
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from rich.console import Console

from gpubench.analysis.gate import judge_predictions
from gpubench.analysis.summary import Row
from gpubench.protocol import Array
from gpubench.pytest_plugin.baselines import TEST_ID, SavedEntry
from gpubench.report import text
from gpubench.report.terminal.printing import print_notes, print_table
from gpubench.results.schema import DataInfo, RunInfo

_UNWRAPPED = 200
"""Names stay whole, as in pytest-benchmark's own tables."""
_HITS = "test_hits"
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
        hits = [_packed(labels == info.data.y_test) for labels in row.predictions]
        return {TEST_ID: test, _DATA: info.data.sha256, _HITS: hits}

    def accuracy_failures(self, baselines: Sequence[SavedEntry]) -> list[str]:
        """A line for each case that `gpubench compare`'s gate finds less accurate than it was."""
        matched = list(self._matched(baselines))
        failures = []
        for name, case, saved in matched:
            if saved[_DATA] != case.data.sha256:
                failures.append(f"{name} cannot be compared: the baseline has other data.")
                continue
            truth = case.data.y_test
            before = [np.where(_unpacked(hits, len(truth)), truth, -1) for hits in saved[_HITS]]
            change = judge_predictions(before, case.row.predictions, truth, len(matched))
            if change.verdict == "less accurate":
                failures.append(
                    f"{name}: {change.measure} fell by {-100 * change.gain:.2f} points."
                )
        return failures

    def table(self, baselines: Sequence[SavedEntry]) -> str:
        before = {name: saved["test_accuracy"] for name, _, saved in self._matched(baselines)}
        lines = [
            [
                case.test.partition("::")[2].partition("[")[0],
                case.label,
                text.percent(case.row.test_accuracy.value if case.row.test_accuracy else None),
                text.percent(before.get(name)),
                text.seconds(median(case.row.fit_times)),
                text.seconds(median(case.row.predict_times)),
            ]
            for name, case in self._cases.items()
        ]
        stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline="")
        console = Console(file=stream, color_system=None, width=_UNWRAPPED)
        header = ["test", "case", "accuracy", "baseline", "fit", "predict"]
        print_table(console, "gpubench: test accuracy and median times", header, lines, n_labels=2)
        print_notes(
            console,
            (
                f"{case.label} fell back: {case.row.fallback}"
                for case in self._cases.values()
                if case.row.fallback
            ),
        )
        print_notes(console, self.skips)
        stream.seek(0)
        return stream.read()

    def _matched(self, baselines: Sequence[SavedEntry]) -> Iterator[tuple[str, _Case, SavedEntry]]:
        for entry in baselines:
            if case := self._cases.get(entry["fullname"]):
                yield entry["fullname"], case, entry["extra_info"]


def _packed(hits: Array) -> str:
    """Which test rows a round got right, in a few hundred characters."""
    return base64.b64encode(zlib.compress(np.packbits(hits).tobytes())).decode("ascii")


def _unpacked(packed: str, n_rows: int) -> Array:
    bits = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
    return np.unpackbits(bits, count=n_rows)
