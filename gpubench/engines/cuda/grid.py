"""Recognises 8-bit data on the card, by the rule of `engines.grid`."""

import numpy as np
import torch
from torch import Tensor

from gpubench.engines.cuda.card import batches
from gpubench.engines.grid import LEVELS, Grid, fit_grid

_SAMPLE_SIZE = 1 << 16


def find_grid(rows: Tensor) -> tuple[Grid, Tensor] | None:
    """The grid that every value of `rows` lies on, with their uint8 codes, if there is one."""
    values = rows.view(-1)[:: rows.numel() // _SAMPLE_SIZE | 1].unique().cpu().numpy()
    while grid := fit_grid(values):
        codes, strays = encode(grid, rows)
        if not len(strays):
            return grid, codes
        values = np.union1d(values, strays.cpu().numpy())
    return None


def encode(grid: Grid, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The uint8 codes of `rows`, and some of their values that are not on the grid, if any."""
    table = torch.tensor(grid.values, device=rows.device)
    codes = torch.empty_like(rows, dtype=torch.uint8)
    for batch in batches(*rows.shape):
        values = rows[batch].double()
        levels = (values - grid.offset).div_(grid.step).round_().clamp_(0, LEVELS - 1).int()
        codes[batch] = levels
        strays = rows[batch][table[levels] != values]
        if len(strays):
            return codes, strays.unique()[:LEVELS]
    return codes, rows.new_empty(0)
