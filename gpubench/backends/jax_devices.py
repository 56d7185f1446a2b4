"""JAX's devices, started so that they take only the threads and the memory that a case may."""

import os
from functools import cache
from typing import Any

import jax
from jaxlib import xla_client

from gpubench.errors import UnavailableError

_THREADS = "PJRT_NPROC"


def find_device(name: str, threads: int) -> Any:
    # Otherwise JAX takes three quarters of the card as it starts, even for work on the CPU, and
    # the cases that it takes turns with go short.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if name == "cpu":
        return _cpu(threads)
    try:
        return jax.devices(name)[0]
    except RuntimeError as error:
        raise UnavailableError(f"JAX cannot start CUDA: {error}") from None


@cache
def _cpu(threads: int) -> Any:
    """XLA sizes a client's thread pool once, so each number of threads gets its own client."""
    before = os.environ.get(_THREADS)
    os.environ[_THREADS] = str(threads)
    try:
        client: Any = xla_client.make_cpu_client()
        return client.devices()[0]
    finally:
        if before is None:
            del os.environ[_THREADS]
        else:
            os.environ[_THREADS] = before
