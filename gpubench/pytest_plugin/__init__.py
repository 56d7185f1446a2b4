"""The pytest plug-in: the `estimator_benchmark` fixture, its table and its gates.

pytest loads this module in every project that has gpubench installed, so it imports the
measuring code only once a test asks for the fixture.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from gpubench.pytest_plugin.baselines import Baselines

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


@pytest.fixture
def estimator_benchmark(benchmark: Any, request: pytest.FixtureRequest) -> EstimatorBenchmark:
    """Time a classifier's fit and predict, and record its accuracy. Called as `gpubench.run` is."""
    from gpubench.pytest_plugin.fixture import EstimatorBenchmark
    from gpubench.pytest_plugin.ledger import Ledger

    ledger = request.config.stash.setdefault(_LEDGER, Ledger())
    return EstimatorBenchmark(benchmark, request.node, ledger)


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("benchmark_compare", None):
        config.stash[_BASELINES] = Baselines(config)
        config.pluginmanager.register(config.stash[_BASELINES])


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


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_json(config: pytest.Config, output_json: dict[str, Any]) -> None:
    if ledger := config.stash.get(_LEDGER, None):
        output_json["gpubench"] = ledger.environment
