"""What the harness sees from inside a fit: progress, transfers and checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from gpubench.execute.clock import Clock
from gpubench.execute.staging import Arrays
from gpubench.protocol import Array, Observer

_PROGRESS_INTERVAL = 0.25
_CHECKPOINTS_PER_EPOCH = 10


class TrialObserver(Observer):
    """Watches one trial. Make it just before the fit starts."""

    def __init__(
        self,
        clock: Clock,
        arrays: Arrays,
        target_accuracy: float | None,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self._clock, self._arrays, self._target = clock, arrays, target_accuracy
        self._on_progress = on_progress
        self._next_progress = 0.0
        self._transferring = False
        self.checkpoints_per_epoch = 0 if target_accuracy is None else _CHECKPOINTS_PER_EPOCH
        self.transfer_seconds: float | None = None
        self.checked = False
        """Whether the model offered a checkpoint, and so could have reached the target."""
        self.seconds_to_target: float | None = None
        self._start = clock.read()

    def progress(self, done: int, total: int) -> None:
        # Not the trial's clock: reading that would make the host wait for the device.
        if (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + _PROGRESS_INTERVAL
            self._on_progress(int(done), int(total))

    @contextmanager
    def transfer(self) -> Iterator[None]:
        if self._transferring:
            yield
            return
        self._transferring, start = True, self._clock.read()
        try:
            yield
        finally:
            self._transferring = False
        self.transfer_seconds = (self.transfer_seconds or 0.0) + self._clock.read() - start

    def checkpoint(self, epochs: float, predict: Callable[[Array], Array]) -> None:
        if self._target is None or self.seconds_to_target is not None:
            return
        self.checked = True
        with self._clock.paused():
            if np.mean(predict(self._arrays.x_test) == self._arrays.y_test) >= self._target:
                self.seconds_to_target = self._clock.read() - self._start
