"""The short fit that takes the costs of a first use, so that the trials do not."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpubench.arrays import protected
from gpubench.data.subsets import stratified_order
from gpubench.execute.staging import Arrays
from gpubench.families import registry as families
from gpubench.results.schema import Case

_ROWS = 600
_ROWS_PER_CLASS = 5
_BATCHES = 4


def rehearsal(case: Case, arrays: Arrays) -> tuple[Mapping[str, Any], Arrays]:
    """The parameters and the slice for a short fit that runs the same code as a trial."""
    total = len(arrays.y_train)
    short = families.family(case.family).rehearsal(case.params, total)
    classes = np.unique(arrays.y_train)
    size = max(_ROWS, _ROWS_PER_CLASS * len(classes))
    if batch := short.batch_rows:
        # Whole batches and then the same short one, since kernels are chosen by shape.
        size = max(_BATCHES, -(-size // batch)) * batch + total % batch
    # Several rows of a rare class where there are, for models that split their input again.
    order = stratified_order(arrays.y_train, case.seed)
    scarce = [np.flatnonzero(arrays.y_train == label)[:_ROWS_PER_CLASS] for label in classes]
    rows = np.sort(list(dict.fromkeys([*np.concatenate(scarce), *order[:size]]))[:size])
    # A GPU predicts the whole test set in no time, and then has seen all of its shapes.
    tested = slice(_ROWS if case.device == "cpu" else None)
    x, y = protected(arrays.x_train, rows), protected(arrays.y_train, rows)
    return short.params, Arrays(x, y, protected(arrays.x_test, tested), arrays.y_test[tested])
