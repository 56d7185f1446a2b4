"""The card that a fit or a prediction runs on, and the copies to and from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from triton import knobs

from gpubench.protocol import Array, Observer

AnyArray: TypeAlias = "Array | Tensor"

SCRATCH_BYTES = 2 << 30
"""What an engine may allocate beyond the data and the model. It leaves room on an 8 GB card."""
_BATCH_VALUES = SCRATCH_BYTES // 128

UNFUSED = {"enable_fp_fusion": False}
"""An option of every launch: round each product and each sum, as Triton's interpreter does.

Threads hold copies of a value. Fused into a sum across threads, a product rounds differently in
each copy, and the threads could then disagree on the winner of an argmin.
"""


@dataclass(frozen=True)
class Card:
    device: torch.device
    observer: Observer

    def upload(self, array: AnyArray, dtype: torch.dtype | None = None) -> Tensor:
        """`array` on the card, C-contiguous. A tensor that is already there is not copied."""
        if isinstance(array, Tensor):
            return array.to(self.device, dtype).contiguous()
        with self.observer.transfer():
            # Unlike from_numpy, this takes read-only arrays, and it makes no copy on the host.
            return torch.tensor(np.ascontiguousarray(array), device=self.device).to(dtype=dtype)

    def download(self, tensor: Tensor) -> Array:
        with self.observer.transfer():
            return tensor.contiguous().cpu().numpy()


@contextmanager
def using_card(rows: AnyArray, observer: Observer) -> Iterator[Card]:
    """The card that holds `rows`, or else the current one."""
    _give_triton_a_cache()
    device = device_for(rows)
    # Triton launches on the current card, wherever a kernel's arguments are.
    with torch.cuda.device(device if device.type == "cuda" else -1):
        yield Card(device, observer)


@cache
def _give_triton_a_cache() -> TemporaryDirectory[str] | None:
    """Triton cannot compile without a folder. Where it has none, it gets one until the exit."""
    try:
        Path(knobs.cache.dir).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=knobs.cache.dir).close()
    except OSError:
        stand_in = TemporaryDirectory()
        knobs.cache.dir = stand_in.name
        return stand_in
    return None


def device_for(rows: AnyArray) -> torch.device:
    if isinstance(rows, Tensor):
        return rows.device
    return torch.device("cuda", torch.cuda.current_device())


def batches(count: int, width: int) -> list[slice]:
    """Runs of `count` rows of `width` values, short enough for a few float64 temporaries."""
    size = max(1, _BATCH_VALUES // width)
    return [slice(start, start + size) for start in range(0, count, size)]
