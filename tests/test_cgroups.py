"""Limits in made-up trees of control groups, laid out as Docker, Slurm and systemd do."""

import os
from dataclasses import dataclass
from types import SimpleNamespace

import joblib
import psutil
import pytest

import gpubench
from gpubench import cgroups, devices, doctor
from gpubench.errors import InputError
from gpubench.execute import environment, meters
from tests.execute.test_meters import write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the groups' names hold backslashes")

GIB = 2**30
V1_UNLIMITED = 9223372036854771712
OTHER_MOUNTS = "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
SCOPE = r"machine.slice/my\x2dbox.scope"


@dataclass(frozen=True)
class Layout:
    version: int
    group: str
    top: str = "/"
    """The group that is mounted, as the list of mounts writes it."""
    limited: str = ""
    """The folder below the mount that has the limits."""


LAYOUTS = {
    "v2 container": Layout(2, "/"),
    "v2 systemd scope": Layout(2, "/user.slice/run.scope", limited="user.slice/run.scope"),
    "v2 systemd slice": Layout(2, "/user.slice/run.scope", limited="user.slice"),
    "v2 slurm": Layout(2, "/slurm/job_7/step_0/user/task_0", limited="slurm/job_7"),
    "v2 odd names": Layout(2, f"/{SCOPE}/a:b c", "/" + SCOPE.replace("\\", r"\134"), "a:b c"),
    "v1 container": Layout(1, "/docker/4f2a", top="/docker/4f2a"),
    "v1 group in a container": Layout(1, "/docker/4f2a/inner", top="/docker/4f2a"),
    "v1 slurm": Layout(1, "/slurm/uid_9/job_7/step_0", limited="slurm/uid_9/job_7"),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The file system of a machine with 64 cores and 256 GiB."""
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))
    return tmp_path


def join(root, layout):
    if layout.version == 2:
        groups = f"0::{layout.group}\n"
        mounts = f"30 22 0:26 {layout.top} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
    else:
        # Beside a v2 hierarchy that has no controllers, as systemd sets it up.
        groups, mounts = "0::/\n", "30 22 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
        for name in ("cpuset", "cpu,cpuacct", "memory"):
            groups += f"3:{name}:{layout.group}\n"
            mounts += f"31 22 0:27 {layout.top} /sys/fs/cgroup/{name} ro - cgroup none rw,{name}\n"
    write(root, {"proc/self/cgroup": groups, "proc/self/mountinfo": OTHER_MOUNTS + mounts})


def limit(root, version, folder, cores=None, memory=None, throttled=0):
    allowed = cores and int(cores * 50_000)
    if version == 2:
        files = {
            f"./{folder}/cpu.max": f"{allowed or 'max'} 50000\n",
            f"./{folder}/cpu.stat": f"nr_throttled 4\nthrottled_usec {throttled * 10**6}\n",
            f"./{folder}/memory.max": f"{memory or 'max'}\n",
        }
    else:
        cpu = f"cpu,cpuacct/{folder}"
        files = {
            f"{cpu}/cpu.cfs_quota_us": f"{allowed or -1}\n",
            f"{cpu}/cpu.cfs_period_us": "50000\n",
            f"{cpu}/cpu.stat": f"nr_throttled 4\nthrottled_time {throttled * 10**9}\n",
            f"memory/{folder}/memory.limit_in_bytes": f"{memory or V1_UNLIMITED}\n",
        }
    write(root / "sys/fs/cgroup", files)


def usable():
    return devices.usable_cores(), devices.usable_memory() / GIB


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_limit_on_the_group_or_an_ancestor_is_seen_and_a_neighbours_is_not(root, layout):
    join(root, layout)
    limit(root, layout.version, layout.limited, cores=2.5, memory=4 * GIB, throttled=7)
    limit(root, layout.version, "neighbour", cores=1, memory=GIB, throttled=100)
    assert usable() == (3, 4)
    assert cgroups.throttled_seconds() == 7


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ((None, None), (None, None), (64, 256)),
        ((8, 2 * GIB), (0.5, 16 * GIB), (1, 2)),
        ((2, None), (4, 16 * GIB), (2, 16)),
        ((100, 512 * GIB), (None, None), (64, 256)),
    ],
)
def test_the_tightest_limit_counts(root, version, outer, inner, expected):
    join(root, Layout(version, "/outer/inner"))
    limit(root, version, "outer", *outer)
    limit(root, version, "outer/inner", *inner)
    assert usable() == expected


def test_a_v1_container_sees_the_memory_limit_of_its_hidden_parent(root):
    join(root, LAYOUTS["v1 container"])
    limit(root, 1, "")
    stat = f"rss 5\nhierarchical_memory_limit {2 * GIB}\nhierarchical_memsw_limit {8 * GIB}\n"
    write(root, {"sys/fs/cgroup/memory/memory.stat": stat})
    assert usable() == (64, 2)


@pytest.mark.parametrize("layout", [Layout(2, "/../other"), Layout(1, "/other", top="/docker/4f")])
def test_the_limits_of_a_mount_that_does_not_hold_the_process_are_ignored(root, layout):
    join(root, layout)
    limit(root, layout.version, "", cores=1, memory=GIB)
    assert usable() == (64, 256)


@pytest.mark.parametrize("content", [None, b"", b"\xff nonsense"])
def test_without_readable_control_groups_the_machine_is_the_limit(root, content):
    if content is not None:
        (root / "proc/self").mkdir(parents=True)
        for name in ("cgroup", "mountinfo"):
            (root / "proc/self" / name).write_bytes(content)
    assert usable() == (64, 256)
    assert cgroups.throttled_seconds() == 0


@pytest.mark.parametrize("name", ["v1 slurm", "v2 slurm"])
def test_a_trial_that_an_ancestors_quota_throttled_is_noisy(root, name):
    layout = LAYOUTS[name]
    join(root, layout)
    limit(root, layout.version, layout.limited, cores=1, throttled=700)
    disturbance = meters.CpuDisturbance(os.getpid(), 1, root)
    assert disturbance.notes(1000) == []
    limit(root, layout.version, layout.limited, cores=1, throttled=800)
    assert disturbance.notes(1000) == ["a CPU quota throttled it"]


def test_a_jobs_limits_reach_the_threads_the_record_the_doctor_and_the_readers(root):
    join(root, LAYOUTS["v2 slurm"])
    limit(root, 2, "slurm/job_7", cores=3, memory=GIB // 2)
    assert gpubench.make("rf").n_jobs == 3
    recorded = environment.of_run([])
    assert (recorded["cores"], recorded["memory_bytes"]) == (3, GIB // 2)
    assert any("3 usable cores, 0.5 GiB" in finding.detail for finding in doctor.machine())
    with pytest.raises(InputError, match=r"memory that this process may use is 0\.5 GiB"):
        gpubench.load("synthetic:200000x1000")
