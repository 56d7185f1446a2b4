"""The machine and the software behind a result. No environment variables, user or host names."""

import hashlib
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from gpubench import __version__, devices, diagnosis
from gpubench.plan.jobs import Job

_PACKAGES = ("numpy", "scipy", "scikit-learn")


def of_run(jobs: Iterable[Job]) -> dict[str, Any]:
    """This machine, its cards, and the libraries that `jobs` use."""
    driver = diagnosis.survey().driver
    return {
        **_machine(package for job in jobs for package in job.backend.packages),
        "gpus": [card.name for card in driver.cards] if driver else [],
        **({"driver": driver.version} if driver else {}),
    }


def of_worker(job: Job) -> dict[str, Any]:
    """What a worker runs on. Ask after the warm-up, when its libraries are loaded."""
    from threadpoolctl import threadpool_info

    kept = ("user_api", "internal_api", "version", "num_threads", "architecture")
    pools = [{key: pool[key] for key in kept if key in pool} for pool in threadpool_info()]
    found = {**_machine(job.backend.packages), "threads": job.case.threads, "blas": pools}
    if job.case.device == "mps":
        found["gpu"] = found["cpu"]  # Apple's GPU is part of the chip.
    elif job.case.device == "cuda":
        found |= _cuda_card()
    return found


def without_home(text: str) -> str:
    """`text` with the home folder, which names the user, as ~."""
    with suppress(RuntimeError):  # A container's user may have no home.
        if (home := Path.home()).name:
            # Windows takes either slash, and a repr doubles its own.
            spelt = r"(?:/|\\{1,2})".join(map(re.escape, home.as_posix().split("/")))
            return re.sub(rf"(?<![\w.~]){spelt}(?![\w-])", "~", text)
    return text


def _machine(packages: Iterable[str]) -> dict[str, Any]:
    versions = {"gpubench": __version__}
    for package in dict.fromkeys((*_PACKAGES, *packages)):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        # Tells the machines of a cluster apart. A host's name often holds its owner's.
        "machine": hashlib.sha256(platform.node().encode()).hexdigest()[:8],
        "cpu": _cpu_name(),
        "cores": devices.usable_cores(),
        "memory_bytes": devices.usable_memory(),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "versions": versions,
    }


def _cpu_name() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if sys.platform == "darwin":
            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        if sys.platform == "win32":
            import winreg

            path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8")):
            return found[1].strip()
    return platform.machine()


def _cuda_card() -> dict[str, Any]:
    import torch

    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    driver = diagnosis.survey().driver
    return {
        "gpu": card.name,
        "gpu_uuid": f"GPU-{card.uuid}",
        "gpu_memory_bytes": card.total_memory,
        "compute_capability": f"{card.major}.{card.minor}",
        "driver": driver.version if driver else None,
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version(),
    }
