"""How soon Ctrl-C stops long fits and predictions: python benchmarks/interrupts.py

Each call is interrupted at several moments. A delay lasts until the call has raised and all its
threads have ended. The exit status is 1 if any is longer than a second.
"""

import signal
import sys
import threading
import time
from functools import partial

import numpy as np

from gpubench import SVC, CNNClassifier, MLPClassifier, RandomForestClassifier

MOMENTS = 0.05, 0.3, 0.8, 1.7, 3.1
"""Seconds into the call."""


def table(rows, features, classes):
    rng = np.random.default_rng(0)
    return rng.standard_normal((rows, features), np.float32), np.arange(rows) % classes


def fitting(model, shape, scale=1):
    x, y = table(*shape)
    return partial(model.fit, x * scale, y)


def predicting(model, shape, rows):
    return partial(model.fit(*table(*shape)).predict, table(rows, *shape[1:])[0])


def calls(jobs):
    svm, forest = partial(SVC, n_jobs=jobs), partial(RandomForestClassifier, n_jobs=jobs)
    mlp, cnn = partial(MLPClassifier, n_jobs=jobs), partial(CNNClassifier, n_jobs=jobs)
    wide = mlp((2048, 2048), max_iter=1)
    return {
        "SVM fit, slow to converge": lambda: fitting(svm(kernel="linear"), (4000, 20, 4), 1000),
        "SVM fit, small classes": lambda: fitting(svm(kernel="linear"), (4000, 20, 100), 1000),
        "SVM fit, long": lambda: fitting(svm(), (1_000_000, 50, 2)),
        "SVM fit, wide": lambda: fitting(svm(), (20_000, 10_000, 2)),
        "SVM predict": lambda: predicting(svm(), (20_000, 10, 2), 2_000_000),
        "forest fit, long": lambda: fitting(forest(), (5_000_000, 20, 2)),
        "forest fit, one wide tree": lambda: fitting(
            forest(1, max_features=None), (50_000, 1000, 2)
        ),
        "forest predict": lambda: predicting(forest(300), (20_000, 10, 2), 3_000_000),
        "MLP fit": lambda: fitting(wide, (200_000, 500, 2)),
        "MLP predict": lambda: predicting(wide, (300, 500, 2), 400_000),
        "CNN fit": lambda: fitting(cnn(), (20_000, 96 * 96, 2)),
        "CNN predict": lambda: predicting(cnn(max_iter=1), (300, 96 * 96, 2), 30_000),
    }


def delay(call, moment):
    """None if the call ended first."""
    timer = threading.Timer(moment, signal.raise_signal, [signal.SIGINT])
    due = time.perf_counter() + moment
    try:
        timer.start()
        call()
        timer.cancel()
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        return time.perf_counter() - due
    return None


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
    worst = 0
    for jobs in 1, -1:
        for name, prepare in calls(jobs).items():
            call = prepare()
            delay(call, MOMENTS[-1])  # Compiles.
            delays = [found for moment in MOMENTS if (found := delay(call, moment)) is not None]
            print(f"n_jobs={jobs:2}  {name:26} {max(delays):.2f} s, the worst of {len(delays)}")
            worst = max(worst, *delays)
    return worst > 1


if __name__ == "__main__":
    sys.exit(main())
