"""Each step runs in a new process, on a toy engine whose kernel calls into a second file."""

import os
import platform
import subprocess
import sys

import pytest

KERNEL = """
from gpubench.engines.jit import kernel
from part import offset

@kernel
def shifted(x):
    return x + offset()
"""
PART = """
from gpubench.engines.jit import step

@step
def offset():
    return {}
"""
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
"""


@pytest.fixture
def engine(tmp_path):
    (tmp_path / "toy.py").write_text(KERNEL)
    (tmp_path / "part.py").write_text(PART.format(1))
    return tmp_path


def run(folder, argument=0, before="", **environment):
    """The kernel's answer, and whether it came from the cache."""
    program = (
        f"{before}\nfrom toy import shifted as f\nprint(f({argument}), len(f.stats.cache_hits))"
    )
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", program]
    answer, hits = subprocess.check_output(command, cwd=folder, env=inherited | environment).split()
    return float(answer), hits == b"1"


def stored(folder):
    return sorted(path for path in folder.rglob("__pycache__/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failed_write_after_an_edit_never_brings_back_the_old_code(engine):
    assert [run(engine), run(engine)] == [(1, False), (1, True)]
    (engine / "part.py").write_text(PART.format(2))
    assert run(engine, before=FULL_DISK) == (2, False)
    assert not stored(engine)
    assert [run(engine), run(engine)] == [(2, False), (2, True)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_builds_that_never_saw_each_other_share_a_folder_without_a_clash(engine):
    builds = [{}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, {"argument": 0.5}]
    files = {}
    for build in builds:
        run(engine, **build)
        (path,) = stored(engine)
        files[path] = path.read_bytes()
        path.unlink()
    assert len(files) == len(builds)
    for path, content in files.items():
        path.write_bytes(content)
    assert [run(engine, **build) for build in builds] == [(1, True), (1, True), (1.5, True)]


def test_a_file_cut_short_is_compiled_again(engine):
    run(engine)
    (path,) = stored(engine)
    path.write_bytes(path.read_bytes()[:1000])
    assert [run(engine), run(engine)] == [(1, False), (1, True)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not look for its cache in HOME")
def test_compiles_without_a_cache_where_no_folder_can_be_made(engine):
    # A file in the way of each folder stops root too, which a permission would not.
    for name in "__pycache__", "home":
        (engine / name).touch()
    nowhere = {"HOME": str(engine / "home"), "XDG_CACHE_HOME": str(engine / "home" / "cache")}
    assert [run(engine, **nowhere), run(engine, **nowhere)] == [(1, False), (1, False)]
