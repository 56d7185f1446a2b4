"""Fitting and predicting on the CPU: sizes the tasks, and drives the threads."""

import math
import time
from weakref import WeakKeyDictionary

import numpy as np

from gpubench.arrays import read_only
from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.cpu import tasks
from gpubench.engines.neural.cpu.job import Job, encode_options
from gpubench.engines.neural.cpu.layout import LINE, TILE_ROWS, WORK_PER_THREAD, Sizes, plan
from gpubench.engines.neural.cpu.sparse import NOT_SPARSE, compress, is_sparse
from gpubench.engines.neural.cpu.warp import NO_WARPS
from gpubench.engines.neural.epochs import History, Steps, step_scalars, train
from gpubench.engines.neural.model import Architecture, Network
from gpubench.engines.neural.settings import Training
from gpubench.engines.padding import round_up
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer

_PREDICT_WORK_PER_OPERATION = 100
"""`Team` counts scalar operations, and a vector kernel does about so many in the time of one."""
_WORK_PER_CALL = 10**10
"""The kernel returns after about so many multiply-adds, which lets Ctrl-C through."""
_MAX_TASK_ROWS = 32

_packed: WeakKeyDictionary[Network, Array] = WeakKeyDictionary()
"""Packing would cost a single-row prediction more than the arithmetic does."""


def fit(
    network: Network,
    x: Array,
    labels: Array,
    training: Training,
    seed: int,
    threads: int,
    observer: Observer,
) -> tuple[Network, History]:
    with Team(threads) as team:
        trainer = _Trainer(network, read_only(x), labels, training, seed, team)
        history = train(trainer, len(x), training, seed, observer)
    return trainer.network(), history


def logits(network: Network, x: Array, threads: int) -> Array:
    """If a value of `x` is not finite, neither are some of the logits."""
    architecture, x = network.architecture, read_only(x)
    many_rows = len(x) > TILE_ROWS and not architecture.convolutions
    layout = plan(architecture, Sizes(1, _MAX_TASK_ROWS if many_rows else TILE_ROWS))
    if network not in _packed:
        _packed[network] = layout.pack(network)
    weights, out = _packed[network], np.empty((len(x), architecture.n_classes), np.float32)

    def fill(start: int, stop: int) -> None:
        net, chunk = layout.allocate(weights), max(_WORK_PER_CALL // layout.row_work, TILE_ROWS)
        for first in range(start, stop, chunk):
            rows = slice(first, min(first + chunk, stop))
            tasks.infer(net, x[rows], out[rows])

    with Team(threads) as team:
        team.split(fill, len(x), len(x) * layout.row_work // _PREDICT_WORK_PER_OPERATION)
    return out


class _Trainer:
    def __init__(
        self, network: Network, x: Array, labels: Array, training: Training, seed: int, team: Team
    ) -> None:
        architecture, batch_rows = network.architecture, training.batch_rows(len(x))
        sparse = not architecture.convolutions and is_sparse(x)
        step_work = batch_rows * plan(architecture, Sizes(1, TILE_ROWS)).row_work
        threads = max(1, min(team.size, step_work // WORK_PER_THREAD))
        sizes = _sizes(architecture, batch_rows, threads, sparse)
        self._threads, self._layout = sizes.threads, plan(architecture, sizes)
        self._net = self._layout.allocate(self._layout.pack(network))
        self._blocks = self._layout.blocks
        block = x.shape[1] + 1 if sizes.first_by_task else int(self._blocks[0]["stop"])
        self._sparse = compress(x, block) if sparse else NOT_SPARSE
        self._options = encode_options(training, batch_rows, architecture.layers.dropout, seed)
        self._budget = len(self._blocks) * max(1, _WORK_PER_CALL // step_work)
        self._x, self._labels, self._training, self._team = x, labels, training, team
        self._warps = Warps(architecture, seed) if architecture.layers.warped else None
        self._image_shape = architecture.input_shape
        self._rows_seen = 0
        self._loss = self._right = 0.0

    def run(self, steps: Steps) -> None:
        count = len(steps.rows)
        job = Job(
            steps.rows,
            self._labels[steps.rows],
            self._warps.draw(count) if self._warps else NO_WARPS,
            self._image_shape,
            step_scalars(steps, self._training),
            self._rows_seen,
            np.empty(count, np.float32),
            np.empty(count, np.bool_),
            self._blocks,
            self._options,
        )
        counters = np.zeros(tasks.FINISHED + 1, np.int64)
        self._team.split(
            lambda thread, _: self._work(job, counters, thread), self._threads, _WORK_PER_CALL
        )
        self._rows_seen += count
        self._loss += float(job.losses.sum(dtype=np.float64))
        self._right += float(np.count_nonzero(job.right))

    def _work(self, job: Job, counters: Array, thread: int) -> None:
        arguments = (self._net, self._x, self._sparse, job, counters, thread, self._budget)
        try:
            while (outcome := tasks.work(*arguments)) != tasks.DONE:
                if outcome == tasks.STALLED:
                    time.sleep(0)  # The thread that we wait for may need this core.
        except BaseException:
            counters[tasks.CLAIMED] = 2**62  # Past the last task, which stops the other threads.
            raise

    def take_totals(self) -> tuple[float, float]:
        totals, self._loss, self._right = (self._loss, self._right), 0.0, 0.0
        return totals

    def predict(self, x: Array) -> Array:
        rows = np.ascontiguousarray(x, np.float32)
        indices: Array = logits(self.network(), rows, self._team.size).argmax(1)
        return indices

    def network(self) -> Network:
        return self._layout.unpack(self._net.weights)


def _sizes(architecture: Architecture, batch_rows: int, threads: int, sparse: bool) -> Sizes:
    """Where a task sums its rows' gradients, its size must not depend on the threads."""
    # Such a gradient is small enough to stay in one core's cache, beside the rows that made it.
    inputs, outputs = architecture.weight_shapes[0][-2:]
    first_by_task = sparse and outputs <= LINE and inputs <= 1024
    if architecture.convolutions:
        rows = TILE_ROWS
    elif first_by_task:
        rows = 2 * _MAX_TASK_ROWS
    else:
        rows = min(round_up(math.ceil(batch_rows / (2 * threads)), TILE_ROWS), _MAX_TASK_ROWS)
    return Sizes(min(threads, math.ceil(batch_rows / rows)), rows, batch_rows, first_by_task)
