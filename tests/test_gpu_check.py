"""The verdicts of the GPU check, which must be able to fail on the day that there is a card."""

import sys
from types import SimpleNamespace

import pytest
import torch

from gpubench import devices
from gpubench.analysis.summary import summarize
from gpubench.execute.clock import Clock
from tests.analysis.synthetic import case, record, trials, wrong_on
from tests.scripts import script


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["gpu_check.py", str(tmp_path / "out")])
    return script("gpu_check")


def test_it_does_not_pass_without_a_gpu(check, monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "unavailable", lambda device: "no NVIDIA card was found")
    with pytest.raises(SystemExit, match="2"):
        check["main"]()
    assert not (tmp_path / "out").exists()


def test_it_goes_on_after_a_failure_and_overwrites_no_log(check, monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "unavailable", lambda device: None)
    check["steps"] = lambda *_: {"first": ["-m", "no_such"], "second": ["-m", "calendar"]}
    assert check["main"]() == 1
    assert "no_such" in (tmp_path / "out/first.log").read_text()
    assert "January" in (tmp_path / "out/second.log").read_text()
    with pytest.raises(SystemExit, match="2"):
        check["main"]()


@pytest.mark.parametrize(
    ("seconds", "wrong", "verdicts"),
    [
        (0.2, 300, [True, True]),
        (0.29, 300, [True, False]),
        (0.4, 300, [False, False]),
        (0.2, 400, [False]),
    ],
)
def test_a_target_needs_its_time_its_lead_and_the_cpus_accuracy(seconds, wrong, verdicts):
    figures, right = script("gpu_figures"), [wrong_on(slice(300))]
    ours, peer, _ = summarize(
        record(
            trials(case("svm", "native", "cuda"), [seconds], predictions=[wrong_on(slice(wrong))]),
            trials(case("svm", "cuml", "cuda"), [0.8], predictions=right),
            trials(case("svm", "native"), [9.0], predictions=right),
        )
    )
    target = figures["Target"](0.3, "cuml", 3)
    assert [well for _, well in figures["judged"](target, ours, peer)] == verdicts


def test_a_peer_that_is_more_accurate_than_ours_gives_no_ratio():
    figures = script("gpu_figures")
    ours, peer, _ = summarize(
        record(
            trials(case("rf", "native", "cuda"), [0.1] * 3),
            trials(case("rf", "cuml", "cuda"), [0.8] * 3, predictions=[wrong_on(slice(100))] * 3),
            trials(case("rf", "native"), [9.0] * 3),
        )
    )
    *_, last = figures["judged"](figures["Target"](0.3, "cuml", 3), ours, peer)
    assert last == ("rf: no ratio to cuml: accuracy 97.00 / 99.00, parity fail", False)


def test_the_networks_are_set_beside_each_compiled_peer_that_can_run(monkeypatch):
    figures, asked = script("gpu_figures"), []
    monkeypatch.setattr(
        figures["registry"], "unavailable", lambda peer, *_: None if peer.name == "jax" else "gone"
    )

    def measure(model, data, peers):
        asked.append(peers)
        ours, theirs = case(model, "native", "cuda"), case(model, "jax", "cuda")
        rows = summarize(record(trials(ours, [0.5] * 3), trials(theirs, [1.0] * 3)))
        return {row.engine: row for row in rows}

    session = SimpleNamespace(device="cuda", load=lambda name: None, measure=measure)
    found = dict(figures["compiled"](session))
    assert asked == [["jax"], ["jax"]]
    assert found["cnn torch-compile: gone"] is None
    assert found["cnn: 2x jax (accuracy 97.00 / 97.00, parity pass)"] is True


@pytest.mark.parametrize("waits", [True, False])
def test_cuda_events_catch_a_clock_that_does_not_wait(monkeypatch, waits):
    at = SimpleNamespace(host=0.0, card=0.0)

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            self.time = at.card = max(at.host, at.card)

        def synchronize(self):
            at.host = max(at.host, self.time)

        def elapsed_time(self, end):
            return 1e3 * (end.time - self.time)

    def wait(device):
        at.host = max(at.host, at.card * waits)

    def queue_work():
        at.card += 0.5

    figures = script("gpu_figures")
    figures["Clock"] = lambda device: Clock(device, now=lambda: at.host, synchronize=wait)
    monkeypatch.setattr(torch.cuda, "Event", Event)
    assert figures["against_events"]("work", queue_work)[1] is waits
