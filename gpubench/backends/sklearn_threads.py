"""Wrappers that give each of scikit-learn's estimators the best use of its threads."""

import warnings
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from threadpoolctl import ThreadpoolController

from gpubench.protocol import Array

_SVM_ROWS_PER_THREAD = 8
_FOREST_ROWS_FOR_THREADS = 1000

_thread_pools = cache(ThreadpoolController)


class Wrapper(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `estimator` itself, not a clone."""

    def __init__(self, estimator: Any, threads: int) -> None:
        self.estimator = estimator
        self.threads = threads

    def fit(self, x: Array, y: Array) -> Self:
        self.classes_ = self.estimator.fit(x, y).classes_
        return self

    def predict(self, x: Array) -> Array:
        return self._answer("predict", x)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, x: Array) -> Array:
        return self._answer("predict_proba", x)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, x: Array) -> Array:
        return self._answer("decision_function", x)

    def _answer(self, method: str, x: Array) -> Array:
        """Call one of the three methods above. A subclass decides on which threads."""
        return np.asarray(getattr(self.estimator, method)(x))


class SplitPrediction(Wrapper):
    """libsvm predicts on one core, but without the GIL, so the rows can be shared out."""

    def _answer(self, method: str, x: Array) -> Array:
        shares = min(self.threads, len(x) // _SVM_ROWS_PER_THREAD)
        if shares <= 1:
            return super()._answer(method, x)
        with ThreadPoolExecutor(shares) as pool:
            answers = pool.map(partial(super()._answer, method), np.array_split(x, shares))
            return np.concatenate(list(answers))


class SerialWhenSmall(Wrapper):
    """For a few rows, handing the trees to threads costs more than walking them."""

    def _answer(self, method: str, x: Array) -> Array:
        self.estimator.n_jobs = self.threads if len(x) >= _FOREST_ROWS_FOR_THREADS else 1
        try:
            return super()._answer(method, x)
        finally:
            self.estimator.n_jobs = self.threads


class PooledThreads(Wrapper):
    """For an estimator without `n_jobs`, whose threads are those of BLAS and OpenMP."""

    serial_folders: ClassVar[Collection[str]] = ()
    """Libraries that are loaded from these folders keep to one thread in a fit."""

    def fit(self, x: Array, y: Array) -> Self:
        pools = _thread_pools()
        paths = [pool.filepath for pool in pools.lib_controllers]
        serial = [
            path for path in paths if not set(Path(path).parts).isdisjoint(self.serial_folders)
        ]
        with pools.limit(limits=self.threads), pools.select(filepath=serial).limit(limits=1):
            return super().fit(x, y)

    def _answer(self, method: str, x: Array) -> Array:
        if (threads := self._threads_for(len(x))) is None:
            return super()._answer(method, x)
        with _thread_pools().limit(limits=threads):
            return super()._answer(method, x)

    def _threads_for(self, n_rows: int) -> int | None:
        # Setting the limit would add a fifth to the latency of one row.
        return None if n_rows == 1 else self.threads


class BlasThreads(PooledThreads):
    """For the network, which is meant to run every epoch."""

    def fit(self, x: Array, y: Array) -> Self:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return super().fit(x, y)
