"""Fits a forest on an NVIDIA GPU, as many trees at once as the memory budget holds."""

from gpubench.engines.cuda.card import SCRATCH_BYTES, AnyArray, using_card
from gpubench.engines.forest.cuda.growth import BYTES_PER_ROW, Grower
from gpubench.engines.forest.cuda.table import CudaCodedRows, bin_features
from gpubench.engines.forest.model import Forest, ForestProblem, join
from gpubench.protocol import Observer


def fit(rows: AnyArray, problem: ForestProblem, observer: Observer) -> Forest:
    # The budget also keeps the entries of a batch few enough for 32-bit offsets.
    at_once = max(1, SCRATCH_BYTES // (BYTES_PER_ROW * len(rows)))
    parts = []
    with using_card(rows, observer) as card:
        values = card.upload(rows)
        table = CudaCodedRows(values, bin_features(values), card.upload(problem.labels))
        for first in range(0, len(problem.seeds), at_once):
            seeds = problem.seeds[first : first + at_once]
            parts.append(Grower(table, problem, seeds, card).grow())
            observer.progress(first + len(seeds), len(problem.seeds))
    return join(parts) if len(parts) > 1 else parts[0]
