"""The kernels, compiled for lesser CPUs than this one, give the same results."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

from gpubench.engines.simd import CPU_FEATURES

PROGRAM = """
import pickle, sys
import gpubench
from gpubench.engines import simd

data = gpubench.load("mnist")
x, y, test = data.x_train[:1500], data.y_train[:1500] % 2, data.x_test[:300]
svm = gpubench.SVC(tol=1e-6).fit(x, y)
forest = gpubench.RandomForestClassifier(8, random_state=0).fit(x, y)
results = simd.LANES, svm.decision_function(test), forest.predict_proba(test)
sys.stdout.buffer.write(pickle.dumps(results))
"""


def results(**environment):
    command = [sys.executable, "-c", PROGRAM]
    return pickle.loads(subprocess.check_output(command, env=os.environ | environment))


@pytest.fixture(scope="module")
def here():
    return results()


@pytest.mark.skipif("avx2" not in CPU_FEATURES, reason=f"{platform.machine()} has no AVX2")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2,+fma"), ("generic", "")])
def test_results_do_not_depend_on_the_instruction_set(here, name, features):
    lanes, decisions, shares = results(NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
    assert lanes == 8
    np.testing.assert_allclose(decisions, here[1], atol=1e-5)
    np.testing.assert_array_equal(shares, here[2])
