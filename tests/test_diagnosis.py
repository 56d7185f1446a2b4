import subprocess
import sys
import sysconfig
from dataclasses import replace

import pynvml
import pytest

from gpubench import devices, diagnosis
from gpubench.diagnosis import CardFacts, Driver, HostFacts, Survey, Toolchain, TorchBuild
from gpubench.errors import InputError, UnavailableError

DESKTOP = HostFacts(card_on_bus=True, kernel_module=True)
DRIVER = Driver("580.65", (13, 0), (CardFacts("NVIDIA A10", 24 << 30, (8, 6)),))
TORCH = TorchBuild("2.14.1", (13, 0), finds_gpu=True, oldest_capability=(7, 5))
BLIND_TORCH = replace(TORCH, finds_gpu=False)
WORKING = Survey(DESKTOP, DRIVER, torch=TORCH)
TOOLS = Toolchain((8, 0), triton=True, c_compiler=True, python_headers=True, interpreting=False)


@pytest.mark.parametrize(
    ("facts", "cause", "fix"),
    [
        (Survey(HostFacts(False)), "no NVIDIA card", "needs one"),
        (Survey(HostFacts(False, in_container=True)), "no NVIDIA card", "--gpus all"),
        (Survey(DESKTOP, replace(DRIVER, cards=())), "no NVIDIA card", "needs one"),
        (Survey(HostFacts(True)), "has no driver", "nvidia.com/drivers"),
        (Survey(HostFacts(True, in_container=True)), "has no driver", "on the host"),
        (Survey(HostFacts(None)), "no NVIDIA driver", "if there is an NVIDIA card"),
        (Survey(replace(DESKTOP, in_container=True)), "started without the GPU", "--gpus all"),
        (Survey(DESKTOP, driver_error="version mismatch"), "version mismatch", "reboot"),
        (
            Survey(DESKTOP, replace(DRIVER, version="550.54", cuda=(12, 4)), torch=BLIND_TORCH),
            "driver 550.54 is too old",
            "update it",
        ),
        (replace(WORKING, torch=TorchBuild("2.14.1+cpu", None, False)), "CPU-only", "pytorch.org"),
        (
            replace(
                WORKING, driver=replace(DRIVER, cards=(CardFacts("GTX 1080", 8 << 30, (6, 1)),))
            ),
            "GTX 1080 is too old",
            "pytorch.org",
        ),
        (replace(WORKING, torch=BLIND_TORCH, visible_devices=""), "VISIBLE_DEVICES", "unset"),
        (replace(WORKING, torch=BLIND_TORCH), "cannot start CUDA", "torch.cuda.init"),
    ],
)
def test_each_cause_is_told_apart_with_its_fix(facts, cause, fix):
    problem = diagnosis.cuda_problem(facts)
    assert cause in problem.cause
    assert fix in problem.fix


@pytest.mark.parametrize(
    "facts",
    [WORKING, replace(WORKING, visible_devices="1"), replace(WORKING, host=HostFacts(False, True))],
)
def test_a_working_machine_has_no_problem_whatever_its_bus_shows(facts):
    assert diagnosis.cuda_problem(facts) is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"capability": (7, 5)}, "this card has 7.5"),
        ({"triton": False}, "not installed"),
        ({"interpreting": True}, "TRITON_INTERPRET"),
        ({"c_compiler": False}, "gcc"),
        ({"python_headers": False}, "python3-dev"),
    ],
)
def test_kernels_say_what_they_lack(change, words):
    assert diagnosis.kernel_problem(TOOLS) is None
    assert words in str(diagnosis.kernel_problem(replace(TOOLS, **change)))


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has no bus to read")
@pytest.mark.parametrize(
    ("vendor", "kind", "found"),
    [("0x10de", "0x030200", True), ("0x10de", "0x040300", False), ("0x8086", "0x030000", False)],
)
def test_only_nvidias_display_controllers_count_as_cards(tmp_path, vendor, kind, found):
    assert diagnosis.read_host(tmp_path) == HostFacts(card_on_bus=None)
    slot = tmp_path / "sys/bus/pci/devices/slot"
    slot.mkdir(parents=True)
    (slot / "vendor").write_text(f"{vendor}\n")
    (slot / "class").write_text(f"{kind}\n")
    (tmp_path / ".dockerenv").touch()
    assert diagnosis.read_host(tmp_path) == HostFacts(found, in_container=True)


@pytest.fixture
def nvml(monkeypatch):
    def unified_memory(handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    calls = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlSystemGetCudaDriverVersion": lambda: 12040,
        "nvmlSystemGetDriverVersion": lambda: "550.54",
        "nvmlDeviceGetCount": lambda: 1,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda handle: "GB10",
        "nvmlDeviceGetMemoryInfo": unified_memory,
        "nvmlDeviceGetCudaComputeCapability": lambda handle: (12, 1),
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, name, call)


def test_the_survey_reads_the_driver_through_nvml(nvml):
    facts = diagnosis.survey.__wrapped__()
    assert facts.driver == Driver("550.54", (12, 4), (CardFacts("GB10", None, (12, 1)),))
    assert facts.torch.version == sys.modules["torch"].__version__


@pytest.mark.parametrize("code", [pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_GPU_IS_LOST])
def test_a_card_that_cannot_be_opened_does_not_hide_the_others(nvml, monkeypatch, code):
    def handle(index):
        if index == 0:
            raise pynvml.NVMLError(code)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handle)
    assert diagnosis.survey.__wrapped__().driver_error == str(pynvml.NVMLError(code))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 3)
    assert len(diagnosis.survey.__wrapped__().driver.cards) == 2


def test_headers_are_sought_where_python_is_and_not_where_it_was_built(monkeypatch, tmp_path):
    variables = sysconfig.get_config_vars()
    monkeypatch.setitem(variables, "installed_base", str(tmp_path))
    monkeypatch.setitem(variables, "INCLUDEPY", str(tmp_path / "build"))
    assert not diagnosis._read_toolchain.__wrapped__((9, 0)).python_headers
    include = tmp_path / f"include/python{sysconfig.get_python_version()}"
    include.mkdir(parents=True)
    (include / "Python.h").touch()
    assert diagnosis._read_toolchain.__wrapped__((9, 0)).python_headers


def test_an_absent_device_is_refused_with_the_cause(monkeypatch):
    monkeypatch.setattr(diagnosis, "survey", lambda: Survey(HostFacts(True)))
    with pytest.raises(UnavailableError, match="has no driver"):
        devices.require("cuda")
    with pytest.raises(InputError, match="Did you mean 'cuda'"):
        devices.require("cude")


@pytest.mark.skipif(diagnosis.survey().driver is not None, reason="this machine has a driver")
def test_finding_no_card_does_not_import_torch():
    script = "import sys, gpubench.devices as d; d.unavailable('cuda'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pynvml" in modules
    assert "torch" not in modules
