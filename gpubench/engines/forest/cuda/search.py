"""The best cut of each candidate feature in each node. A cut sends the codes up to it left.

The class weights left of every cut are one matrix product: (cuts, rows) of "goes left" times
(rows, classes) of weights. That takes no histogram, no atomics and no scan, so a seed always gives
the same forest. With whole weights it runs on tensor cores, and is exact.

A large node tries only the edges of 256 bins that way. The kernel also gives a ceiling on the gain
of the cuts that it left out, and a feature whose ceiling could still win is searched by sorting.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gpubench.engines.cuda.card import UNFUSED
from gpubench.engines.forest import model
from gpubench.engines.forest.cuda.sorting import search_sorted
from gpubench.engines.forest.cuda.table import CudaCodedRows, Entries
from gpubench.engines.forest.model import GAIN_RATIO, GINI, Rules

SMALL_NODE = 32
"""Most nodes have at most this many rows, and one warp is enough for them."""

_MOST_CLASSES = tl.constexpr(256)
"""The products grow with a node's range of labels. Beyond this it is sorted, which does not."""
_FAINT_SHARE = tl.constexpr(model.FAINT_SHARE)
_FAINT_ROW = tl.constexpr(model.FAINT_ROW)
_FAINT_WEIGHT = tl.constexpr(model.FAINT_WEIGHT)
_EXACT_COUNT = tl.constexpr(model.EXACT_COUNT)

_SMALL = {"CUTS": SMALL_NODE, "BLOCK": SMALL_NODE, "SCAN": SMALL_NODE, "num_warps": 1}
_LARGE = {
    torch.float16: {"CUTS": 256, "BLOCK": 64, "SCAN": 512, "num_warps": 8},
    # With 4 or 8 warps, Triton 3.6 gives this product to Blackwell's TF32 units despite "ieee".
    torch.float32: {"CUTS": 256, "BLOCK": 16, "SCAN": 512, "num_warps": 16},
}


def best_splits(
    table: CudaCodedRows,
    entries: Entries,
    nodes: Tensor,
    features: Tensor,
    rules: Rules,
    side_weights: Tensor,
    small: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each node's best of its (nodes, slots) `features`, the cut, and the gain, or -1 for none.

    `nodes` are largest first. `side_weights` is the least weight of a side, by tree.
    """
    cuts = torch.empty_like(features)
    merits, gains, ceilings = (torch.empty_like(features, dtype=torch.float64) for _ in range(3))
    _search[(features.numel(),)](
        table.codes, *entries, nodes, features, side_weights, cuts, merits, gains, ceilings,
        table.codes.shape[1], features.shape[1], rules.min_samples_leaf,
        GINI=rules.criterion == GINI, RATIO=rules.criterion == GAIN_RATIO, CLASSES=16,
        **(_SMALL if small else _LARGE[entries.weights.dtype]), **UNFUSED,
    )  # fmt: skip
    # A feature's gain ratio is known only with its own best cut, so there each must beat itself.
    to_beat = gains if rules.criterion == GAIN_RATIO else gains.amax(dim=1, keepdim=True)
    cells = (ceilings > to_beat).nonzero(as_tuple=True)
    if len(cells[0]):
        own = nodes[cells[0]]
        least = side_weights[own[:, 0] // len(table.labels)]
        found = search_sorted(table, entries, own, features[cells], rules, least)
        cuts[cells], merits[cells], gains[cells] = found
    best = merits.argmax(dim=1, keepdim=True)
    return features.gather(1, best)[:, 0], cuts.gather(1, best)[:, 0], gains.gather(1, best)[:, 0]


@triton.jit
def _codes_at(column, rows, places, count):
    """The codes at these places of a node. Places past its end repeat its last row."""
    return tl.load(column + tl.load(rows + tl.minimum(places, count - 1))).to(tl.int32)


@triton.jit
def _nth_code(column, rows, count, rank, low, high, SCAN: tl.constexpr):
    while low < high:
        middle = (low + high) >> 1
        reached = tl.full((SCAN,), 0, tl.int32)
        for first in range(0, count, SCAN):
            places = first + tl.arange(0, SCAN)
            below = _codes_at(column, rows, places, count) <= middle
            reached += (below & (places < count)).to(tl.int32)
        enough = tl.sum(reached, 0) >= rank
        low, high = tl.where(enough, low, middle + 1), tl.where(enough, middle, high)
    return low


@triton.jit
def _code_range(column, rows, count, min_leaf, SCAN: tl.constexpr):
    """(low, high): the cuts with low <= cut < high leave `min_leaf` rows on each side."""
    lows = _codes_at(column, rows, tl.arange(0, SCAN), count)
    highs = lows
    for first in range(SCAN, count, SCAN):
        codes = _codes_at(column, rows, first + tl.arange(0, SCAN), count)
        lows, highs = tl.minimum(lows, codes), tl.maximum(highs, codes)
    low, high = tl.min(lows, 0), tl.max(highs, 0)
    if min_leaf > 1:
        low = _nth_code(column, rows, count, min_leaf, low, high, SCAN)
        high = _nth_code(column, rows, count, count + 1 - min_leaf, low, high, SCAN)
    return low, high


@triton.jit
def _candidate_cuts(column, rows, count, low, high, CUTS: tl.constexpr):
    """Each row's own code if there are lanes enough, else even steps over the node's range.

    Either way one of the cuts sends every row left, and so describes the node itself. Also gives
    the step, which is 1 where no cut is left out.
    """
    lanes, step = tl.arange(0, CUTS), 1
    if count <= CUTS:
        cuts = _codes_at(column, rows, lanes, count)
    else:
        while high - low >= step * CUTS:
            step *= 2
        cuts = tl.where(lanes < CUTS - 1, low + (lanes + 1) * step - 1, 1 << 30)
    return cuts, step


@triton.jit
def _left_weights(column, rows, labels, weights, count, cuts, classes, BLOCK: tl.constexpr):
    """(cuts, classes)."""
    left = tl.full((cuts.shape[0], classes.shape[0]), 0, tl.float32)
    for first in range(0, count, BLOCK):
        places = first + tl.arange(0, BLOCK)
        own = tl.load(weights + places, places < count, 0.0)
        in_class = tl.load(labels + places, places < count, -1)[:, None] == classes[None, :]
        by_class = own[:, None] * in_class.to(own.dtype)
        goes_left = _codes_at(column, rows, places, count)[None, :] <= cuts[:, None]
        # Triton's default for float32 is TF32, which would round the weights.
        left = tl.dot(goes_left.to(own.dtype), by_class, left, input_precision="ieee")
    return left


@triton.jit
def _times_log2(x):
    return x * tl.log2(tl.maximum(x, 1e-30))


@triton.jit
def _add_classes(weight, term, classes, GINI: tl.constexpr):
    """Add the (cuts, classes) weights to a side, as `forest.impurity` adds them one by one."""
    added = tl.sum(classes, 1)
    if GINI:
        # Products of unlike classes, rather than squares: nothing cancels, so float32 is enough.
        term += tl.sum(classes * (added[:, None] - classes), 1) + 2 * weight * added
    else:
        term += tl.sum(_times_log2(classes), 1)
    return weight + added, term


@triton.jit
def _impurity(weight, term, GINI: tl.constexpr):
    """A side's Gini impurity, or its entropy in bits, times its weight."""
    return term / tl.maximum(weight, 1e-30) if GINI else _times_log2(weight) - term


@triton.jit
def _lightest(weights, count, SCAN: tl.constexpr):
    lightest = tl.full((SCAN,), float("inf"), tl.float32)
    for first in range(0, count, SCAN):
        places = tl.minimum(first + tl.arange(0, SCAN), count - 1)
        lightest = tl.minimum(lightest, tl.load(weights + places))
    return tl.min(lightest, 0)


@triton.jit
def _least_cost_between(left_costs, right_costs, hides_cuts):
    """Adding rows never lowers a side's cost, so a bin's floor is the cost without its rows."""
    lanes = tl.arange(0, left_costs.shape[0])
    before = tl.where(lanes > 0, tl.gather(left_costs, tl.maximum(lanes - 1, 0), 0), 0.0)
    return tl.min(tl.where(hides_cuts, before + right_costs, float("inf")), 0)


@triton.jit(do_not_specialize=["n_rows", "n_slots", "min_leaf"])
def _search(
    codes, rows, labels, weights, nodes, features, side_weights, best_cuts, merits, gains, ceilings,
    n_rows, n_slots, min_leaf,
    GINI: tl.constexpr, RATIO: tl.constexpr, CLASSES: tl.constexpr,
    CUTS: tl.constexpr, BLOCK: tl.constexpr, SCAN: tl.constexpr,
):  # fmt: skip
    """One program for each feature of each node."""
    cell = tl.program_id(0)
    node = nodes + 4 * (cell // n_slots)
    start, count = tl.load(node), tl.load(node + 1)
    column = codes + tl.load(features + cell).to(tl.int64) * n_rows
    rows, labels, weights = rows + start, labels + start, weights + start
    low, high = _code_range(column, rows, count, min_leaf, SCAN)

    lowest, highest = tl.load(node + 2), tl.load(node + 3)
    cut, merit, gain = 0, -1.0, -1.0
    ceiling = tl.where(low < high, float("inf"), -1.0)
    if (low < high) & (highest - lowest < _MOST_CLASSES):
        cuts, step = _candidate_cuts(column, rows, count, low, high, CUTS)
        zero = tl.full((CUTS,), 0, tl.float32)
        left, left_term, right, right_term = zero, zero, zero, zero
        for first in range(lowest, highest + 1, CLASSES):
            classes = first + tl.arange(0, CLASSES)
            on_left = _left_weights(column, rows, labels, weights, count, cuts, classes, BLOCK)
            on_right = tl.max(on_left, 0)[None, :] - on_left
            left, left_term = _add_classes(left, left_term, on_left, GINI)
            right, right_term = _add_classes(right, right_term, on_right, GINI)
        left_costs = _impurity(left, left_term, GINI)
        right_costs = _impurity(right, right_term, GINI)
        costs = left_costs + right_costs
        # No cut costs more than leaving the node whole.
        weight, whole_cost = tl.max(left, 0), tl.max(costs, 0)
        faint = (whole_cost < weight * _FAINT_SHARE) | (weight < _FAINT_WEIGHT)
        if weights.dtype.element_ty == tl.float32:
            faint |= _lightest(weights, count, SCAN) < weight * _FAINT_ROW
        elif GINI:
            faint &= weight >= _EXACT_COUNT
        ceiling = tl.where(faint, ceiling, -1.0)
        if step > 1:
            hides_cuts = tl.arange(0, CUTS) * step < high - low
            floor = _least_cost_between(left_costs, right_costs, hides_cuts)
            ceiling = tl.maximum(ceiling, whole_cost - floor)
        allowed = (cuts >= low) & (cuts < high)
        allowed &= tl.minimum(left, right) >= tl.load(side_weights + start // n_rows)
        after, lane = tl.min(tl.where(allowed, costs, float("inf")), 0, return_indices=True)
        if (after < float("inf")) & ~faint:
            chosen = tl.arange(0, CUTS) == lane
            cut = tl.sum(tl.where(chosen, cuts, 0), 0)
            gain = tl.maximum(whole_cost - after, 0.0)
            merit = gain
            if RATIO:
                whole = tl.maximum(left + right, 1e-30)
                bits = -whole * (_times_log2(left / whole) + _times_log2(right / whole))
                merit = gain / tl.maximum(tl.sum(tl.where(chosen, bits, 0.0), 0), 1e-30)
                lighter = tl.sum(tl.where(chosen, tl.minimum(left, right), 0.0), 0)
                ceiling = tl.where(lighter < weight * _FAINT_SHARE, float("inf"), ceiling)
    tl.store(best_cuts + cell, cut)
    tl.store(merits + cell, merit)
    tl.store(gains + cell, gain)
    tl.store(ceilings + cell, ceiling)
