"""The image's pinned versions and its GPU check, as far as they can be tested without Docker."""

import runpy
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubench import devices

ROOT = Path(__file__).parent.parent


@pytest.mark.skipif(not (ROOT / "docker").is_dir(), reason="the image holds no copy of docker/")
def test_the_pins_satisfy_what_the_project_asks_for():
    lines = (ROOT / "docker/requirements.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    wanted = [
        *settings["build-system"]["requires"],
        *settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"]["cuda"],
    ]
    for requirement in map(Requirement, wanted):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier


@pytest.fixture
def gpu_check(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["gpu_check.py", str(tmp_path / "out")])
    return runpy.run_path(str(ROOT / "benchmarks/gpu_check.py"))["main"]


def test_the_gpu_check_does_not_pass_without_a_gpu(gpu_check, monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "unavailable", lambda device: "no NVIDIA card was found")
    with pytest.raises(SystemExit, match="2"):
        gpu_check()
    assert not (tmp_path / "out").exists()


def test_the_gpu_check_goes_on_after_a_failure_and_reports_it(gpu_check, monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "unavailable", lambda device: None)
    gpu_check.__globals__["steps"] = lambda out: {"first": ["no_such"], "second": ["calendar"]}
    assert gpu_check() == 1
    assert "no_such" in (tmp_path / "out/first.log").read_text()
    assert "January" in (tmp_path / "out/second.log").read_text()
