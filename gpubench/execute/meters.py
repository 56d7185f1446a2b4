"""Memory, energy and disturbances during a trial.

They are read by the worker's parent, so they take neither time nor the GIL from the timed call.
What this machine does not offer stays None.
"""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from gpubench import cgroups
from gpubench.execute.core_latency import core_latency_seconds
from gpubench.results.schema import SHARED_CPU, SHARED_GPU

# The counters of energy move in steps too coarse for a shorter trial.
_SHORTEST_SECONDS = 0.5
# A counter of CPU time moves in steps of up to this: 10 ms on Linux, more on Windows.
_TICK_SECONDS = 1 / 64
_GPU_THROTTLES = {
    0x04: "its power limit",
    0x08: "a hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "its power supply",
}


class HostMemory:
    """The peak resident memory of a process from now on."""

    def __init__(self, pid: int) -> None:
        self._pid, self._exact = pid, False
        self._sampled: int | None = None
        if sys.platform == "linux":
            with suppress(OSError):
                Path(f"/proc/{pid}/clear_refs").write_text("5", "ascii")  # Resets VmHWM.
                self._exact = True
        self.sample()

    def sample(self) -> None:
        if not self._exact:
            with suppress(psutil.Error):
                self._sampled = max(self._sampled or 0, psutil.Process(self._pid).memory_info().rss)

    def peak(self) -> int | None:
        if not self._exact:
            return self._sampled
        kibibytes = _number_in(Path(f"/proc/{self._pid}/status"), r"VmHWM:\s*(\d+)")
        return None if kibibytes is None else kibibytes * 1024


class CpuEnergy:
    """The joules of all CPU packages, by Linux's RAPL counters, which usually need root."""

    def __init__(self, root: Path = Path("/")) -> None:
        # The other zones lie within a package or, as `psys`, contain it.
        names = (root / "sys/class/powercap").glob("intel-rapl:*/name")
        zones = [name.parent for name in names if _number_in(name, r"package-(\d+)") is not None]
        self._last = {zone: _number_in(zone / "energy_uj") for zone in zones}
        self._microjoules = 0

    def sample(self) -> None:
        for zone, last in self._last.items():
            if last is not None:
                self._last[zone] = now = _number_in(zone / "energy_uj")
                if now is not None and now < last:
                    now += _number_in(zone / "max_energy_range_uj") or 0
                self._microjoules += 0 if now is None else now - last

    def joules(self) -> float | None:
        if None in self._last.values() or self._microjoules <= 0:
            return None
        return self._microjoules / 1e6


class CpuDisturbance:
    """Other programs on the cores that a worker needs, and throttling."""

    def __init__(self, pid: int, threads: int, root: Path = Path("/")) -> None:
        self._pid, self._threads, self._root = pid, threads, root
        self._cores = list(range(psutil.cpu_count() or 1))
        if sys.platform != "darwin":
            self._cores = psutil.Process().cpu_affinity()
        self._before = self._counters()

    def notes(self, seconds: float) -> list[str]:
        others, quota, heat = (
            now - then for now, then in zip(self._counters(), self._before, strict=True)
        )
        spare = max(0, len(self._cores) - self._threads)
        found = []
        rounding = (len(self._cores) + 1) * _TICK_SECONDS  # Each core's counter, and the worker's.
        if others - rounding > seconds * (spare + max(0.25, 0.1 * self._threads)):
            found.append(SHARED_CPU)
        if quota > 0.05 * seconds:
            found.append("a CPU quota throttled it")
        if heat > 0:
            found.append("the CPU was throttled by heat")
        return found

    def _counters(self) -> tuple[float, float, float]:
        kinds = ("user", "nice", "system", "steal")
        times = [t for core, t in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        busy = sum(value for t in times for kind, value in t._asdict().items() if kind in kinds)
        ours = 0.0 if self._pid == os.getpid() else time.process_time()
        with suppress(psutil.Error):
            worker = psutil.Process(self._pid)
            for process in (worker, *worker.children(recursive=True)):
                ours += sum(process.cpu_times()[:4])
        heat = _number_in(
            self._root / "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count"
        )
        return busy - ours, cgroups.throttled_seconds(), heat or 0


class Gpu:
    """One NVIDIA card. Its figures are the whole card's: a container hides whose they are."""

    def __init__(self, uuid: str) -> None:
        import pynvml

        self._nvml = pynvml
        self._handle = None
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        self._millijoules = self._ask(pynvml.nvmlDeviceGetTotalEnergyConsumption)
        self._idle_bytes = self._peak_bytes = self._used_bytes()
        self._throttles = 0

    def sample(self) -> None:
        self._peak_bytes = max(self._peak_bytes, self._used_bytes())
        self._throttles |= self._ask(self._nvml.nvmlDeviceGetCurrentClocksEventReasons) or 0

    def peak(self) -> int | None:
        """The most memory in use above what the idle workers' contexts hold."""
        return self._peak_bytes - self._idle_bytes or None

    def joules(self) -> float | None:
        now = self._ask(self._nvml.nvmlDeviceGetTotalEnergyConsumption)
        return (now - self._millijoules) / 1e3 or None if now and self._millijoules else None

    def notes(self, own_processes: int) -> list[str]:
        causes = dict.fromkeys(why for bit, why in _GPU_THROTTLES.items() if self._throttles & bit)
        found = [f"the GPU was throttled by {cause}" for cause in causes]
        if len(self._ask(self._nvml.nvmlDeviceGetComputeRunningProcesses) or ()) > own_processes:
            found.append(SHARED_GPU)
        return found

    def _used_bytes(self) -> int:
        memory = self._ask(self._nvml.nvmlDeviceGetMemoryInfo)
        return int(memory.used) if memory else 0

    def _ask(self, query: Callable[[Any], Any]) -> Any:
        with suppress(self._nvml.NVMLError):
            return None if self._handle is None else query(self._handle)
        return None


class Meters:
    """All of the above, from now until `readings`."""

    def __init__(self, pid: int, threads: int, gpu_uuid: str | None) -> None:
        self._memory = HostMemory(pid)
        self._disturbance = CpuDisturbance(pid, threads)
        self._gpu = Gpu(gpu_uuid) if gpu_uuid else None
        self._energy = CpuEnergy()
        self._start = time.monotonic()

    def sample(self) -> None:
        for meter in (self._memory, self._energy, self._gpu):
            if meter:
                meter.sample()

    def readings(self, gpu_workers: int) -> dict[str, Any]:
        """Fields of a `Trial`."""
        self.sample()
        seconds, gpu = time.monotonic() - self._start, self._gpu
        joules, noise = None, gpu.notes(gpu_workers) if gpu else []
        if seconds >= _SHORTEST_SECONDS:
            joules = self._energy.joules()
            if gpu:
                # Without the card's share, the CPU's alone would flatter the GPU.
                card = gpu.joules()
                joules = card and card + (joules or 0)
        return {
            "peak_host_bytes": self._memory.peak(),
            "peak_gpu_bytes": gpu.peak() if gpu else None,
            "energy_joules": joules,
            "noise": noise + self._disturbance.notes(seconds),
            "core_latency_seconds": core_latency_seconds(),
        }


def _number_in(path: Path, pattern: str = r"(\d+)") -> int | None:
    try:
        found = re.search(pattern, path.read_text("utf-8", "replace"))
    except OSError:
        return None
    return int(found[1]) if found else None
