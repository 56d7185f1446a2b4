"""Draws each node's candidate features, without replacement and without any shared state."""

import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED
from gpubench.engines.forest.cuda.table import CudaCodedRows, Entries


def draw_features(
    table: CudaCodedRows, entries: Entries, nodes: Tensor, seeds: Tensor, count: int
) -> Tensor:
    """(nodes, count) features. Where all are constant, the next that varies replaces the first."""
    n_features, n_rows = table.codes.shape
    drawn = nodes.new_empty(len(nodes), count)
    _draw[(len(nodes),)](
        table.codes, entries.rows, nodes, seeds, drawn, n_rows, n_features, count,
        SLOTS=32, BLOCK=32, num_warps=2, **UNFUSED,
    )  # fmt: skip
    return drawn


@triton.jit
def _mix(bits):
    """MurmurHash3's finaliser: each bit of a uint32 affects all others."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


@triton.jit
def _shuffled(key, slots, size):
    """Where a random permutation of range(size) sends `slots`: the swap-or-not shuffle.

    Each round pairs x with pivot - x and tosses one coin for the pair, so it is a bijection, and
    any slot can be worked out on its own.
    """
    for _ in range(16):
        key = _mix(key + 0x9E3779B9)
        partners = (key % size.to(tl.uint32)).to(tl.int32) - slots
        partners = tl.where(partners < 0, partners + size, partners)
        coins = _mix(key ^ tl.maximum(slots, partners).to(tl.uint32)) >> 31
        slots = tl.where(coins == 1, partners, slots)
    return slots


@triton.jit(do_not_specialize=["n_rows", "n_features", "n_slots"])
def _draw(
    codes, rows, nodes, seeds, drawn, n_rows, n_features, n_slots,
    SLOTS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    node = tl.program_id(0).to(tl.int64)
    start, count = tl.load(nodes + 4 * node), tl.load(nodes + 4 * node + 1)
    # A node's run within its tree names it, whichever other trees grow beside that one.
    seed = tl.load(seeds + start // n_rows)
    key = _mix(seed.to(tl.uint32) ^ (start % n_rows).to(tl.uint32))
    key = _mix(key + _mix((seed >> 32).to(tl.uint32) ^ count.to(tl.uint32)))

    varied, first_slot = n_features, 0
    while (varied == n_features) & (first_slot < n_features):
        slots = tl.minimum(first_slot + tl.arange(0, SLOTS), n_features - 1)
        columns = codes + _shuffled(key, slots, n_features).to(tl.int64)[:, None] * n_rows
        leaders = tl.load(columns + tl.load(rows + start))
        seen = 0
        while (varied >= n_slots) & (seen < count):
            own = tl.load(rows + start + tl.minimum(seen + tl.arange(0, BLOCK), count - 1))
            differs = tl.load(columns + own[None, :]) != leaders
            varied = tl.minimum(varied, tl.min(tl.where(differs, slots[:, None], n_features)))
            seen += BLOCK
        first_slot += SLOTS

    replacement = tl.where((varied >= n_slots) & (varied < n_features), varied, 0)
    for offset in range(0, n_slots, SLOTS):
        places = offset + tl.arange(0, SLOTS)
        features = _shuffled(key, tl.where(places == 0, replacement, places), n_features)
        tl.store(drawn + node * n_slots + places, features, places < n_slots)
