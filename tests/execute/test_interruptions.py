"""The real command is killed at several moments, and `--resume` finishes its run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from gpubench.results import store
from tests.toys import blobs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

EVERY_TRIAL = [(model, repeat) for model in ("svm", "rf") for repeat in range(3)]


class Command:
    """`gpubench run` with a back end that another package adds through its entry point."""

    def __init__(self, root):
        self.out, self.gate, self.scratch = root / "out", root / "gate", root / "scratch"
        self.scratch.mkdir()
        plugin = root / "toy-1.0.dist-info"
        plugin.mkdir()
        (plugin / "METADATA").write_text("Name: toy\nVersion: 1.0\n")
        (plugin / "entry_points.txt").write_text("[gpubench.backends]\ngated = tests.toys:Gated\n")
        arrays = {name: array for name, array in vars(blobs()).items() if name[:2] in ("x_", "y_")}
        np.savez(root / "blobs.npz", **arrays)
        self._arguments = [sys.executable, "-m", "gpubench", "run", "--out", self.out, "--json"]
        self._arguments += ["--model", "svm,rf", "--backend", "gated", "--repeats", "3"]
        self._arguments += ["--data", root / "blobs.npz", "--device", "cpu"]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(root), str(Path(__file__).parents[2])]),
            "TOY_GATE": str(self.gate),
            "TMPDIR": str(self.scratch),
        }

    def start(self, *arguments, before=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.default_int_handler)  # CI may have ignored it.
            if before:
                before()

        return subprocess.Popen(
            [*self._arguments, *arguments],
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
        )

    def finish(self, *arguments, before=None):
        process = self.start(*arguments, before=before)
        printed, messages = process.communicate(timeout=100)
        return process.returncode, printed, messages

    def start_until(self, trial, *arguments):
        """A run that is stuck in `trial`, and the processes under it."""
        self.gate.write_text(trial)
        reached = self.gate.with_suffix(".reached")
        process = self.start(*arguments)
        wait_for(lambda: reached.exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()[1]
        reached.unlink()
        self.gate.unlink()
        return process, psutil.Process(process.pid).children(recursive=True)

    def stored(self):
        return [(trial.case.model, trial.repeat) for trial in store.read(self.out).trials]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def test_a_run_killed_again_and_again_ends_with_each_trial_once(command):
    path, kept = command.out / store.TRIALS_FILE, b""
    moments = [
        ("svm 0", signal.SIGKILL, -9, 0),
        ("svm 2", signal.SIGINT, 130, 2),
        ("rf 0", signal.SIGTERM, 143, 3),
        ("rf 2", signal.SIGKILL, -9, 5),
    ]
    for trial, number, status, finished in moments:
        process, family = command.start_until(trial, "--resume")
        assert len(family) >= 2
        process.send_signal(number)
        _, messages = process.communicate(timeout=60)
        assert process.returncode == status
        assert number == signal.SIGKILL or ("--resume" in messages and "Traceback" not in messages)
        wait_for(lambda family=family: all(map(gone, family)))
        assert not list(command.scratch.iterdir())
        assert command.stored() == EVERY_TRIAL[:finished]
        assert path.read_bytes().startswith(kept)
        kept = path.read_bytes()
        path.write_bytes(kept + kept.splitlines()[-1][:200])  # As if it died while writing.

    status, printed, _ = command.finish("--resume")
    assert (status, command.stored()) == (0, EVERY_TRIAL)
    assert path.read_bytes().startswith(kept)
    rows = json.loads(printed)
    assert [(row["backend"], row["status"], row["trials"]) for row in rows] == [
        ("gated", "ok", 3)
    ] * 2
    assert all(row["train_accuracy"] > 0.8 for row in rows)
    assert (command.out / store.BENCHMARK_FILE).exists()


def test_a_second_run_cannot_write_to_a_folder_in_use(command):
    process, _ = command.start_until("svm 1")
    try:
        status, _, messages = command.finish("--resume")
    finally:
        process.kill()
        process.communicate()
    assert status == 2
    assert "Another run is writing" in messages
    assert command.stored() == EVERY_TRIAL[:1]


def test_a_full_disk_ends_the_run_cleanly_and_loses_no_finished_trial(command):
    import resource

    def limit_files():
        # The staged data fit in this; ninety trials do not.
        resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))

    status, _, messages = command.finish("--repeats", "45", before=limit_files)
    assert status == 1
    assert "--resume" in messages
    assert "Traceback" not in messages
    assert not (command.out / store.TRIALS_FILE).read_bytes().endswith(b"\n")
    assert len(command.stored()) == messages.count(": fit ") > 0

    assert command.finish("--repeats", "45", "--resume")[0] == 0
    assert command.stored() == [(model, n) for model in ("svm", "rf") for n in range(45)]
