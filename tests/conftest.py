import pytest

from gpubench import devices


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := devices.unavailable("cuda")):
        pytest.skip(f"needs an NVIDIA GPU: {reason}")
