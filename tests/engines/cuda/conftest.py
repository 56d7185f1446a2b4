from importlib.util import find_spec

import pytest

from gpubench import devices
from tests.engines.cuda import triton_tools


def caller(process):
    if find_spec("triton") is None:
        pytest.skip("Triton is not installed; it comes with torch's CUDA build for Linux")
    with process() as executor:
        yield lambda job, *args, **kwargs: executor.submit(job, *args, **kwargs).result()


@pytest.fixture(scope="session")
def interpreter():
    yield from caller(triton_tools.interpreter_process)


@pytest.fixture(scope="session")
def compiler():
    yield from caller(triton_tools.compiler_process)


@pytest.fixture(params=["interpreter", pytest.param("card", marks=pytest.mark.gpu)])
def on_gpu(request):
    """Calls a function where `device="cuda"` works: in Triton's interpreter, and on a real card."""
    if request.param == "interpreter":
        return request.getfixturevalue("interpreter")
    if reason := devices.kernels_unavailable():
        pytest.skip(reason)
    return lambda job, *args, **kwargs: job(*args, **kwargs)
