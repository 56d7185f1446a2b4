"""The two ways to share a network's training between threads, and the choice between them."""

import math
from typing import Protocol

from gpubench.engines.neural.cpu import rounds, tasks
from gpubench.engines.neural.cpu.arena import TILE_ROWS
from gpubench.engines.neural.cpu.job import WORK_PER_CALL, TrainingJob
from gpubench.engines.neural.cpu.layout import MAX_TASK_ROWS, WORK_PER_THREAD, Sizes, plan
from gpubench.engines.neural.cpu.shallow_layout import ShallowLayout
from gpubench.engines.neural.cpu.source import as_floats, smallest_source
from gpubench.engines.neural.cpu.sparse import NOT_SPARSE, NonZeroRows, compress, density
from gpubench.engines.neural.model import Network
from gpubench.engines.neural.settings import Training
from gpubench.engines.padding import round_up
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_SPARSE_DENSITY = 0.3
"""Up to this, skipping zeros beats a dense product into a hidden layer,"""
_VERY_SPARSE_DENSITY = 0.05
"""and up to this, the narrow product into the logits too."""
_MAX_SLICED_ROWS = 1024
_MAX_SLICED_CLASSES = 128
_MAX_SLICED_VALUES = 1 << 24
"""Each share copies the whole batch and takes its whole softmax, so both must be small."""
_WORK_PER_SHARE = 150_000
"""Multiply-adds in a step's forward pass; with fewer, a thread costs more than it saves."""


class Program(Protocol):
    """A network in training, laid out for one of the kernels."""

    threads: int

    def work(self, job: TrainingJob, counters: Array, thread: int) -> int:
        """Enter the kernel, and say why it was left."""

    def network(self) -> Network: ...


def choose_program(network: Network, x: Array, training: Training, team: Team) -> Program:
    """The kernels round differently, so the choice must not depend on the threads."""
    architecture, batch_rows = network.architecture, training.batch_rows(len(x))
    if architecture.convolutions:
        return _ByRows(network, x, batch_rows, team, sparse=False)
    layers = len(network.weights)
    sparse = density(x) <= (_SPARSE_DENSITY if layers > 1 else _VERY_SPARSE_DENSITY)
    small = (
        batch_rows <= _MAX_SLICED_ROWS
        and architecture.n_classes <= _MAX_SLICED_CLASSES
        and batch_rows * x.shape[1] <= _MAX_SLICED_VALUES
    )
    if small and (layers == 2 or (layers == 1 and not sparse)):
        return _BySlices(network, x, batch_rows, team, sparse)
    return _ByRows(network, x, batch_rows, team, sparse)


class _BySlices:
    """For at most one hidden layer: the weights stay with their threads."""

    def __init__(
        self, network: Network, x: Array, batch_rows: int, team: Team, sparse: bool
    ) -> None:
        step_work = batch_rows * sum(weight.size for weight in network.weights)
        useful = max(1, min(team.size, step_work // _WORK_PER_SHARE))
        self._layout = ShallowLayout(network.architecture, batch_rows, useful)
        self._net = net = self._layout.allocate(network)
        blocks = net.blocks[: net.shares[0]["stop_block"]]
        self._source = (
            as_floats(x, _compress(x, blocks, team)) if sparse else smallest_source(x, team)
        )
        self.threads, self._budget = len(self._net.shares), max(1, WORK_PER_CALL // step_work)

    def work(self, job: TrainingJob, counters: Array, thread: int) -> int:
        return rounds.work(self._net, self._source, job, counters, thread, self._budget)

    def network(self) -> Network:
        return self._layout.unpack(self._net.weights)


class _ByRows:
    """For any network: each thread takes a few rows through all the layers."""

    def __init__(
        self, network: Network, x: Array, batch_rows: int, team: Team, sparse: bool
    ) -> None:
        architecture = network.architecture
        step_work = batch_rows * plan(architecture, Sizes(1, TILE_ROWS)).row_work
        useful = max(1, min(team.size, step_work // WORK_PER_THREAD))
        # A task sums its rows' gradients of a convolution, so its size must then be fixed.
        rows = TILE_ROWS
        if not architecture.convolutions:
            rows = min(round_up(math.ceil(batch_rows / (2 * useful)), TILE_ROWS), MAX_TASK_ROWS)
        self.threads = min(useful, math.ceil(batch_rows / rows))
        self._layout = plan(architecture, Sizes(self.threads, rows, batch_rows))
        self._net, self._x = self._layout.allocate(self._layout.pack(network)), x
        blocks = self._net.blocks[self._net.blocks["layer"] == 0]
        self._sparse = _compress(x, blocks, team) if sparse else NOT_SPARSE
        self._budget = len(self._net.blocks) * max(1, WORK_PER_CALL // step_work)

    def work(self, job: TrainingJob, counters: Array, thread: int) -> int:
        return tasks.work(self._net, self._x, self._sparse, job, counters, thread, self._budget)

    def network(self) -> Network:
        return self._layout.unpack(self._net.weights)


def _compress(x: Array, blocks: Array, team: Team) -> NonZeroRows:
    return compress(x, blocks["start"] + blocks["count"], team)
