"""Sweeps on a real Dask cluster on loopback, and the rule that places groups on its workers."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import gpubench
from gpubench.errors import InputError, StorageError
from gpubench.execute.nodes import ClusterNode, free_node
from gpubench.plan.jobs import Job, Task
from gpubench.results import store
from gpubench.results.schema import Case

distributed = pytest.importorskip("distributed")
from gpubench.execute import cluster  # noqa: E402

# While the file `hold` exists, the second repeat of the second group stops and says where it is.
MODEL = """
import os, pathlib, time
import numpy as np

class Sampled:
    def __init__(self, seed, rows=5):
        self.seed, self.rows = seed, rows

    def fit(self, x, y):
        assert os.environ["MALLOC_TRIM_THRESHOLD_"] != "65536"
        folder = pathlib.Path(__file__).parent
        if (self.rows, self.seed) == (20, 1) and (folder / "hold").exists():
            (folder / "hold").write_text(str(os.getpid()))
            (folder / "hold").replace(folder / "held")
            time.sleep(600)
        kept = np.random.default_rng(self.seed).choice(len(y), self.rows)
        self.x, self.y = x[kept], y[kept]

    def predict(self, x):
        return self.y[((x[:, None] - self.x) ** 2).sum(2).argmin(1)]

    def predict_proba(self, x):
        return np.eye(3)[self.predict(x)]
"""
# What a nanny would set. With it, eager torch is slower than in a local run.
NANNYS = {"MALLOC_TRIM_THRESHOLD_": "65536"}
SUITE = """
data = "synthetic:400x6x3"
models = "model.py:Sampled"
devices = "cpu"
threads = 1
repeats = 2
params.Sampled.rows = [5, 20, 80]
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "suite.toml").write_text(SUITE)
    return tmp_path / "suite.toml"


@pytest.fixture
def scheduler():
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"dashboard": False}
    ) as local:
        yield local


@pytest.fixture
def start_workers(scheduler, tmp_path):
    workers = {}

    def start(*names, memory="0"):
        for name in names:
            options = f"--name {name} --host 127.0.0.1 --nthreads 2 --no-nanny --no-dashboard"
            command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address]
            command += [*options.split(), "--memory-limit", memory]
            workers[name] = subprocess.Popen(command, cwd=tmp_path, env=os.environ | NANNYS)
        until(lambda: len(scheduler.scheduler.workers) == len(workers))
        return workers

    yield start
    for worker in workers.values():
        worker.kill()
        worker.wait()


def held_process(folder):
    until((folder / "held").exists)
    return psutil.Process(int((folder / "held").read_text()))


def test_a_search_on_a_cluster_makes_the_choices_of_a_local_one(scheduler, start_workers, tmp_path):
    start_workers("a")
    options = {"data": "synthetic:400x6x3", "device": "cpu", "threads": 1, "folds": 2, "tune": 3}
    local = gpubench.run("logreg", out=tmp_path / "local", **options)
    address = scheduler.scheduler_address
    remote = gpubench.run("logreg", out=tmp_path / "remote", cluster=address, **options)
    scores = [
        [fit.validation_score for fit in store.read(run.folder / "search").trials]
        for run in (local, remote)
    ]
    assert scores[0] == scores[1]
    assert len(scores[0]) == 12
    assert None not in scores[0]
    assert remote.rows[0].tuned["by_fold"] == local.rows[0].tuned["by_fold"]


def test_a_sweep_survives_a_killed_worker_and_matches_a_local_run(
    scheduler, start_workers, suite, tmp_path, monkeypatch
):
    local = gpubench.run(suite=suite, out=tmp_path / "local")
    workers = start_workers("a", "b")
    sent, scatter = Counter(), distributed.Client.scatter

    def counted(client, data, workers, **options):
        sent.update(workers)
        return scatter(client, data, workers=workers, **options)

    monkeypatch.setattr(distributed.Client, "scatter", counted)
    (tmp_path / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        address, out = scheduler.scheduler_address, tmp_path / "remote"
        running = pool.submit(gpubench.run, suite=suite, cluster=address, out=out)
        held = held_process(tmp_path)
        ancestors = [parent.pid for parent in held.parents()]
        lost = next(name for name, worker in workers.items() if worker.pid in ancestors)
        # The workers share a machine, so the other has not started the third group.
        stored = len(store.read(out).trials)
        workers[lost].kill()
        remote = running.result(120)

    def outcomes(results):
        return [(t.case, t.repeat, t.status, t.predictions.tolist()) for t in results.trials]

    assert stored == 2
    assert outcomes(remote) == outcomes(local)
    for trial in remote.trials:
        assert trial.scores.read().argmax(axis=1).tolist() == trial.predictions.tolist()
    assert not remote.failed
    assert len({row["test_accuracy"] for row in remote.to_dicts()}) == 3
    (survivor,) = workers.keys() - {lost}
    assert [t.environment["worker"] for t in remote.trials] == [lost] * 2 + [survivor] * 4
    assert list(sent.values()) == [1, 1]
    until(lambda: has_ended(held))


def test_a_killed_client_leaves_nothing_running_and_a_dead_cluster_can_be_resumed(
    scheduler, start_workers, suite, tmp_path, monkeypatch
):
    (worker,) = start_workers("a").values()
    address, out = scheduler.scheduler_address, tmp_path / "out"
    (tmp_path / "hold").touch()
    command = ["run", suite, "--cluster", address, "--out", out]
    with subprocess.Popen([sys.executable, "-m", "gpubench", *command]) as client:
        try:
            held = held_process(tmp_path)
        finally:
            client.kill()
    until(lambda: has_ended(held))

    (tmp_path / "held").replace(tmp_path / "hold")
    monkeypatch.setattr(cluster, "WORKER_WAIT_SECONDS", 0.5)
    left = []

    def ask_the_worker_to_leave():
        left.append(held_process(tmp_path))
        worker.terminate()

    threading.Thread(target=ask_the_worker_to_leave).start()
    with pytest.raises(StorageError, match=r"no worker left.*--resume"):
        gpubench.run(suite=suite, cluster=address, out=out, resume=True)
    trials = gpubench.run(suite=suite, out=out, resume=True).trials
    assert [(t.case.variant, t.repeat) for t in trials] == [
        (f"rows={rows}", repeat) for rows in (5, 20, 80) for repeat in (0, 1)
    ]
    assert has_ended(left[0])


def test_a_cluster_that_is_empty_paused_or_gone_is_refused(
    scheduler, start_workers, suite, monkeypatch
):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    address = scheduler.scheduler_address
    with pytest.raises(InputError, match="no workers"):
        gpubench.run(suite=suite, cluster=address)
    start_workers("a", memory="10MB")
    with pytest.raises(InputError, match="--memory-limit 0"):
        gpubench.run(suite=suite, cluster=address)
    scheduler.close()
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        gpubench.run(suite=suite, cluster=address)


def group(*devices):
    cases = (Case("svm", "svm", "native", device, "mnist", 10, 1, 0) for device in devices)
    return tuple(Task(Job(case, None), (0,)) for case in cases)


LAPTOP = ClusterNode("laptop", "laptop", 4, ("cpu",), "0")
FIRST, TWIN, SECOND = (
    ClusterNode(name, "server", 8, ("cpu", "cuda"), gpu)
    for name, gpu in (("first", "0"), ("twin", "0"), ("second", "1"))
)


@pytest.mark.parametrize(
    ("wanted", "running", "expected"),
    [
        (group("cuda"), [], FIRST),
        (group("cuda"), [(FIRST, group("cuda"))], SECOND),
        (group("cuda"), [(FIRST, group("cuda")), (SECOND, group("cuda"))], None),
        (group("cuda"), [(FIRST, group("cpu", "cuda"))], None),
        (group("cpu", "cuda"), [(FIRST, group("cuda"))], None),
        (group("cpu"), [(FIRST, group("cuda"))], LAPTOP),
        (group("cpu"), [(FIRST, group("cpu")), (LAPTOP, group("cpu"))], None),
    ],
)
def test_groups_never_share_a_gpu_or_the_cpu_that_they_time(wanted, running, expected):
    assert free_node(wanted, [FIRST, TWIN, SECOND, LAPTOP], running) == expected
