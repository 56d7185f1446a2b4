"""How far apart the machine's cores are just now.

The host of a virtual machine moves its cores between chiplets, for seconds or minutes at a time.
Threads that share data then run at another speed, and no counter of the system shows it.
"""

import os
import random
import sys
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

_LINES = 1024
_SLOTS_PER_LINE = 16
"""Of 8 bytes: two cache lines, since a core fetches them in pairs."""
_PASSES = 5


def core_latency_seconds() -> float | None:
    """The time to read what another core wrote. None where a thread cannot pick its core."""
    with suppress(OSError), ThreadPoolExecutor(1) as pool:  # So that the caller is never pinned.
        return pool.submit(_chase).result()
    return None


def _chase() -> float | None:
    if sys.platform != "linux" or len(cores := os.sched_getaffinity(0)) < 2:
        return None
    # Each slot names the next, in random order, so that no read can start before the last ends.
    slots = [line * _SLOTS_PER_LINE for line in random.Random(0).sample(range(_LINES), _LINES)]
    chain, seconds = array("q", bytes(8 * _LINES * _SLOTS_PER_LINE)), []
    for _ in range(_PASSES):
        os.sched_setaffinity(0, {min(cores)})
        for slot, following in zip(slots, [*slots[1:], slots[0]], strict=True):
            chain[slot] = following
        os.sched_setaffinity(0, {max(cores)})
        slot, start = slots[0], time.perf_counter()
        for _ in slots:
            slot = chain[slot]
        seconds.append((time.perf_counter() - start) / _LINES)
    return median(seconds)
