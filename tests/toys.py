"""Small models and data for the harness's tests. Workers import this, so it needs only NumPy."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from gpubench.backends.base import Backend
from gpubench.data.dataset import Dataset
from gpubench.errors import UnavailableError
from gpubench.families.base import Recipe
from gpubench.families.own import OWN_MODELS
from gpubench.plan.jobs import Job
from gpubench.plan.models import ChosenModel
from gpubench.results.schema import Case

ROWS = 1000
"""More than a warm-up takes, so a model can tell a trial from it."""


def blobs(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows + 120) % 3
    x = (rng.normal(size=(len(y), 16)) + 2 * np.eye(3, 16)[y]).astype(np.float32)
    labels = np.array(["ant", "bee", "cat"])[y]
    return Dataset("blobs", x[:rows], labels[:rows], x[rows:], labels[rows:], (4, 4, 1))


class Centroids:
    """The nearest class mean. `act(spec)` is called in each fit of a trial."""

    def __init__(self, spec=None, act=None):
        self.spec, self.act = spec, act

    def fit(self, x, y):
        if self.act and len(x) >= ROWS:
            self.act(self.spec)
        self.means = np.stack([x[y == label].mean(0) for label in np.unique(y)])
        return self

    def distances(self, x):
        return np.square(x[:, None] - self.means).sum(2)

    def predict(self, x):
        return self.distances(x).argmin(1)


class SoftCentroids(Centroids):
    def predict_proba(self, x):
        nearness = np.exp(-self.distances(x) / 2)
        return nearness / nearness.sum(1, keepdims=True)


class Toy(Backend):
    devices = dict.fromkeys(("svm", "rf", "custom"), ("cpu",))

    def __init__(self, name="toy", act=None, model=Centroids):
        self.name, self.act, self.model = name, act, model

    def make(self, spec):
        return self.model(spec, self.act)


def own_model(name, backend, **params):
    return ChosenModel(Recipe(name, OWN_MODELS, params), backend)


def job(backend, model="toy", n_train=ROWS, **fields):
    values = {"family": "custom", "device": "cpu", "threads": 1, "seed": 0} | fields
    case = Case(model=model, backend=backend.name, dataset="blobs", n_train=n_train, **values)
    return Job(case, backend)


def crash(spec):
    print("about to crash", file=sys.stderr, flush=True)
    ctypes.string_at(0)


def get_killed(spec):
    os.kill(os.getpid(), signal.SIGKILL)


def overallocate(spec):
    np.empty(2**60, np.uint8)


def hang(spec):
    time.sleep(600)


def complain(spec):
    raise RuntimeError(f"no good in {Path.home() / 'project'}")


def decline(spec):
    raise UnavailableError("this library has no such setting")


def leave(spec):
    sys.exit(3)


class Gated(Toy):
    """Installed by an entry point. While the file $TOY_GATE holds a seed, that trial hangs."""

    def __init__(self):
        super().__init__(act=_wait_at_gate)


def _wait_at_gate(spec):
    gate = Path(os.environ["TOY_GATE"])
    if gate.exists() and gate.read_text() == f"{spec.family} {spec.seed}":
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        gate.with_suffix(".reached").touch()
        if sys.platform != "win32":
            ctypes.PyDLL(None).sleep(600)  # With the GIL held, as compiled code may.
        time.sleep(600)
