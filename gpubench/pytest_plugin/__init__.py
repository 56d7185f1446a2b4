"""The pytest plug-in: the `estimator_benchmark` fixture, its table and its gates.

pytest loads this module in every project that has gpubench installed. So it imports the measuring
code only once a test asks for the fixture, and does not take an option, hook or fixture for
pytest-benchmark's by its name: a project may have turned that off, and have its own.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from gpubench.pytest_plugin.baselines import Baselines, benchmark_session

if TYPE_CHECKING:
    from gpubench.pytest_plugin.fixture import EstimatorBenchmark
    from gpubench.pytest_plugin.ledger import Ledger

_RAN_TO_ITS_END = (
    pytest.ExitCode.OK,
    pytest.ExitCode.TESTS_FAILED,
    pytest.ExitCode.NO_TESTS_COLLECTED,
)
_LEDGER: pytest.StashKey[Ledger] = pytest.StashKey()
_BASELINES = pytest.StashKey[Baselines]()
_FAILURES = pytest.StashKey[list[str]]()


class _Fixtures:
    @pytest.fixture
    def estimator_benchmark(
        self, benchmark: Any, request: pytest.FixtureRequest
    ) -> EstimatorBenchmark:
        """Time a classifier's fit and predict, and record its accuracy, as `gpubench.run` does."""
        from pytest_benchmark.fixture import BenchmarkFixture

        from gpubench.pytest_plugin.fixture import EstimatorBenchmark
        from gpubench.pytest_plugin.ledger import Ledger

        if not isinstance(benchmark, BenchmarkFixture):
            pytest.fail(
                "estimator_benchmark needs pytest-benchmark's `benchmark` fixture, which another "
                "fixture or parameter of that name hides here. Rename that one.",
                pytrace=False,
            )
        config = request.config
        if _LEDGER not in config.stash:
            config.stash[_LEDGER] = Ledger()
            config.pluginmanager.register(config.stash[_LEDGER])
        return EstimatorBenchmark(benchmark, request.node, config.stash[_LEDGER])


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # Called as this module loads. The fixture of a conftest or a later plug-in overrides ours, but
    # ours would override that of an earlier plug-in, such as one named with `-p`.
    if not any(
        hasattr(plugin, "estimator_benchmark") and not name.endswith("conftest.py")
        for name, plugin in pluginmanager.list_name_plugin()
    ):
        pluginmanager.register(_Fixtures())


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if benchmark_session(config) and (baselines := Baselines(config)).entries:
        config.stash[_BASELINES] = baselines
        config.pluginmanager.register(baselines)


def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    baselines, ledger = config.stash.get(_BASELINES, None), config.stash.get(_LEDGER, None)
    if not baselines or not baselines.gating or session.exitstatus not in _RAN_TO_ITS_END:
        return
    if session.shouldfail:
        return  # Stopped by --maxfail, so the rest had no chance to run.
    failures = baselines.unmatched(session, ledger.names if ledger else ())
    failures += ledger.accuracy_failures(baselines.entries) if ledger else []
    config.stash[_FAILURES] = failures
    if failures:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_terminal_summary(
    terminalreporter: Any, config: pytest.Config
) -> Generator[None, object, object]:
    try:
        return (yield)
    finally:
        # Also after pytest-benchmark has raised, which is how it reports a slowdown.
        baselines, ledger = config.stash.get(_BASELINES, None), config.stash.get(_LEDGER, None)
        if ledger and ledger.names and not config.getoption("benchmark_quiet"):
            terminalreporter.write(ledger.table(baselines.entries if baselines else []))
        if failures := config.stash.get(_FAILURES, []):
            terminalreporter.section("gpubench: the comparison failed", red=True)
            for failure in failures:
                terminalreporter.line(failure, red=True)
