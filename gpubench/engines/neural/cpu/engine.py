"""Fitting on the CPU: drives the threads through a training kernel."""

import time

import numpy as np

from gpubench.arrays import read_only
from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.cpu.inference import best_classes, logits
from gpubench.engines.neural.cpu.job import (
    COUNTER_STRIDE,
    DONE,
    STALLED,
    WORK_PER_CALL,
    TrainingJob,
    encode_options,
)
from gpubench.engines.neural.cpu.programs import choose_program
from gpubench.engines.neural.cpu.warp import NO_WARPS
from gpubench.engines.neural.epochs import History, Steps, step_scalars, train
from gpubench.engines.neural.model import Network
from gpubench.engines.neural.settings import Training
from gpubench.engines.simd import LANES
from gpubench.engines.threads import Team
from gpubench.protocol import Array, Observer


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
        trainer = _CpuTrainer(network, read_only(x), labels, training, seed, team)
        history = train(trainer, len(x), training, seed, observer)
    return trainer.network(), history


class _CpuTrainer:
    def __init__(
        self, network: Network, x: Array, labels: Array, training: Training, seed: int, team: Team
    ) -> None:
        architecture, batch_rows = network.architecture, training.batch_rows(len(x))
        self._program = choose_program(network, x, training, team)
        self._options = encode_options(training, batch_rows, architecture.layers.dropout, seed)
        self._labels, self._training, self._team = labels, training, team
        self._warps = Warps(architecture, seed) if architecture.layers.warped else None
        self._image_shape = architecture.input_shape
        self._rows_seen = 0
        self._loss = self._right = 0.0

    def run(self, steps: Steps) -> None:
        count, threads = len(steps.rows), self._program.threads
        labels = np.zeros(count + LANES, np.int32)
        self._labels.take(steps.rows, out=labels[:count], mode="clip")
        job = TrainingJob(
            steps.rows,
            labels,
            self._warps.draw(count) if self._warps else NO_WARPS,
            self._image_shape,
            step_scalars(steps, self._training),
            self._rows_seen,
            np.empty(count, np.float32),
            np.empty(count, np.int32),
            self._options,
        )
        counters = np.zeros(2 * threads * COUNTER_STRIDE, np.int64)
        self._team.split(
            lambda thread, _: self._work(job, counters, thread), threads, WORK_PER_CALL
        )
        self._rows_seen += count
        self._loss += float(job.losses.sum(dtype=np.float64))
        self._right += float(np.count_nonzero(job.right))

    def _work(self, job: TrainingJob, counters: Array, thread: int) -> None:
        try:
            while (outcome := self._program.work(job, counters, thread)) != DONE:
                if outcome == STALLED:
                    time.sleep(0)  # The thread that we wait for may need this core.
        except BaseException:
            counters.fill(2**62)  # Past the last task, which stops the other threads.
            raise

    def take_totals(self) -> tuple[float, float]:
        totals, self._loss, self._right = (self._loss, self._right), 0.0, 0.0
        return totals

    def predict(self, x: Array) -> Array:
        rows = np.ascontiguousarray(x, np.float32)
        return best_classes(logits(self.network(), rows, self._team.size))

    def network(self) -> Network:
        return self._program.network()
