"""The saved benchmarks that a session is compared with, and which of them it should have run.

pytest-benchmark passes over a baseline that nothing matches, so a GPU that has gone missing
would pass its gate.
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

SavedEntry = Mapping[str, Any]
"""A benchmark of a saved file."""

TEST_ID = "gpubench_test"
"""The key of `extra_info` that marks our entries, and names the test that made them."""


def benchmark_session(config: pytest.Config) -> Any:
    """pytest-benchmark's own state, or None where that plug-in is off or has been replaced."""
    found = config.pluginmanager.get_plugin("pytest-benchmark")
    module = sys.modules.get("pytest_benchmark.session")
    return found if module and isinstance(found, module.BenchmarkSession) else None


class Baselines:
    """Also a plug-in, which hears what is collected and what is deselected."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._benchmarks = benchmark_session(config)
        self.entries: list[SavedEntry] = [
            entry
            for saved in self._benchmarks.compared_mapping.values()
            for entry in saved.values()
            if TEST_ID in (entry.get("extra_info") or ())
        ]
        self._collected: set[str] = set()
        self._deselected: set[str] = set()
        self._distributed: set[str] = set()

    @property
    def gating(self) -> bool:
        meant_to_run = not (self._benchmarks.skip or self._config.getoption("collectonly"))
        return bool(self._benchmarks.compare_fail and meant_to_run)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._collected.add(report.nodeid)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected.update(item.nodeid for item in items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        """Under xdist only the workers collect, and this is all that they tell."""
        self._distributed.update(ids)
        self._collected.update(test.partition("::")[0] for test in ids)

    def unmatched(self, session: pytest.Session, measured: Collection[str]) -> list[str]:
        """A line for each selected baseline whose name is not among those `measured`."""
        selected = {item.nodeid for item in session.items} | self._distributed
        missing = dict.fromkeys(
            entry["fullname"]
            for entry in self.entries
            if entry["fullname"] not in measured
            and self._is_selected(entry["extra_info"][TEST_ID], selected)
        )
        if missing and self._benchmarks.disabled:
            return ["Nothing was timed, under xdist or --benchmark-disable, so nothing can pass."]
        return [f"{name} is in the baseline, but was not measured." for name in missing]

    def _is_selected(self, test: str, selected: Collection[str]) -> bool:
        if test in selected or test in self._deselected:
            return test in selected
        # The test no longer exists, as when its parameters come from the devices at hand. It
        # counts if this command would have run it.
        option = self._config.getoption
        if test.startswith(tuple(option("deselect") or ())) or not self._is_asked_for(test):
            return False
        if option("markexpr") or option("lf", False):
            # Only its siblings can tell what these two would have done with it.
            function = test.partition("[")[0]
            if not any(other.partition("[")[0] == function for other in selected):
                return False
        # Private to pytest, so kept out of the import that every project's session makes.
        from _pytest.mark.expression import Expression

        keywords = option("keyword").strip()
        return not keywords or Expression.compile(keywords).evaluate(
            lambda word, /, **_: word.lower() in test.lower()
        )

    def _is_asked_for(self, test: str) -> bool:
        module, _, name = test.partition("::")
        path = (self._config.rootpath / module).resolve()
        if path.exists() and module not in self._collected and not self._names_tests_of(path):
            return False  # It is ignored, or lies outside the arguments.
        return any(
            path.is_relative_to(place)
            and (not wanted or name == wanted or name.startswith((f"{wanted}[", f"{wanted}::")))
            for place, wanted in self._arguments()
        )

    def _names_tests_of(self, path: Path) -> bool:
        """pytest reports no collection of a file from which single tests are picked."""
        return any(place == path for place, _ in self._arguments())

    def _arguments(self) -> list[tuple[Path, str]]:
        """The command's `path::test` arguments, split."""
        parts = (argument.partition("::") for argument in self._config.args)
        folder = self._config.invocation_params.dir
        return [((folder / place).resolve(), wanted) for place, _, wanted in parts]
