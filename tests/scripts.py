"""Loads the scripts in benchmarks/, which import their neighbours as top-level modules."""

import runpy
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


def script(name):
    """The script's globals."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        return runpy.run_path(str(BENCHMARKS / f"{name}.py"))["main"].__globals__
