"""Threads for kernels that release the GIL, and the way that Ctrl-C reaches them.

Python raises KeyboardInterrupt only in the main thread, and only between calls to compiled code.
So no call lasts long, and a team that is left by an exception tells its other threads to stop.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in elementary operations, of about a nanosecond each.
_WORK_PER_THREAD = 200_000
"""Below this, waking a thread costs more than it saves."""
_WORK_PER_CALL = 40_000_000
_WAIT_SECONDS = 0.1


class Team:
    """The threads of one fit or prediction. None starts until there is work for it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.stop_flag = bytearray(8)
        """Set once the work is abandoned. A kernel that cannot return often reads it as int64."""

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.stop_flag[0] = failure is not None
        if "_pool" in vars(self):
            self._pool.shutdown(wait=failure is None, cancel_futures=True)

    def alone(self) -> "Team":
        """A team of the calling thread only, which stops when this one does."""
        single = Team(1)
        single.stop_flag = self.stop_flag
        return single

    def raise_if_stopped(self) -> None:
        if self.stop_flag[0]:
            raise CancelledError

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], work_each: int = 0
    ) -> Iterator[Result]:
        """The results in order, each as soon as it is ready.

        Give `work_each` if an item is one call to a kernel that watches `stop_flag`. A long one
        then never runs in the calling thread, which stays free to notice Ctrl-C.
        """
        if min(self.size, len(items)) <= 1 and work_each <= _WORK_PER_CALL:
            return map(function, items)
        return _results([self._pool.submit(function, item) for item in items])

    def split(self, function: Callable[[int, int], Result], count: int, work: int) -> list[Result]:
        """Call `function(start, stop)` on runs of range(count), which takes `work` operations."""
        shares = max(1, min(self.size, count, work // _WORK_PER_THREAD))
        calls = max(1, min(count // shares, work // shares // _WORK_PER_CALL))

        def run_share(start: int, stop: int) -> list[Result]:
            results = []
            for bounds in _even_runs(start, stop, calls):
                self.raise_if_stopped()
                results.append(function(*bounds))
            return results

        if shares == 1:
            return run_share(0, count)
        own, *others = _even_runs(0, count, shares)
        pending = [self._pool.submit(run_share, *bounds) for bounds in others]
        return run_share(*own) + [result for share in _results(pending) for result in share]


def call_aside(function: Callable[[], Result]) -> Result:
    """Wait for `function` in another thread. Ctrl-C ends the wait, and lets the function finish."""
    with Team(1) as team:
        return next(team.map(lambda _: function(), [None], work_each=_WORK_PER_CALL + 1))


def _even_runs(start: int, stop: int, count: int) -> Iterator[tuple[int, int]]:
    return pairwise([start + (stop - start) * run // count for run in range(count + 1)])


def _results(futures: list[Future[Result]]) -> Iterator[Result]:
    futures.reverse()
    while futures:
        future = futures.pop()  # So that a result is freed once the caller has done with it.
        while not future.done():
            # On Windows, Ctrl-C does not end a wait that has no time limit.
            with suppress(TimeoutError):
                future.exception(_WAIT_SECONDS)
        yield future.result()
