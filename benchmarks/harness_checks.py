"""Checks the harness against a real clock: its accuracy, its overhead and its memory.

    python benchmarks/harness_checks.py [clock] [overhead] [memory]

Run it on an idle machine. It exits with 1 if a limit is missed.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from gpubench.backends.base import Backend
from gpubench.data.dataset import Dataset
from gpubench.execute import session, site
from gpubench.execute.progress import Display
from gpubench.families.base import Recipe
from gpubench.families.own import OWN_MODELS
from gpubench.plan import spec
from gpubench.plan.jobs import pending_groups
from gpubench.plan.models import ChosenModel
from gpubench.protocol import current_observer
from gpubench.results import store

TRAIN_ROWS, TEST_ROWS = 20_000, 10_000
_rng = np.random.default_rng(0)
DATA = Dataset(
    "noise",
    _rng.random((TRAIN_ROWS, 100), np.float32),
    np.arange(TRAIN_ROWS) % 10,
    _rng.random((TEST_ROWS, 100), np.float32),
    np.arange(TEST_ROWS) % 10,
)


class Scripted(Backend):
    """Its model spends `fit` and `predict` on the whole data, and `first_use` once a process."""

    name = "scripted"
    devices = dict.fromkeys(["custom"], ("cpu",))

    def __init__(self, fit=int, predict=int, first_use=0.0):
        self.on_fit, self.on_predict, self.first_use = fit, predict, first_use

    def make(self, spec):
        return self

    def fit(self, x, y):
        time.sleep(self.first_use)
        self.first_use = 0.0
        if len(x) == TRAIN_ROWS:
            self.on_fit()

    def predict(self, x):
        if len(x) == TEST_ROWS:
            self.on_predict()
        return np.zeros(len(x), int)


def run(backend, cases=1, repeats=1, after_trial=lambda: None):
    """The trials, and the seconds from the first worker's start to the last line on the disk."""
    models = [ChosenModel(Recipe(f"m{n}", OWN_MODELS, {}), backend) for n in range(cases)]
    asked = spec.read({"models": models, "data": DATA, "device": "cpu", "repeats": repeats})

    class Watched(site.ThisMachine):
        def run(self, *arguments):
            for trial in super().run(*arguments):
                yield trial
                after_trial()

    planned = site.prepare(asked, Watched())
    with tempfile.TemporaryDirectory() as folder, store.writing(Path(folder)) as writer:
        session.begin(writer, session.describe(planned, ""))
        groups = pending_groups(planned.jobs, repeats)
        start = time.perf_counter()
        session.carry_out(groups, planned, Watched(), writer.add, Display(groups, quiet=True))
        seconds = time.perf_counter() - start
        return store.read(folder).trials, seconds


def within(name, figure, limit, unit="%"):
    print(f"{name}: {figure:+.2f}{unit} (limit {limit:g}{unit})")
    return abs(figure) <= limit


def clock():
    sleeper = Scripted(partial(time.sleep, 1.0), partial(time.sleep, 0.1), first_use=2.0)
    trials, _ = run(sleeper, repeats=3)
    errors = {
        "1 s fit": [trial.fit_seconds / 1.0 - 1 for trial in trials],
        "0.1 s predict": [trial.predict_seconds / 0.1 - 1 for trial in trials],
        "2 s first use": [trials[0].warmup_seconds / 2.0 - 1],
    }
    return [within(f"worst error, {k}", 100 * max(v, key=abs), 2) for k, v in errors.items()]


def compute(cpu_seconds=10.0):
    """Holds the GIL for a known CPU time, and reports progress as often as an engine might."""
    end = time.thread_time() + cpu_seconds
    while time.thread_time() < end:
        sum(range(100_000))
        current_observer().progress(1, 2)


def overhead():
    start = time.perf_counter()
    compute()
    bare = time.perf_counter() - start
    (trial,), whole = run(Scripted(compute))
    added = whole - trial.startup_seconds - trial.warmup_seconds
    return [
        within("a 10 s fit, as timed, over the bare call", 100 * (trial.fit_seconds / bare - 1), 2),
        within("the whole case but start-up, over the bare call", 100 * (added / bare - 1), 5),
    ]


def memory(cases=100):
    """Of this process and all its children, as each case's trial is stored."""
    me, sizes = psutil.Process(), []

    def note():
        sizes.append(sum(p.memory_info().rss for p in (me, *me.children(recursive=True))))

    run(Scripted(), cases, after_trial=note)
    growth = (max(sizes[-10:]) - max(sizes[:10])) / 1e6
    return [within(f"growth from 10 to {cases} cases", growth, 5, " MB")]


if __name__ == "__main__":
    checks = {check.__name__: check for check in (clock, overhead, memory)}
    passed = [result for name in sys.argv[1:] or checks for result in checks[name]()]
    sys.exit(0 if all(passed) else 1)
