import pytest

from gpubench import devices


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := devices.unavailable("cuda")):
        pytest.skip(f"needs an NVIDIA GPU: {reason}")


@pytest.fixture(autouse=True)
def outside_xdist(monkeypatch):
    """A pytest session that a test starts would take itself for a worker, and time nothing."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


@pytest.fixture
def without_inductor():
    """torch.compile traces and guards as usual, but spends no seconds on generating C++."""
    import torch

    with torch.compiler.set_stance(force_backend="aot_eager"):
        yield
