"""Real workers, with models that need only NumPy."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from gpubench.execute.listener import Listener
from gpubench.execute.site import ThisMachine
from gpubench.plan.jobs import Method, pending_groups
from gpubench.protocol import current_observer
from tests import toys
from tests.toys import ROWS, Centroids, Toy, blobs, job

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def run(jobs, listener=None, data=None, **method):
    method = Method(**method)
    groups = pending_groups(jobs, method.repeats)
    return list(ThisMachine().run(groups, data or blobs(), method, listener or Listener()))


def live_workers():
    children = psutil.Process().children(recursive=True)
    running = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "gpubench.execute.worker" in child.cmdline()]


@pytest.fixture(scope="module")
def witnessed(tmp_path_factory):
    """Two groups of three cases: the trials, what each fit saw, and the workers alive then."""
    log = tmp_path_factory.mktemp("witness") / "log"

    class Witness(Centroids):
        def fit(self, x, y):
            if len(x) == ROWS:
                print("libraries print")
                current_observer().progress(1, 2)
                seen = {
                    "pid": os.getpid(),
                    "seed": self.spec.seed,
                    "sum": float(x.sum()),
                    "writeable": x.flags.writeable or x.flags.owndata,
                    "loaded": [m for m in ("torch", "sklearn", "numba") if m in sys.modules],
                    "interpreted": "TRITON_INTERPRET" in os.environ,
                }
                with log.open("a") as file:
                    print(json.dumps(seen), file=file)
            return super().fit(x, y)

    class Counter(Listener):
        def __init__(self):
            self.alive = []

        def progress(self, done, total):
            self.alive.append(len(live_workers()))

    jobs = [job(Toy(name, model=Witness), model, seed=5) for model in "AB" for name in "xyz"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        trials = run(jobs, counter := Counter(), repeats=3)
    return trials, [json.loads(line) for line in log.read_text().splitlines()], counter.alive


def test_groups_run_in_turn_and_repeats_rotate_within_one(witnessed):
    trials, seen, _ = witnessed
    assert "".join(trial.case.backend for trial in trials) == "xyzyzxzxy" * 2
    assert "".join(trial.case.model for trial in trials) == "A" * 9 + "B" * 9
    assert [fit["seed"] for fit in seen] == [5, 5, 5, 6, 6, 6, 7, 7, 7] * 2


def test_each_case_has_one_lean_worker_and_only_its_group_is_alive(witnessed):
    trials, seen, alive = witnessed
    pairs = {(t.case.model, t.case.backend, f["pid"]) for t, f in zip(trials, seen, strict=True)}
    assert len(pairs) == len({fit["pid"] for fit in seen} - {os.getpid()}) == 6
    assert not any(fit["loaded"] or fit["interpreted"] for fit in seen)
    assert max(alive) == 3 * (2 if sys.platform == "win32" else 1)  # Its venvs add a launcher.
    assert not live_workers()


def test_workers_map_the_same_rows_read_only(witnessed):
    _, seen, _ = witnessed
    assert {(f["sum"], f["writeable"]) for f in seen} == {(float(blobs().x_train.sum()), False)}


def test_measures_taken_once_are_on_the_first_trial_alone(witnessed):
    once = ("train_accuracy", "startup_seconds", "warmup_seconds", "latency_p99_seconds")
    for trial in witnessed[0]:
        for name in (*once, "latency_p50_seconds", "model_bytes"):
            assert (getattr(trial, name) is not None) == (trial.repeat == 0)
        assert trial.peak_gpu_bytes is trial.transfer_seconds is None
        assert {pool["num_threads"] for pool in trial.environment["blas"]} <= {1}


def test_predictions_are_the_models_own(witnessed):
    data = blobs()
    expected = Centroids().fit(data.x_train, np.arange(ROWS) % 3).predict(data.x_test)
    assert all(np.array_equal(trial.predictions, expected) for trial in witnessed[0])


@posix
def test_each_fault_is_one_row_and_the_run_goes_on():
    faults = {
        toys.crash: ("failed", "Segmentation fault", "about to crash"),
        toys.get_killed: ("out_of_memory", "killed"),
        toys.overallocate: ("out_of_memory", "MemoryError"),
        toys.hang: ("timeout", "after 2 s"),
        toys.complain: ("failed", "RuntimeError: no good in ~/project", "toys.py, line"),
        toys.decline: ("skipped", "no such setting"),
        toys.leave: ("failed", "exit status 3"),
    }
    jobs = [job(Toy(act.__name__, act)) for act in faults]
    trials = run([*jobs, job(Toy("sound"))], repeats=2, timeout=2)
    for act, (status, *words) in faults.items():
        (trial,) = (trial for trial in trials if trial.case.backend == act.__name__)
        assert (trial.status, trial.fit_seconds) == (status, None)
        assert all(word in trial.reason for word in words), trial.reason
    assert [trial.status for trial in trials if trial.case.backend == "sound"] == ["ok", "ok"]
    assert not live_workers()


def test_a_job_that_cannot_run_is_one_row_and_needs_no_worker():
    (trial,) = run([replace(job(Toy(act=toys.hang)), skip="not installed")], repeats=3)
    assert (trial.status, trial.reason) == ("skipped", "not installed")


@posix
def test_a_fault_in_scoring_costs_no_trial():
    class Fragile(Centroids):
        def predict(self, x):
            if len(x) == 1:
                toys.crash(None)
            return super().predict(x)

    first, second = run([job(Toy(model=Fragile))], repeats=2)
    assert (first.status, second.status) == ("ok", "ok")
    assert first.train_accuracy > 0.8
    assert first.latency_p50_seconds is None
    assert "latency not measured" in first.reason


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the peak is sampled")
def test_peak_memory_is_the_trials_own_and_not_the_parents_or_an_earlier_ones():
    def spike(spec):
        np.ones(200_000_000 if spec.seed == 0 else 1, np.uint8)

    ballast = np.ones(300_000_000, np.uint8)
    first, second = run([job(Toy(act=spike))], repeats=2)
    assert second.peak_host_bytes < ballast.nbytes / 2
    assert first.peak_host_bytes - second.peak_host_bytes == pytest.approx(2e8, rel=0.05)


def test_a_kernel_that_the_warm_up_missed_is_not_timed():
    class LateCompiler(Centroids):
        kernel = None

        def fit(self, x, y):
            import numba

            if len(x) == ROWS:
                type(self).kernel = type(self).kernel or numba.njit(lambda value: value + 1)
                type(self).kernel(1)
            return super().fit(x, y)

    class Stages(Listener):
        def __init__(self):
            self.heard = []

        def stage(self, case, doing):
            self.heard.append(doing)

    (trial,) = run([job(Toy(model=LateCompiler))], stages := Stages(), repeats=1)
    assert stages.heard.count("trial 1 of 1") == 2
    assert "code was compiled during the trial" not in trial.noise


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /dev/shm")
def test_a_pool_of_processes_shares_the_cases_threads_and_leaves_nothing_behind(tmp_path):
    def pooled(spec):
        from joblib import Parallel, delayed

        def threads(large):
            return os.environ["OMP_NUM_THREADS"]

        seen = Parallel(2)(delayed(threads)(np.zeros(10**6)) for _ in range(2))
        made = [str(path) for path in Path("/dev/shm").glob(f"*[-_]{os.getpid()}[-_]*")]
        (tmp_path / "log").write_text(json.dumps([seen, made]))

    run([job(Toy(act=pooled), threads=4)], repeats=1)
    seen, made = json.loads((tmp_path / "log").read_text())
    assert seen == ["2", "2"]
    assert made
    assert not [path for path in made if Path(path).exists()]


def test_closing_a_run_early_stops_its_workers():
    groups = pending_groups([job(Toy())], 3)
    trials = ThisMachine().run(groups, blobs(), Method(3), Listener())
    next(trials)
    assert live_workers()
    trials.close()
    assert not live_workers()


def test_a_script_needs_no_main_guard_and_no_file_beside_it_is_mistaken_for_a_module(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "pickle.py").write_text("raise SystemExit('the wrong pickle')")
    (tmp_path / "script.py").write_text(
        "import gpubench\n"
        "from tests.toys import Centroids, Toy, blobs, own_model\n"
        "class Mine(Centroids): pass\n"
        "print('top level')\n"
        "model = own_model('mine', Toy(model=Mine))\n"
        "results = gpubench.run([model], data=blobs(), repeats=1, device='cpu', quiet=True)\n"
        "print(results.rows[0].status, results.folder.parent)\n"
    )
    start = partial(subprocess.run, capture_output=True, text=True, cwd=tmp_path / "elsewhere")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = start([sys.executable, tmp_path / "script.py"], env=environment)
    assert (done.stdout, done.stderr) == ("top level\nok gpubench-results\n", "")
