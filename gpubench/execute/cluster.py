"""Runs groups on the workers of a Dask cluster. Only this side, the client, stores trials.

A group's trials come back together, so those that are compared always share a machine, and a
group that is lost half way has stored nothing.
"""

import os
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import cloudpickle
import dask.config
from distributed import Client, KilledWorker, Status, get_worker

from gpubench import __version__, devices
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.execute import environment
from gpubench.execute.listener import Listener
from gpubench.execute.nodes import ClusterNode, devices_of, free_node
from gpubench.execute.runner import run_group, skipped
from gpubench.plan.jobs import Group, Method
from gpubench.results.schema import Trial

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
MAX_LOSSES = 3
"""A group that has lost this many workers is taken to be the cause."""
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class _Running:
    number: int
    node: ClusterNode
    future: Any


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give its address, as tcp://HOST:8786."
        ) from None
    with closing(client):
        try:
            yield Cluster(client)
        except ConnectionError as error:  # Once trials are being stored, the run reports it.
            raise InputError(f"The run could not be planned: {error}.") from None


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._nodes: dict[str, ClusterNode] = {}
        self._data: dict[str, Any] = {}
        """By worker, its copy of the data."""
        self._paused_since: dict[str, float] = {}
        deadline = time.monotonic() + CONNECT_SECONDS
        while not self._refresh():
            if time.monotonic() > deadline:
                raise InputError("The cluster has no workers. Start some with `dask worker`.")
            time.sleep(_POLL_SECONDS)
        self.cores = min(node.cores for node in self._nodes.values())

    def call(self, function: Callable[..., Any], data: Dataset | None = None) -> Any:
        """Call it on the best-equipped worker, since the client may lack GPUs and libraries."""
        for _ in range(MAX_LOSSES):
            if not self._refresh():
                break
            node = min(self._nodes.values(), key=lambda node: (-len(node.devices), node.machine))
            try:
                future = self._submit(node, function, data)
                while not future.done() and self._refresh().get(node.address) is node:
                    time.sleep(_POLL_SECONDS)
                if future.done():
                    return future.result(timeout=WORKER_WAIT_SECONDS)
            except (CancelledError, KilledWorker, ConnectionError, TimeoutError):
                continue
        raise InputError("The cluster lost its workers while the run was being planned.")

    def run(
        self, groups: Sequence[Group], data: Dataset, method: Method, listener: Listener
    ) -> Iterator[Trial]:
        waiting, running = list(range(len(groups))), list[_Running]()
        losses, last_busy = Counter[int](), time.monotonic()
        while waiting or running:
            self._refresh()
            for attempt in [attempt for attempt in running if self._is_over(attempt)]:
                running.remove(attempt)
                if (trials := self._collect(attempt, groups[attempt.number])) is not None:
                    yield from trials
                    continue
                losses[attempt.number] += 1
                if losses[attempt.number] < MAX_LOSSES:
                    waiting.insert(0, attempt.number)
                else:
                    reason = f"{MAX_LOSSES} workers of the cluster were lost while they ran it"
                    yield from _failed(groups[attempt.number], reason)
            while (start := self._next(groups, waiting, running)) is not None:
                number, node = start
                listener.stage(groups[number][0].job.case, f"on {node.address}")
                work = partial(_run_on_worker, groups[number], method)
                try:
                    future = self._submit(node, work, data)
                except ConnectionError:
                    break
                waiting.remove(number)
                running.append(_Running(number, node, future))
            if running:
                last_busy = time.monotonic()
            elif waiting and time.monotonic() - last_busy > WORKER_WAIT_SECONDS:
                needs = " and ".join(sorted(devices_of(groups[waiting[0]]))) or "anything"
                raise ConnectionError(f"the cluster has no worker left that can run on {needs}")
            time.sleep(_POLL_SECONDS)

    def _next(
        self, groups: Sequence[Group], waiting: Sequence[int], running: Sequence[_Running]
    ) -> tuple[int, ClusterNode] | None:
        busy = [(attempt.node, groups[attempt.number]) for attempt in running]
        # Of two workers on one machine, use the one that has the data already.
        nodes = sorted(self._nodes.values(), key=lambda node: node.address not in self._data)
        # Groups with the same devices are alike here, so only the first of each kind is tried.
        kinds = {frozenset(devices_of(groups[number])): number for number in reversed(waiting)}
        for number in sorted(kinds.values()):
            if node := free_node(groups[number], nodes, busy):
                return number, node
        return None

    def _submit(self, node: ClusterNode, function: Callable[..., Any], data: Dataset | None) -> Any:
        """The data is sent once, and then stays on the worker."""
        arguments = [] if data is None else [self._copy(data, node)]
        # As bytes, which the scheduler passes on without needing gpubench or a user's library.
        task = cloudpickle.dumps(function)
        key = f"gpubench-{uuid4()}"
        return self._client.submit(
            lambda task, *rest: pickle.loads(task)(*rest),
            task,
            *arguments,
            key=key,
            workers=[node.address],
        )

    def _copy(self, data: Dataset, node: ClusterNode) -> Any:
        if node.address not in self._data:
            try:
                self._data[node.address] = self._client.scatter(
                    data, workers=[node.address], hash=False, timeout=CONNECT_SECONDS
                )
            except (OSError, KeyError) as error:
                raise ConnectionError(f"{node.address} did not take the data") from error
        return self._data[node.address]

    def _refresh(self) -> dict[str, ClusterNode]:
        """Forget the workers that have gone, and survey those that have joined."""
        try:
            present = set(self._client.nthreads())
            running = set(self._client.sync(self._client.scheduler.ncores_running))
        except (OSError, RuntimeError, AttributeError) as error:  # A closed client has none.
            raise ConnectionError("the cluster's scheduler has gone") from error
        self._refuse_paused(present - running)
        for address in self._nodes.keys() - present:
            self._forget(address)
        if new := sorted(present - self._nodes.keys()):
            surveys = self._client.run(_survey, __version__, workers=new, on_error="return")
            for address, survey in sorted(surveys.items()):
                if isinstance(survey, ClusterNode):
                    self._nodes[address] = replace(survey, address=address)
                elif not isinstance(survey, OSError):  # It has just gone.
                    raise InputError(
                        f"The worker {address} cannot run gpubench {__version__}: {survey}. "
                        "Install the same version on every machine."
                    )
        return self._nodes

    def _refuse_paused(self, paused: set[str]) -> None:
        """Dask pauses a worker near its memory limit, and its tasks then wait for ever."""
        now = time.monotonic()
        self._paused_since = {address: self._paused_since.get(address, now) for address in paused}
        for address, since in self._paused_since.items():
            if now - since > CONNECT_SECONDS:
                raise ConnectionError(
                    f"Dask has paused the worker {address} at its memory limit; "
                    "start it with --memory-limit 0"
                )

    def _forget(self, address: str) -> None:
        self._nodes.pop(address, None)
        self._data.pop(address, None)

    def _is_over(self, attempt: _Running) -> bool:
        return attempt.future.done() or self._nodes.get(attempt.node.address) is not attempt.node

    def _collect(self, attempt: _Running, group: Group) -> list[Trial] | None:
        """The group's trials, or None if its worker was lost."""
        future = attempt.future
        error = future.exception() if future.status == "error" else None
        if not isinstance(error, CancelledError | KilledWorker | None):
            return _failed(group, f"{attempt.node.address}: {type(error).__name__}: {error}")
        if future.status == "finished":
            # A connection that breaks now is no fault of the cases, and must not be stored as one.
            with suppress(CancelledError, OSError):
                return list(future.result(timeout=WORKER_WAIT_SECONDS))
        future.cancel()
        self._forget(attempt.node.address)
        return None


def _failed(group: Group, reason: str) -> list[Trial]:
    reason = environment.without_home(reason)
    return [
        skipped(task) if task.job.skip else Trial(task.job.case, task.repeats[0], "failed", reason)
        for task in group
    ]


def _survey(version: str) -> ClusterNode:
    if version != __version__:
        raise InputError(f"it has {__version__}")
    machine = environment.of_run([])
    return ClusterNode(
        address="",
        machine=machine["machine"],
        cores=machine["cores"],
        devices=tuple(name for name in devices.DEVICES if not devices.unavailable(name)),
        gpu=os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip(),
    )


def _drop_nannys_trimming() -> None:
    """Dask's nanny has glibc return memory at once, and a case would take that for a user's wish.

    This process has read the variable already, so only the cases' workers see the change.
    """
    name = "MALLOC_TRIM_THRESHOLD_"
    nannys = dask.config.get("distributed.nanny.pre-spawn-environ").get(name)
    if os.environ.get(name) == str(nannys):
        del os.environ[name]


def _run_on_worker(group: Group, method: Method, data: Dataset) -> list[Trial]:
    worker = get_worker()
    key = worker.get_current_task()
    _drop_nannys_trimming()

    class UntilCancelled(Listener):
        """Dask cannot stop a running task, which would then slow the group's next attempt."""

        def tick(self) -> None:
            leaving = worker.status in (Status.closing, Status.closed)
            if leaving or worker.state.tasks[key].state == "cancelled":
                raise CancelledError

    return [
        replace(trial, environment={**trial.environment, "worker": str(worker.name)})
        for trial in run_group(group, data, method, UntilCancelled())
    ]
