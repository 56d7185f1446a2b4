"""Which worker of a cluster may take a group, so that no two timed cases share hardware."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gpubench.plan.jobs import Group


@dataclass(frozen=True)
class ClusterNode:
    """A worker of the cluster."""

    address: str
    machine: str
    cores: int
    devices: tuple[str, ...]
    gpu: str
    """Which of its machine's GPUs it uses."""


def devices_of(group: Group) -> set[str]:
    return {task.job.case.device for task in group if not task.job.skip}


def can_run(node: ClusterNode, group: Group) -> bool:
    return devices_of(group) <= set(node.devices)


def free_node(
    group: Group, nodes: Iterable[ClusterNode], running: Collection[tuple[ClusterNode, Group]]
) -> ClusterNode | None:
    """The first of `nodes` that can start `group` now.

    A group with a CPU case has its machine to itself. Others need only their GPU.
    """

    def clashes(node: ClusterNode, other: ClusterNode, its_group: Group) -> bool:
        on_gpus_alone = devices_of(group) == devices_of(its_group) == {"cuda"}
        return node.machine == other.machine and (node.gpu == other.gpu or not on_gpus_alone)

    for node in nodes:
        if can_run(node, group) and not any(clashes(node, *busy) for busy in running):
            return node
    return None
