"""Suites that know nothing of gpubench run as they would without our plug-in."""

import pytest

pytest_plugins = ["pytester"]

OFF = ["-p", "no:benchmark"]
PLAIN = "def test_it(): pass"
OWN_OPTIONS = """
def pytest_addoption(parser):
    parser.addoption("--benchmark-compare")
    parser.addoption("--benchmark-compare-fail")
    parser.addoption("--benchmark-quiet", action="store_true")
"""
OWN_HOOK = """
import pytest

class Hooks:
    @pytest.hookspec
    def pytest_benchmark_update_json(self, document): ...

def pytest_addhooks(pluginmanager):
    pluginmanager.add_hookspecs(Hooks)
"""
OWN_SESSION = """
def pytest_configure(config):
    config._benchmarksession = object()
    config.pluginmanager.register(config._benchmarksession, "pytest-benchmark")
"""
OWN_FIXTURE = "import pytest\n@pytest.fixture\ndef {0}(): return 3"
USES = "def test_it({0}): assert {0} == 3"
PARAMETER = "import pytest\n@pytest.mark.parametrize('{0}', [3])\n" + USES

OURS, THEIRS = "estimator_benchmark", "benchmark"
SUITES = {
    "parameter benchmark": ({"test_it": PARAMETER.format(THEIRS)}, OFF),
    "fixture benchmark": (
        {"conftest": OWN_FIXTURE.format(THEIRS), "test_it": USES.format(THEIRS)},
        OFF,
    ),
    "own options": (
        {"conftest": OWN_OPTIONS, "test_it": PLAIN},
        [*OFF, "--benchmark-compare=old", "--benchmark-compare-fail=5", "--benchmark-quiet"],
    ),
    "own hook": ({"conftest": OWN_HOOK, "test_it": PLAIN}, OFF),
    "a fork of pytest-benchmark": (
        {"conftest": OWN_OPTIONS + OWN_SESSION, "test_it": PLAIN},
        [*OFF, "--benchmark-compare=old"],
    ),
    "parameter like ours": ({"test_it": PARAMETER.format(OURS)}, []),
    "fixture like ours": ({"conftest": OWN_FIXTURE.format(OURS), "test_it": USES.format(OURS)}, []),
    "an earlier plug-in's fixture like ours": (
        {"theirs": OWN_FIXTURE.format(OURS), "test_it": USES.format(OURS)},
        ["-p", "theirs"],
    ),
    "no cache": ({"test_it": PLAIN}, ["-p", "no:cacheprovider", "-W", "error"]),
    "no terminal": ({"test_it": PLAIN}, [*OFF, "-p", "no:terminal"]),
    "without ours": ({"test_it": PLAIN}, ["-p", "no:gpubench"]),
}


@pytest.mark.parametrize(("files", "options"), SUITES.values(), ids=SUITES)
def test_it_passes(pytester, files, options):
    pytester.makepyfile(**files)
    pytester.syspathinsert()
    session = pytester.inline_run(*options)
    session.assertoutcome(passed=1)
    assert session.ret == 0


def test_it_passes_under_xdist_with_its_own_options(pytester):
    pytest.importorskip("xdist")
    files, options = SUITES["own options"]
    pytester.makepyfile(**files)
    result = pytester.runpytest_subprocess(*options, "-n1")
    result.assert_outcomes(passed=1)
    assert result.ret == 0


def test_plain_benchmarks_are_saved_and_compared_with_nothing_of_ours_added(pytester):
    pytester.makeconftest("def pytest_benchmark_generate_machine_info(): return {}")
    pytester.makepyfile(test_it="def test_it(benchmark): benchmark.pedantic(int)")
    assert pytester.runpytest_inprocess("--benchmark-save=base").ret == 0
    result = pytester.runpytest_inprocess("--benchmark-compare", "--benchmark-json=out.json")
    assert result.ret == 0
    result.stdout.no_fnmatch_line("*gpubench:*")
    assert '"gpubench"' not in (pytester.path / "out.json").read_text()
