"""Ctrl-C ends calls that would take hours, and their threads. benchmarks/interrupts.py times it."""

import subprocess
import sys

import pytest

PROGRAM = """
import signal, threading, time
import numpy as np
from gpubench import SVC, MLPClassifier, RandomForestClassifier
from gpubench.engines.jit import kernel

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)

def interrupt(call):
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    try:
        call()
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        print("stopped")

for jobs in 1, 2:
"""
CALLS = {
    "svm": """
    x = rng.normal(size=(4000, 20))
    for classes in 2, 4, 100:
        model, y = SVC(kernel="linear", n_jobs=jobs), np.arange(4000) % classes
        model.set_params(max_iter=9).fit(x * 1000, y).set_params(max_iter=-1)
        interrupt(lambda: model.fit(x * 1000, y))
    """,
    # Alternating labels make a tree peel off one row after another.
    "forest": """
    x = np.arange(1_000_000.0)[:, None]
    model = RandomForestClassifier(2, bootstrap=False, n_jobs=jobs).fit(x[:9], x[:9, 0] % 2)
    interrupt(lambda: model.fit(x, x[:, 0] % 2))
    """,
    "network": """
    x, y = rng.normal(size=(2000, 20)), np.arange(2000) % 2
    model = MLPClassifier(max_iter=1, n_iter_no_change=None, n_jobs=jobs).fit(x, y)
    interrupt(lambda: model.set_params(max_iter=10**8).fit(x, y))
    """,
    # llvmlite's callbacks swallow an interrupt that arrives in them.
    "compiler": """
    from llvmlite.binding import ExecutionEngine
    find = ExecutionEngine._find_module_ptr
    ExecutionEngine._find_module_ptr = lambda *args: time.sleep(0.4) or find(*args)
    interrupt(lambda: kernel(lambda: 1)())
    ExecutionEngine._find_module_ptr = find
    """,
}


@pytest.mark.parametrize(
    ("name", "calls"), [("svm", 6), ("forest", 2), ("network", 2), ("compiler", 2)]
)
def test_ctrl_c_stops_the_call_and_its_threads(name, calls):
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM + CALLS[name]]
    assert subprocess.check_output(command, timeout=300).split() == [b"stopped"] * calls
