import os
import sys

import pytest

from gpubench.execute.core_latency import core_latency_seconds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="threads pick cores only on Linux")


def test_it_is_measured_between_two_cores_and_the_caller_keeps_all_of_its_own():
    cores = os.sched_getaffinity(0)
    assert bool(core_latency_seconds()) == (len(cores) > 1)
    assert os.sched_getaffinity(0) == cores


def test_it_is_absent_where_a_thread_may_not_pick_its_core(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setaffinity", refuse)
    assert core_latency_seconds() is None
