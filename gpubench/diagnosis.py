"""Why CUDA does not work on this machine, and what fixes it.

`survey` gathers the facts and `cuda_problem` judges them, so every verdict can be tested anywhere.
"""

import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
_DRIVERS = "https://www.nvidia.com/drivers"
_OLDEST_FOR_KERNELS = (8, 0)
_TRITON_TRUE = ("1", "true", "on", "yes", "y")

Version = tuple[int, int]


@dataclass(frozen=True)
class CardFacts:
    name: str
    memory_bytes: int | None
    """None where the card shares the host's memory."""
    capability: Version


@dataclass(frozen=True)
class Driver:
    version: str
    cuda: Version
    """The newest CUDA that it runs."""
    cards: tuple[CardFacts, ...]


@dataclass(frozen=True)
class HostFacts:
    """What the operating system shows, with or without a driver."""

    card_on_bus: bool | None
    """None where the bus cannot be read."""
    in_container: bool = False
    kernel_module: bool = False
    """A container sees the host's module even when it was not given the GPU."""


@dataclass(frozen=True)
class TorchBuild:
    version: str
    cuda: Version | None
    finds_gpu: bool
    oldest_capability: Version = (0, 0)


@dataclass(frozen=True)
class Survey:
    host: HostFacts
    driver: Driver | None = None
    driver_error: str | None = None
    """What an installed driver said when it would not start."""
    visible_devices: str | None = None
    torch: TorchBuild | None = None
    """Looked at only where the driver lists a card: the import takes seconds."""


@dataclass(frozen=True)
class Toolchain:
    """What Triton needs to build a kernel for the card in use."""

    capability: Version
    triton: bool
    c_compiler: bool
    python_headers: bool
    interpreting: bool


@dataclass(frozen=True)
class Obstacle:
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


@cache
def survey() -> Survey:
    """The facts about this machine. Creates no CUDA context."""
    import pynvml

    host = read_host(Path("/"))
    try:
        driver = _read_driver()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return Survey(host)
    except pynvml.NVMLError as error:
        return Survey(host, driver_error=str(error))
    torch = _read_torch() if driver.cards else None
    return Survey(host, driver, None, os.environ.get("CUDA_VISIBLE_DEVICES"), torch)


def cuda_problem(facts: Survey) -> Obstacle | None:
    """The first thing that stands between this machine and CUDA, if any does."""
    if facts.driver_error:
        return Obstacle(
            f"the NVIDIA driver does not start ({facts.driver_error})",
            "restart the container" if facts.host.in_container else "reboot, or reinstall it",
        )
    if facts.driver is None:
        return _without_driver(facts.host)
    if not facts.driver.cards or facts.torch is None:
        return _without_card(facts.host)
    return _torch_problem(facts.torch, facts.driver, facts.visible_devices)


def kernel_problem(tools: Toolchain) -> Obstacle | None:
    """The first thing that keeps our Triton kernels off a working card, if any does."""
    if tools.capability < _OLDEST_FOR_KERNELS:
        return Obstacle(
            f"our kernels need compute capability {dotted(_OLDEST_FOR_KERNELS)} (Ampere), "
            f"and this card has {dotted(tools.capability)}",
            "use the cuml and torch back ends on it",
        )
    return triton_problem(tools)


def triton_problem(tools: Toolchain) -> Obstacle | None:
    """The first thing that keeps Triton from building any kernel, if any does."""
    if not tools.triton:
        return Obstacle("Triton is not installed", "it comes with torch's CUDA build for Linux")
    if tools.interpreting:
        return Obstacle("TRITON_INTERPRET would run the kernels on the CPU", "unset it")
    if not (tools.c_compiler and tools.python_headers):
        return Obstacle(
            "Triton needs a C compiler and Python's headers",
            "install them, such as with `apt install gcc python3-dev`",
        )
    return None


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _without_driver(host: HostFacts) -> Obstacle:
    if host.in_container and host.kernel_module:
        return Obstacle(
            "this container was started without the GPU",
            "add `--gpus all` to `docker run` (the host needs the NVIDIA Container Toolkit)",
        )
    if host.card_on_bus:
        where = " on the host, then use `docker run --gpus all`" if host.in_container else ""
        return Obstacle("the NVIDIA card has no driver", f"install one from {_DRIVERS}{where}")
    if host.card_on_bus is None and not host.in_container:
        return Obstacle(
            "no NVIDIA driver is installed",
            f"if there is an NVIDIA card, install one from {_DRIVERS}",
        )
    return _without_card(host)


def _without_card(host: HostFacts) -> Obstacle:
    # Docker Desktop's virtual machine hides the card from a container that did not ask for it.
    hint = "if the host has one, add `--gpus all` to `docker run`"
    return Obstacle("no NVIDIA card was found", hint if host.in_container else "CUDA needs one")


def _torch_problem(torch: TorchBuild, driver: Driver, visible: str | None) -> Obstacle | None:
    card = max(driver.cards, key=lambda card: card.capability)
    choose = "install a build for it from https://pytorch.org/get-started"
    if torch.cuda is None:
        return Obstacle(f"torch {torch.version} is a CPU-only build, beside {card.name}", choose)
    if torch.finds_gpu:
        if card.capability < torch.oldest_capability:
            return Obstacle(f"{card.name} is too old for torch {torch.version}", choose)
        return None
    # Within a major version of CUDA, an older driver runs a newer build.
    if driver.cuda[0] < torch.cuda[0]:
        return Obstacle(
            f"driver {driver.version} is too old: it runs CUDA {dotted(driver.cuda)}, "
            f"and torch {torch.version} needs {torch.cuda[0]}",
            f"update it from {_DRIVERS}, or {choose}",
        )
    if visible is not None:
        return Obstacle("CUDA_VISIBLE_DEVICES hides every card", "unset it")
    return Obstacle(
        f"torch {torch.version} cannot start CUDA on {card.name}",
        '`python -c "import torch; torch.cuda.init()"` shows why',
    )


def read_host(root: Path) -> HostFacts:
    """What the file system under `root` says about the hardware."""
    if sys.platform == "darwin":
        return HostFacts(card_on_bus=False)
    bus = root / "sys/bus/pci/devices"
    return HostFacts(
        card_on_bus=any(map(_is_nvidia_card, bus.iterdir())) if bus.is_dir() else None,
        in_container=(root / ".dockerenv").exists() or (root / "run/.containerenv").exists(),
        kernel_module=(root / "sys/module/nvidia").exists(),
    )


def read_toolchain() -> Toolchain:
    """For the current card. Needs a working CUDA device."""
    import torch

    return _read_toolchain(torch.cuda.get_device_capability())


@cache
def _read_toolchain(capability: Version) -> Toolchain:
    return Toolchain(
        capability=capability,
        triton=find_spec("triton") is not None,
        c_compiler="CC" in os.environ or any(map(shutil.which, ("gcc", "clang"))),
        # Where Triton looks. The build's own record, INCLUDEPY, is wrong for a relocated Python.
        python_headers=Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists(),
        interpreting=os.environ.get("TRITON_INTERPRET", "").lower() in _TRITON_TRUE,
    )


def _is_nvidia_card(slot: Path) -> bool:
    vendor, kind = ((slot / name).read_text("ascii") for name in ("vendor", "class"))
    return vendor.startswith(_NVIDIA_VENDOR) and kind.startswith(_DISPLAY_CLASS)


def _read_driver() -> Driver:
    import pynvml

    pynvml.nvmlInit()
    try:
        cuda = pynvml.nvmlSystemGetCudaDriverVersion()
        cards = tuple(_read_cards())
        return Driver(pynvml.nvmlSystemGetDriverVersion(), (cuda // 1000, cuda % 1000 // 10), cards)
    finally:
        pynvml.nvmlShutdown()


def _read_cards() -> list[CardFacts]:
    """NVML also counts cards that are broken, or that a batch system gave to another job."""
    import pynvml

    cards, errors = [], []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            cards.append(_read_card(index))
        except pynvml.NVMLError as error:
            errors.append(error)
    if errors and not cards:
        raise errors[0]
    return cards


def _read_card(index: int) -> CardFacts:
    import pynvml

    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle).total
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_NoPermission):
        memory = None  # unified memory, or one slice of a partitioned card
    capability = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    return CardFacts(pynvml.nvmlDeviceGetName(handle), memory, capability)


def _read_torch() -> TorchBuild:
    import torch

    if torch.version.cuda is None:
        return TorchBuild(torch.__version__, cuda=None, finds_gpu=False)
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    built_for = (int(arch.split("_")[1].rstrip("af")) for arch in torch.cuda.get_arch_list())
    oldest = divmod(min(built_for, default=0), 10)
    return TorchBuild(torch.__version__, (major, minor), torch.cuda.is_available(), oldest)
