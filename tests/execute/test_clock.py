import pytest

from gpubench.execute.clock import Clock


class Machine:
    """A host's time, and a device that works only while it is waited for."""

    def __init__(self):
        self.time, self.queued = 100.0, 0.0
        self.clock = Clock("cuda", now=lambda: self.time, synchronize=self.wait)

    def wait(self, device):
        assert device == "cuda"
        self.time, self.queued = self.time + self.queued, 0.0

    def work(self, host=0.0, device=0.0):
        self.time += host
        self.queued += device
        return "answer"


def test_work_queued_by_the_call_counts_and_earlier_work_does_not():
    machine = Machine()
    machine.work(device=50)
    assert machine.clock.measure(lambda: machine.work(host=1, device=2)) == ("answer", 3)


def test_a_pause_leaves_out_its_own_device_work_but_not_what_came_before():
    machine = Machine()

    def call():
        machine.work(device=2)
        with machine.clock.paused():
            machine.work(host=10, device=20)
            with machine.clock.paused():
                machine.work(host=40)
        machine.work(host=1)

    assert machine.clock.measure(call)[1] == 3
    assert machine.clock.paused_seconds == 70


def test_the_clock_runs_again_after_an_error_in_a_pause():
    machine = Machine()
    with pytest.raises(ZeroDivisionError), machine.clock.paused():
        raise ZeroDivisionError
    assert machine.clock.measure(lambda: machine.work(host=5))[1] == 5
