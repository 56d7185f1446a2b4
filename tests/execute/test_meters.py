import os
from collections import namedtuple
from types import SimpleNamespace

import psutil
import pynvml
import pytest

from gpubench.execute import meters


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(content))


@pytest.mark.skipif(os.name == "nt", reason="the zones' names hold colons")
def test_rapl_sums_the_packages_alone_and_survives_a_wrap(tmp_path):
    zones = tmp_path / "sys/class/powercap"
    for zone, name in {"0": "package-0", "0:0": "core", "1": "package-1", "2": "psys"}.items():
        files = {"name": name, "energy_uj": 9_000_000, "max_energy_range_uj": 10_000_000}
        write(zones / f"intel-rapl:{zone}", files)
    energy = meters.CpuEnergy(tmp_path)
    for zone, count in {"0": 2_000_000, "0:0": 9_900_000, "1": 9_500_000, "2": 1}.items():
        write(zones / f"intel-rapl:{zone}", {"energy_uj": count})
    energy.sample()
    assert energy.joules() == 3.5

    (zones / "intel-rapl:1/energy_uj").unlink()
    energy.sample()
    assert energy.joules() is None


def test_energy_that_cannot_be_read_is_absent_and_not_zero(tmp_path):
    energy = meters.CpuEnergy(tmp_path)
    energy.sample()
    assert energy.joules() is None


@pytest.mark.parametrize(
    ("busy", "threads", "flagged"), [(0.1, 4096, False), (500.0, 4096, True), (0.2, 1, False)]
)
def test_other_load_is_flagged_where_it_takes_cores_from_the_case(
    monkeypatch, tmp_path, busy, threads, flagged
):
    times, now = namedtuple("times", "user system idle"), [0.0]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [times(now[0], 0, 0)] * 1024)
    disturbance = meters.CpuDisturbance(os.getpid(), threads, tmp_path)
    now[0] = 100 * busy / len(disturbance._cores)
    assert disturbance.notes(100) == ["other programs were using the CPU"] * flagged


@pytest.mark.parametrize(("ticks", "flagged"), [(1, False), (10, True)])
def test_a_short_trial_tells_other_load_from_the_counters_steps(monkeypatch, ticks, flagged):
    times, now = namedtuple("times", "user idle"), [0.0]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [times(now[0], 0)] * 1024)
    running = meters.Meters(os.getpid(), psutil.cpu_count(), None)
    now[0] = 0.01 * ticks
    assert ("other programs were using the CPU" in running.readings(1)["noise"]) == flagged


def test_throttling_by_heat_is_flagged(tmp_path):
    heat = "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count"
    write(tmp_path, {heat: 3})
    disturbance = meters.CpuDisturbance(os.getpid(), 1, tmp_path)
    assert disturbance.notes(10) == []
    write(tmp_path, {heat: 4})
    assert disturbance.notes(10) == ["the CPU was throttled by heat"]


@pytest.fixture
def card(monkeypatch):
    """A card behind NVML's real function names. A reading of None is one that it does not offer."""
    state = SimpleNamespace(used=500, millijoules=1000, reasons=1, processes=["ours"], now=0.0)

    def answer(name, wrap=lambda value: value):
        def query(handle):
            if getattr(state, name) is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return wrap(getattr(state, name))

        return query

    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": {"GPU-1": "handle"}.__getitem__,
        "nvmlDeviceGetMemoryInfo": answer("used", lambda used: SimpleNamespace(used=used)),
        "nvmlDeviceGetTotalEnergyConsumption": answer("millijoules"),
        "nvmlDeviceGetCurrentClocksEventReasons": answer("reasons"),
        "nvmlDeviceGetComputeRunningProcesses": answer("processes"),
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    fake_time = SimpleNamespace(monotonic=lambda: state.now, process_time=lambda: 0.0)
    monkeypatch.setattr(meters, "time", fake_time)
    monkeypatch.setattr(meters.CpuEnergy, "joules", lambda self: 10.0)
    return state


def test_a_card_gives_its_peak_above_idle_its_energy_and_its_throttling(card):
    running = meters.Meters(os.getpid(), 1, "GPU-1")
    card.used, card.reasons = 2500, pynvml.nvmlClocksEventReasonSwThermalSlowdown
    running.sample()
    card.used, card.reasons, card.millijoules, card.now = 600, 1, 251_000, 100.0
    card.processes = ["ours", "theirs"]
    readings = running.readings(gpu_workers=1)
    assert (readings["peak_gpu_bytes"], readings["energy_joules"]) == (2000, 260)
    assert readings["noise"] == ["the GPU was throttled by heat", "another program was on the GPU"]


def test_what_a_card_does_not_offer_is_absent(card):
    card.used = card.millijoules = card.reasons = card.processes = None
    running = meters.Meters(os.getpid(), 1, "GPU-1")
    card.now = 100.0
    readings = running.readings(gpu_workers=1)
    assert readings["peak_gpu_bytes"] is readings["energy_joules"] is None
    assert readings["noise"] == []


def test_a_trial_too_short_for_the_counters_has_no_energy(card):
    running = meters.Meters(os.getpid(), 1, "GPU-1")
    card.millijoules, card.now = 5000, 0.1
    assert running.readings(gpu_workers=1)["energy_joules"] is None
