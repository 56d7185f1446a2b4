"""Keeps first-use costs out of the trials: a rehearsal before them, and a watch during them."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpubench.arrays import read_only
from gpubench.data.subsets import stratified_order
from gpubench.engines.neural.settings import read_settings
from gpubench.harness.staging import Arrays
from gpubench.results.schema import Case

_ROWS = 600
_ROWS_PER_CLASS = 5
_BATCHES = 4
_EPOCHS = 2
_NETWORKS = ("bp", "cnn")


def rehearsal(case: Case, arrays: Arrays) -> tuple[Mapping[str, Any], Arrays]:
    """The parameters and the slice for a short fit that runs the same code as a trial."""
    params, total = dict(case.params), len(arrays.y_train)
    classes = np.unique(arrays.y_train)
    size = max(_ROWS, _ROWS_PER_CLASS * len(classes))
    batch = params.get("batch_size")  # A user's torch module has one too.
    if case.family in _NETWORKS:
        training = read_settings(params)[1]
        params["max_iter"], batch = min(training.max_iter, _EPOCHS), training.batch_rows(total)
    if isinstance(batch, int) and batch > 0:
        # Whole batches and then the same short one, since kernels are chosen by shape.
        size = max(_BATCHES, -(-size // batch)) * batch + total % batch
    # Several rows of a rare class where there are, for models that split their input again.
    order = stratified_order(arrays.y_train, case.seed)
    scarce = [np.flatnonzero(arrays.y_train == label)[:_ROWS_PER_CLASS] for label in classes]
    rows = np.sort(list(dict.fromkeys([*np.concatenate(scarce), *order[:size]]))[:size])
    # A GPU predicts the whole test set in no time, and then has seen all of its shapes.
    tested = slice(_ROWS if case.device == "cpu" else None)
    x, y = read_only(arrays.x_train[rows]), read_only(arrays.y_train[rows])
    return params, Arrays(x, y, arrays.x_test[tested], arrays.y_test[tested])


@dataclass
class Compilation:
    seconds: float = 0.0


@contextmanager
def watching_compilers() -> Iterator[Compilation]:
    """The time that numba and Triton spend in this block on compiling or loading kernels."""
    spent = Compilation()

    def add(seconds: float) -> None:
        spent.seconds += seconds

    with ExitStack() as stack:
        if "numba" in sys.modules:
            from numba.core.event import install_timer

            stack.enter_context(install_timer("numba:compiler_lock", add))
        if "triton" in sys.modules:
            from triton.knobs import runtime

            starts: list[float] = []
            stack.enter_context(runtime.scope())
            runtime.jit_cache_hook = lambda **_: starts.append(time.perf_counter())
            runtime.jit_post_compile_hook = lambda **_: add(time.perf_counter() - starts.pop())
        yield spent
