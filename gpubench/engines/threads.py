"""Threads for kernels that release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many elementary operations, waking a thread costs more than it saves.
_WORK_PER_THREAD = 200_000


class Team:
    """The threads of one fit or prediction. None starts until there is work for two."""

    def __init__(self, size: int) -> None:
        self.size = size

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results in order, each as soon as it is ready."""
        if min(self.size, len(items)) <= 1:
            return map(function, items)
        return self._pool.map(function, items)

    def split(self, function: Callable[[int, int], Result], count: int, work: int) -> list[Result]:
        """Call `function(start, stop)` on shares of range(count), which takes `work` operations."""
        shares = max(1, min(self.size, count, work // _WORK_PER_THREAD))
        own, *others = pairwise(count * share // shares for share in range(shares + 1))
        pending = [self._pool.submit(function, *bounds) for bounds in others]
        return [function(*own), *(future.result() for future in pending)]
