"""Which devices this machine has, and how to wait for them. Loads no GPU library until asked."""

import math
import sys

from gpubench import cgroups, diagnosis
from gpubench.errors import UnavailableError, unknown

DEVICES = ("cpu", "cuda", "mps")


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and any CPU quota."""
    import joblib

    # joblib sees a quota only on the topmost control group, and rounds it up too.
    cores = int(joblib.cpu_count())
    return min(cores, math.ceil(cgroups.cpu_quota() or cores))


def usable_memory() -> int:
    """The bytes that this process may use: the machine's, within a container's or a job's limit."""
    import psutil

    installed = int(psutil.virtual_memory().total)
    return min(installed, cgroups.memory_limit() or installed)


def unavailable(device: str) -> str | None:
    """Why `device` cannot be used here and how to fix that, or None where it can."""
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if device == "cuda":
        problem = diagnosis.cuda_problem(diagnosis.survey())
        return str(problem) if problem else None
    return _mps_unavailable() if device == "mps" else None


def _mps_unavailable() -> str | None:
    if sys.platform != "darwin":
        return "MPS needs a Mac with Apple silicon"
    import torch

    if torch.backends.mps.is_available():
        return None
    return "torch finds no Metal GPU; it needs Apple silicon, a recent macOS and an arm64 Python"


def kernels_unavailable() -> str | None:
    """Why our Triton kernels cannot run on a working CUDA device, or None where they can."""
    problem = diagnosis.kernel_problem(diagnosis.read_toolchain())
    return str(problem) if problem else None


def require(device: str) -> None:
    """Raise, with the cause, unless `device` can be used."""
    if reason := unavailable(device):
        raise UnavailableError(f"Device {device!r} is not available: {reason}")


def synchronize(device: str) -> None:
    """Wait for all work queued on `device`, by any library."""
    if device != "cpu":
        import torch

        getattr(torch, device).synchronize()
