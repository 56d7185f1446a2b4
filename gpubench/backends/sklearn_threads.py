"""Wrappers that give each of scikit-learn's estimators the best use of its threads."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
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
        return np.asarray(self.estimator.predict(x))


class SplitPrediction(Wrapper):
    """libsvm predicts on one core, but without the GIL, so the rows can be shared out."""

    def predict(self, x: Array) -> Array:
        shares = min(self.threads, len(x) // _SVM_ROWS_PER_THREAD)
        if shares <= 1:
            return super().predict(x)
        with ThreadPoolExecutor(shares) as pool:
            return np.concatenate(list(pool.map(super().predict, np.array_split(x, shares))))


class SerialWhenSmall(Wrapper):
    """For a few rows, handing the trees to threads costs more than walking them."""

    def predict(self, x: Array) -> Array:
        self.estimator.n_jobs = self.threads if len(x) >= _FOREST_ROWS_FOR_THREADS else 1
        try:
            return super().predict(x)
        finally:
            self.estimator.n_jobs = self.threads


class BlasThreads(Wrapper):
    """The network has no `n_jobs`; its threads are those of BLAS."""

    def fit(self, x: Array, y: Array) -> Self:
        with _thread_pools().limit(limits=self.threads), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # It is meant to run every epoch.
            return super().fit(x, y)

    def predict(self, x: Array) -> Array:
        if len(x) == 1:  # Setting the limit would add a fifth to its latency.
            return super().predict(x)
        with _thread_pools().limit(limits=self.threads):
            return super().predict(x)
