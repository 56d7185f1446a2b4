"""Replays repeated work as CUDA graphs, which takes the cost of launching kernels out of it."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Self

import torch

_in_use = threading.RLock()
"""torch allows one capture at a time, and graphs from one stream share cuBLAS's workspace."""


class Graphs:
    """Runs `work(size)`, which must touch only tensors that stay in place, and never wait.

    The first call with a size runs eagerly. It is real work and also the warm-up that cuBLAS and
    cuDNN need, so nothing has to be undone. The second is captured; a capture executes nothing.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._warm: set[int] = set()
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def __enter__(self) -> Self:
        _in_use.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        # Left to the garbage collector, a graph could be destroyed during a later capture.
        self._graphs.clear()
        _in_use.release()

    def run(self, work: Callable[[int], None], size: int) -> None:
        with torch.cuda.device(self._device):
            if size not in self._warm:
                self._warm_up(work, size)
                return
            if size not in self._graphs:
                self._capture(work, size)
            self._graphs[size].replay()

    def _warm_up(self, work: Callable[[int], None], size: int) -> None:
        stream = _side_stream(self._device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work(size)
        torch.cuda.current_stream().wait_stream(stream)
        self._warm.add(size)

    def _capture(self, work: Callable[[int], None], size: int) -> None:
        graph, stream = torch.cuda.CUDAGraph(), _side_stream(self._device)
        # "thread_local" lets other threads, such as a memory monitor, keep calling CUDA.
        capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        with _no_collection(), capture:
            work(size)
        self._graphs[size] = graph


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting another library's array, such as cuML's, calls cudaFree, which ends a capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot capture. One is kept, as cuBLAS holds a workspace for each."""
    return torch.cuda.Stream(device)
