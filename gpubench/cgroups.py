"""The limits that Linux's control groups put on this process: a container's, Slurm's or systemd's.

A process belongs to one group in each hierarchy: the single one of cgroup v2, and one for each
controller of v1. A machine may have both kinds. A limit on any ancestor of a group binds it too.
Where there are no control groups, as on other systems, there are no limits.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")

_UNIFIED = ""
"""cgroup v2, which /proc/self/cgroup lists with no controller's name."""


def cpu_quota() -> float | None:
    """How many cores' worth of time the tightest quota allows, such as 1.5."""
    quotas = []
    for group in _groups(ROOT, "cpu"):
        # Both versions give the time allowed and then its period. No limit is "max" or -1.
        setting = _read(group / "cpu.max") or " ".join(
            _read(group / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        )
        if found := re.match(r"([1-9]\d*)\s+([1-9]\d*)", setting):
            quotas.append(int(found[1]) / int(found[2]))
    return min(quotas, default=None)


def throttled_seconds() -> float:
    """A running total of the time for which quotas have held the process's groups back."""
    microseconds = sum(_numbers("cpu", "cpu.stat", "throttled_usec "))
    nanoseconds = sum(_numbers("cpu", "cpu.stat", "throttled_time "))  # v1
    return microseconds / 1e6 + nanoseconds / 1e9


def memory_limit() -> int | None:
    """The tightest limit in bytes. For no limit, v1 gives a number beyond any machine's memory."""
    limits = [
        *_numbers("memory", "memory.max"),
        *_numbers("memory", "memory.limit_in_bytes"),
        # v1 also tells of the ancestors that a container cannot see.
        *_numbers("memory", "memory.stat", "hierarchical_memory_limit "),
    ]
    return min(limits, default=None)


def _numbers(controller: str, file: str, key: str = "") -> Iterator[int]:
    """The number after `key` in `file`, from each of the process's groups that has one."""
    for group in _groups(ROOT, controller):
        if found := re.search(rf"^{key}(\d+)$", _read(group / file), re.MULTILINE):
            yield int(found[1])


@cache
def _groups(root: Path, controller: str) -> tuple[Path, ...]:
    """The folders of the process's group under `controller`, and of the ancestors in sight."""
    memberships = {
        name: PurePosixPath(group)
        for names, group in re.findall(r"(?m)^\d+:(.*?):(.*)$", _read(root / "proc/self/cgroup"))
        for name in names.split(",")
    }
    # A controller that v1 has taken is absent from v2.
    hierarchy = controller if controller in memberships else _UNIFIED
    group = memberships.get(hierarchy)
    views = []
    for top, mount_point in _mounts(root, hierarchy):
        # ".." leads out of the cgroup namespace, to a group that no mount inside it shows.
        if group and group.is_relative_to(top) and ".." not in group.relative_to(top).parts:
            below = group.relative_to(top)
            views.append(tuple(mount_point / level for level in (below, *below.parents)))
    return max(views, key=len, default=())


def _mounts(root: Path, hierarchy: str) -> Iterator[tuple[str, Path]]:
    """Each mount of a hierarchy: the group at its top, often a container's own, and its folder."""
    pattern = r"(?m)^(?:\S+ ){3}(\S+) /(\S*) .* - (cgroup2?) \S* (\S+)$"
    for top, folder, kind, options in re.findall(pattern, _read(root / "proc/self/mountinfo")):
        if hierarchy in (options.split(",") if kind == "cgroup" else [_UNIFIED]):
            yield _unescaped(top), root / _unescaped(folder)


def _unescaped(path: str) -> str:
    """The list of mounts writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda digits: chr(int(digits[1], 8)), path)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
