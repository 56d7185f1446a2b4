"""The plug-in in real pytest sessions. They run in this process, which saves the imports."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import gpubench.backends.sklearn_threads
import gpubench.estimators.forest
import gpubench.pytest_plugin.fixture  # noqa: F401 - pytester forgets what a session imports
from gpubench import devices
from gpubench.data.dataset import Dataset
from gpubench.execute.clock import Clock

pytest_plugins = ["pytester"]

PROJECT = """
import pytest
from {module} import DATA, WORLD, Reader

@pytest.mark.parametrize("size", WORLD["sizes"])
def test_reader(estimator_benchmark, size):
    estimator_benchmark(Reader, WORLD["data"], device=WORLD["device"], repeats=3)

def test_other(estimator_benchmark):
    models = {{"second": Reader}}
    estimator_benchmark(models, DATA, device="cpu", repeats=3, metric=WORLD["metric"])
"""
# The real machine's description takes pytest-benchmark a second.
CONFTEST = "def pytest_benchmark_generate_machine_info(): return {}"
GATE = ["--benchmark-compare", "--benchmark-compare-fail=median:10%"]

LABELS = np.arange(1000) % 2
ROWS = LABELS.astype(np.float32)[:, None]
DATA = Dataset("parity", ROWS, LABELS, ROWS, LABELS)
WORLD = {}


class Reader:
    """Reads the label off the row. It costs time on the fake clock: queued, when on the GPU."""

    def __init__(self, device):
        self.account = "queued" if device == "cuda" else "now"

    def fit(self, x, y):
        assert not hasattr(self, "fitted")
        self.fitted = True
        WORLD[self.account] += WORLD["fit_seconds"] + WORLD.pop("first_use", 0)
        WORLD["fits"] += 1

    def predict(self, x):
        WORLD[self.account] += 0.5
        labels = x[:, 0].astype(int)
        labels[: WORLD["mistakes"]] ^= 1
        return labels

    def decision_function(self, x):
        WORLD[self.account] += 7
        return x[:, 0] - (np.arange(len(x)) < WORLD["misranked"]) * 2 * x[:, 0]


@pytest.fixture
def session(pytester, monkeypatch):
    def synchronize(device):
        WORLD["now"] += WORLD["queued"] if device == "cuda" else 0
        WORLD["queued"] = 0

    def unavailable(device):
        return None if device in WORLD["devices"] else "no card"

    def clock(device, **_):
        return Clock(device, now=lambda: WORLD["now"], synchronize=synchronize)

    WORLD.clear()
    WORLD.update(now=0, queued=0, fits=0, first_use=100, fit_seconds=2, mistakes=20)
    WORLD.update(metric=None, misranked=100)
    WORLD.update(data=DATA, sizes=["s", "m"], device="auto", devices=["cpu", "cuda"])
    monkeypatch.setattr(devices, "unavailable", unavailable)
    monkeypatch.setitem(sys.modules, "cupy", None)  # A real CuPy would look for the pretend card.
    monkeypatch.setattr("gpubench.execute.bench.Clock", clock)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: None)  # Would start the pretend card.
    monkeypatch.setattr("gpubench.execute.environment._cuda_card", dict)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr("gc.collect", lambda *generation: 0)
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(test_mine=PROJECT.format(module=__name__))
    return pytester.runpytest_inprocess


@pytest.fixture
def saved(session):
    """The session again, with a baseline that has the GPU in it."""
    session("--benchmark-save=base").assert_outcomes(passed=3)
    return session


def test_times_are_warm_and_synchronised_and_stand_beside_the_accuracy(session, pytester):
    result = session("-k", "reader and not [m]", "--benchmark-json=out.json")
    document = json.loads((pytester.path / "out.json").read_text())
    entries = {entry["fullname"]: entry for entry in document["benchmarks"]}
    assert {name: entry["stats"]["data"] for name, entry in entries.items()} == {
        f"test_mine.py::test_reader[{step}-s-Reader-custom-{device}-parity-1000]": [seconds] * 3
        for step, seconds in [("fit", 2), ("predict", 0.5)]
        for device in ("cpu", "cuda")
    }
    assert {entry["extra_info"]["test_accuracy"] for entry in entries.values()} == {0.98}
    # 50 of the 500 odd rows are scored under all the even ones.
    assert {entry["extra_info"]["roc_auc"] for entry in entries.values()} == {0.9}
    assert len({entry["group"] for entry in entries.values()}) == 2
    assert "UNSERIALIZABLE" not in json.dumps(document)
    assert document["gpubench"]["cores"] >= 1
    result.stdout.fnmatch_lines(["*s-Reader-custom-cuda-parity-1000 * 98.00% * 2.00 s * 500 ms*"])


def test_several_data_sets_are_each_measured_and_a_bad_one_fails_the_test(session, pytester):
    WORLD.update(data={"one": DATA, "lost": "lost.csv", "two": DATA}, sizes=["s"], device="cpu")
    result = session("-k", "reader", "--benchmark-json=out.json")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*InputError: lost: There is no file*"])
    entries = json.loads((pytester.path / "out.json").read_text())["benchmarks"]
    assert [entry["params"]["dataset"] for entry in entries] == ["one", "one", "two", "two"]


def test_an_unchanged_session_passes_the_gate(saved):
    assert saved(*GATE).ret == 0


def test_a_slowdown_fails_pytest_benchmarks_own_gate(saved):
    WORLD["fit_seconds"] = 3
    result = saved(*GATE)
    assert result.ret != 0
    result.stderr.fnmatch_lines(["*Performance has regressed*"])
    result.stdout.fnmatch_lines(["*accuracy*baseline*"])


def test_a_tracer_such_as_coverage_does_not_slow_the_rounds(session, monkeypatch):
    def tracer(*event):
        return None

    seen, before = [], sys.gettrace()
    monkeypatch.setattr(Reader, "fit", lambda *arguments: seen.append(sys.gettrace()))
    sys.settrace(tracer)
    try:
        session("-k", "other").assert_outcomes(passed=1)
        assert (seen[1:], sys.gettrace()) == ([None] * 3, tracer)
    finally:
        sys.settrace(before)


def test_a_drop_in_accuracy_fails_the_session_only_under_the_gate(saved):
    WORLD["mistakes"] = 60
    result = saved(*GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*94.00% * 98.00%*", "*: accuracy fell by 4.00 points."])
    assert saved("--benchmark-compare").ret == 0


def test_a_baseline_of_the_first_release_still_gates(session):
    baseline = Path(__file__).parent / "results" / "format_1" / "pytest_baseline.json"
    gate = ["-k", "other", f"--benchmark-compare={baseline}", GATE[1]]
    assert session(*gate).ret == 0
    WORLD["mistakes"] = 60
    session(*gate).stdout.fnmatch_lines(["*: accuracy fell by 4.00 points."])


@pytest.mark.parametrize(
    ("metric", "harmless", "harmful", "failure"),
    [
        ("roc_auc", "mistakes", "misranked", "ROC AUC fell by 0.2000."),
        ("f1_macro", "misranked", "mistakes", "macro F1 fell by 0.2800."),
    ],
)
def test_the_gate_judges_the_tests_own_metric(session, metric, harmless, harmful, failure):
    WORLD["metric"] = metric
    session("-k", "other", "--benchmark-save=base")
    WORLD[harmless] = 300
    assert session("-k", "other", *GATE).ret == 0
    WORLD[harmful] = 300
    result = session("-k", "other", *GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines([f"* {metric} *", f"*: {failure}"])


def test_a_baseline_saved_without_the_metric_still_gates_accuracy(session):
    session("-k", "other", "--benchmark-save=base")
    WORLD.update(metric="roc_auc", mistakes=60)
    result = session("-k", "other", *GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*is judged by accuracy*", "*: accuracy fell by 4.00 points."])


def test_a_model_that_no_longer_gives_the_metric_fails_the_gate(session, monkeypatch):
    WORLD["metric"] = "roc_auc"
    session("-k", "other", "--benchmark-save=base")
    monkeypatch.delattr(Reader, "decision_function")
    result = session("-k", "other", *GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*no longer gives ROC AUC: the model has neither*"])


def test_other_data_under_the_same_name_fails_the_gate(saved):
    WORLD["data"] = Dataset("parity", ROWS[::-1], LABELS[::-1], ROWS, LABELS)
    result = saved(*GATE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*the baseline has other data."])


@pytest.mark.parametrize("device", ["auto", "cuda"], ids=["fell back", "skipped"])
def test_a_gpu_that_has_gone_missing_fails_the_gate(saved, device):
    WORLD.update(devices=["cpu"], device=device)
    result = saved(*GATE, "-k", "reader")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*-cuda-parity-1000] is in the baseline, but was not measured."])


@pytest.mark.parametrize(
    ("selection", "status"),
    [
        ([], 1),
        (["-k", "reader"], 1),
        (["test_mine.py::test_reader"], 1),
        (["-m", "not slow"], 1),
        (["-k", "other"], 0),
        (["-k", "[s]"], 0),
        (["test_mine.py::test_other"], 0),
        (["test_mine.py::test_reader[s]"], 0),
        (["--deselect", "test_mine.py::test_reader"], 0),
        (["--collect-only"], 0),
        (["--benchmark-skip"], 0),
    ],
    ids=str,
)
def test_a_test_that_is_no_longer_collected_fails_the_gate_if_selected(saved, selection, status):
    WORLD["sizes"] = ["s"]
    assert saved(*GATE, *selection).ret == status


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs privileges")
def test_a_missing_test_fails_the_gate_when_the_project_is_named_by_a_link(saved, pytester):
    link = pytester.path.with_name(f"{pytester.path.name}-link")
    link.symlink_to(pytester.path)
    WORLD["sizes"] = ["s"]
    assert saved(*GATE, link, f"--rootdir={link}").ret == 1


def test_a_file_counts_when_it_skips_itself_and_not_when_it_is_left_out(saved, pytester):
    pytester.makepyfile(test_plain="def test_plain(): pass")
    assert saved(*GATE, "test_plain.py").ret == 0
    assert saved(*GATE, "--ignore=test_mine.py").ret == 0
    pytester.makepyfile(test_mine="import pytest; pytest.importorskip('absent_library')")
    assert saved(*GATE).ret == 1
    assert saved(*GATE, "test_mine.py").ret == 1


def test_with_timing_disabled_each_case_runs_once_and_no_gate_passes(saved):
    WORLD["fits"] = 0
    saved("--benchmark-disable", "-k", "other").assert_outcomes(passed=1)
    assert WORLD["fits"] == 2  # The warm-up, and one trial.
    assert saved(*GATE, "--benchmark-disable").ret == 1


def test_with_timing_disabled_a_gate_on_other_tests_is_left_alone(saved, pytester):
    pytester.makepyfile(test_plain="def test_plain(benchmark): benchmark(int)")
    assert saved(*GATE, "--benchmark-disable", "test_plain.py").ret == 0


@pytest.mark.parametrize(("selection", "status"), [([], 1), (["-k", "plain"], 0)])
def test_under_xdist_the_gate_fails_only_if_it_takes_in_our_tests(
    saved, pytester, selection, status
):
    pytest.importorskip("xdist")
    # The workers are other processes, which lack this one's pretend machine.
    pytester.makepyfile(test_mine="def test_other(): pass\ndef test_plain(): pass")
    assert pytester.runpytest_subprocess(*GATE, "-n1", "-m", "not slow", *selection).ret == status


def test_a_back_end_that_lacks_a_setting_is_left_out_and_the_others_are_measured(session, pytester):
    pytester.makepyfile(
        test_mine=f"""
        import pytest
        from {__name__} import DATA

        @pytest.mark.parametrize("backends", ["native,sklearn", "sklearn"])
        def test_forest(estimator_benchmark, backends):
            params = {{"rf.criterion": "gain_ratio", "rf.n_estimators": 2}}
            (row,) = estimator_benchmark("rf", DATA, backends=backends, device="cpu", params=params)
            assert row.case.backend == "native"
        """
    )
    result = session()
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*rf on sklearn was skipped: *criterion='gain_ratio'*"])


def test_a_hidden_benchmark_fixture_is_named(session, pytester):
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef benchmark(): return 3")
    result = session("-p", "no:benchmark", "-k", "other")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*needs pytest-benchmark's `benchmark` fixture*"])


def test_a_wrong_case_fails_parity_within_a_call(session, monkeypatch):
    right = Reader.predict
    monkeypatch.setattr(Reader, "predict", lambda m, x: right(m, x) ^ (m.account == "queued"))
    result = session("-k", "[s]")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Reader custom/cuda fails parity with custom/cpu*"])


def test_an_unrelated_session_loads_nothing_heavy(tmp_path):
    (tmp_path / "test_unrelated.py").write_text(
        "import sys\n"
        "def test_imports():\n"
        "    assert 'gpubench.pytest_plugin' in sys.modules\n"
        "    assert not {'numpy', 'scipy', 'rich', 'torch', 'sklearn'} & set(sys.modules)\n"
    )
    for options in ([], ["-p", "no:benchmark"]):
        command = [sys.executable, "-m", "pytest", *options]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
