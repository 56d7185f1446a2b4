"""Rows as a tensor on a device."""

import warnings
from typing import Any

import numpy as np
import torch


def upload(x: Any, device: str | torch.device) -> torch.Tensor:
    """A host array is copied only if it has to be. A tensor stays on the GPU that it is on."""
    if isinstance(x, torch.Tensor):
        return x
    with warnings.catch_warnings():
        # The data may be a read-only map. It is only read, so it needs no copy.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.as_tensor(np.ascontiguousarray(x, np.float32), device=device)
