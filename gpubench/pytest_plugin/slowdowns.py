"""Keeps `--benchmark-compare-fail`, a bare threshold, from failing our benchmarks for drift."""

from dataclasses import dataclass
from typing import Any

import pytest

from gpubench.pytest_plugin.baselines import Entry
from gpubench.pytest_plugin.ledger import Ledger

_MEASURES_OF_SCATTER = ("stddev", "iqr")


def allow_for_drift(config: pytest.Config, ledger: Ledger, undecided: dict[str, str]) -> None:
    """Wrap the session's checks. What they let pass goes into `undecided`, with the reason."""
    session = config._benchmarksession  # type: ignore[attr-defined]
    baselines = {str(path): saved for path, saved in session.compared_mapping.items()}
    session.compare_fail = [
        check
        if check.field in _MEASURES_OF_SCATTER
        else _Check(check, baselines, ledger, undecided)
        for check in session.compare_fail or ()
    ]


@dataclass(frozen=True)
class _Check:
    threshold: Any
    """One of pytest-benchmark's `RegressionCheck`s."""
    baselines: dict[str, dict[str, Entry]]
    """By file, then by full name."""
    ledger: Ledger
    undecided: dict[str, str]

    def fails(self, current: Any, compared: Entry) -> str | None:
        failure: str | None = self.threshold.fails(current, compared)
        name = compared["fullname"]
        if failure and (doubt := self.ledger.doubt(self.baselines[compared["path"]][name])):
            self.undecided[name] = doubt
            return None
        return failure
