"""The one clock behind every time that gpubench reports."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from gpubench import devices

T = TypeVar("T")


class Clock:
    """Wall-clock time that waits for the device, and that can be paused."""

    def __init__(
        self,
        device: str = "cpu",
        *,
        now: Callable[[], float] = time.perf_counter,
        synchronize: Callable[[str], None] = devices.synchronize,
    ) -> None:
        self._device = device
        self._now = now
        self._synchronize = synchronize
        self._paused_at: float | None = None
        self.paused_seconds = 0.0

    def read(self) -> float:
        """Seconds since an arbitrary start, less the pauses, once the device has no work left."""
        if self._paused_at is not None:
            return self._paused_at - self.paused_seconds
        return self._settled_now() - self.paused_seconds

    def measure(self, call: Callable[[], T]) -> tuple[T, float]:
        """The result of `call` and its seconds, with the work it queued and none queued before."""
        start = self.read()
        result = call()
        return result, self.read() - start

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave this block, and the work that it queues on the device, off the clock."""
        if self._paused_at is not None:
            yield
            return
        self._paused_at = self._settled_now()
        try:
            yield
        finally:
            self.paused_seconds += self._settled_now() - self._paused_at
            self._paused_at = None

    def _settled_now(self) -> float:
        self._synchronize(self._device)
        return self._now()
