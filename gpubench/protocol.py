"""What the harness asks of a model, and what a model may tell the harness."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
ImageShape: TypeAlias = tuple[int, int, int]
"""(height, width, channels)."""


@runtime_checkable
class Estimator(Protocol):
    """A classifier: host arrays in, host labels out.

    It may also give scores as scikit-learn's do, by `predict_proba` or else `decision_function`:
    a column for each class in sorted order, or for two classes one decision for the second.
    """

    def fit(self, x: Array, y: Array, /) -> object: ...

    def predict(self, x: Array, /) -> Array: ...


class Observer:
    """Watches a fit or a prediction from the calling thread. This base class ignores it all."""

    checkpoints_per_epoch = 0
    """How often a network calls `checkpoint`; 0 for never."""

    def progress(self, done: int, total: int) -> None:
        """`done` of `total` steps (class pairs, trees, epochs) are finished."""

    def transfer(self) -> AbstractContextManager[None]:
        """Wraps each bulk copy between the host and a device."""
        return nullcontext()

    def checkpoint(self, epochs: float, predict: Callable[[Array], Array]) -> None:
        """Offers a network in training. `predict` maps rows to indices of the sorted classes."""


_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


def current_observer() -> Observer:
    """The observer that estimators hand to their engines."""
    return _observer.get() or Observer()


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Let `observer` watch the calls in this block, which leaves `fit`'s signature standard."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
