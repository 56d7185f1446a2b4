import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpubench.engines.simd import LANES


@pytest.mark.skipif(LANES == 8, reason="the other tests run on 8 lanes here already")
def test_the_kernels_are_right_without_avx512(tmp_path):
    """Eight lanes and narrow tiles, which is also the shape of the code on Arm."""
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}
    tests = Path(__file__).with_name("test_engines.py")
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-k",
            "not tensors",
            tests,
        ],
        env={**os.environ, **avx2, "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
