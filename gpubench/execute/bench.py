"""Measures one case. This runs wherever the case is hosted, and knows nothing of processes."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from gpubench.arrays import protected
from gpubench.backends.base import ModelSpec
from gpubench.execute import environment
from gpubench.execute.clock import Clock
from gpubench.execute.model_scores import scores_of
from gpubench.execute.observer import TrialObserver
from gpubench.execute.staging import Arrays
from gpubench.execute.warmup import rehearsal
from gpubench.plan.jobs import Job, Method
from gpubench.protocol import Array, Estimator, observing
from gpubench.results.schema import Trial
from gpubench.results.scores import ScoreKind
from gpubench.results.store import as_json

_LATENCY_CALLS = 1000
_FEWEST_FOR_P50 = 5
_FEWEST_FOR_P99 = 100
_SETTLE_STEP = 0.01
_SETTLE_STEPS = 50


@dataclass(frozen=True)
class Measured:
    trial: Trial
    compile_seconds: float
    """The part of the trial that went on compilation."""
    paused_seconds: float


class Bench:
    """Holds the model of the latest trial until `release`, for what is measured after it."""

    def __init__(
        self,
        job: Job,
        folds: Sequence[Arrays],
        method: Method,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        clock: Clock | None = None,
    ) -> None:
        self._job, self._backend, self._case = job, job.backend, job.case
        self._folds, self._method = folds, method
        self._clock = clock or Clock(job.case.device, synchronize=job.backend.synchronize)
        self._on_progress = on_progress
        self._model: Any = None
        self.turn_to(0)

    def turn_to(self, fold: int) -> None:
        """What follows is about this fold, with the settings that its search chose."""
        tuned = self._job.tuned["by_fold"][fold] if self._job.tuned else {}
        self._arrays, self._params = self._folds[fold], {**self._case.params, **tuned}
        self._categorical = self._job.categorical[fold] if self._job.categorical else ()

    def start(self) -> int:
        """Import the library and create the device's context. Gives the id of the process."""
        self._make(self._params, 0)
        self._backend.start(self._case.device)
        self._clock.read()
        # On Windows a parent knows only the launcher of a virtual environment.
        return os.getpid()

    def environment(self) -> dict[str, Any]:
        return environment.of_worker(self._job)

    def warm_up(self) -> float:
        """The seconds of a first fit and predict, on a small slice."""
        try:
            params, arrays = rehearsal(replace(self._case, params=self._params), self._arrays)
            if self._backend.compiles_for_row_count(params, self._case.device):
                arrays = self._arrays
            seconds = self._rehearse(params, arrays)
        except Exception:
            # The slice may have too few rows, as for many neighbours or a large `max_samples`.
            seconds = self._rehearse(self._params, self._arrays.protected())
        # The libraries' own objects live for good; collections need not walk them again.
        gc.collect()
        gc.freeze()
        return seconds

    def _rehearse(self, params: Mapping[str, Any], arrays: Arrays) -> float:
        model = self._make(params, 0)
        observer = TrialObserver(self._clock, arrays, self._method.target_accuracy, lambda *_: None)
        with observing(observer):
            _, fit = self._clock.measure(partial(model.fit, arrays.x_train, arrays.y_train))
            _, predict = self._clock.measure(partial(model.predict, arrays.x_test))
        return fit + predict

    def trial(self, repeat: int) -> Measured:
        arrays, clock, target = self._arrays.protected(), self._clock, self._method.target_accuracy
        self._model = model = self._make(self._params, repeat)
        paused_before = clock.paused_seconds
        with self._backend.watching_compilers() as compilation:
            observer = TrialObserver(clock, arrays, target, self._on_progress)
            with observing(observer):
                _, fit = clock.measure(partial(model.fit, arrays.x_train, arrays.y_train))
                labels, predict = clock.measure(partial(self._predict, arrays.x_test))
        details = self._backend.inspect(self._case.family, model)
        trial = Trial(
            self._case,
            repeat,
            "ok",
            fit_seconds=fit,
            predict_seconds=predict,
            transfer_seconds=None if self._case.device == "cpu" else observer.transfer_seconds,
            predictions=self._checked(labels, len(arrays.x_test)),
            tuned=self._job.tuned,
            epochs=details.epochs,
            history=as_json(details.history),
            fallback=details.fallback,
            library_params=as_json(details.params),
            target_accuracy=target if observer.checked else None,
            seconds_to_target=observer.seconds_to_target,
        )
        return Measured(trial, compilation.seconds, clock.paused_seconds - paused_before)

    def attempt(
        self, changes: Mapping[str, Any], fitted: Array, held_out: Array, needs_scores: bool
    ) -> tuple[float, Array, ScoreKind | None]:
        """Fit on some training rows and answer others: the seconds, the answers and their kind."""
        x, y = self._arrays.x_train, self._arrays.y_train
        inner = Arrays(*(protected(side, rows) for rows in (fitted, held_out) for side in (x, y)))
        self._model = model = self._make({**self._params, **changes}, 0)

        def fit_and_answer() -> tuple[ScoreKind | None, Array]:
            model.fit(inner.x_train, inner.y_train)
            if needs_scores:
                return scores_of(model, inner, slice(None))
            return None, self._checked(self._predict(inner.x_test), len(held_out))

        with self._backend.watching_compilers() as compilation:
            (kind, answers), seconds = self._clock.measure(fit_and_answer)
        self._model = None
        return max(0.0, seconds - compilation.seconds), answers, kind

    def scores(self, rows: Array | slice) -> tuple[ScoreKind, Array]:
        return scores_of(self._model, self._arrays, rows)

    def train_accuracy(self) -> float:
        x, y, most = self._arrays.x_train, self._arrays.y_train, self._method.scored_rows
        rows: Array | slice = slice(None)
        if most is not None and most < len(y):
            rows = np.sort(np.random.default_rng(self._case.seed).choice(len(y), most, False))
        x, y = protected(x, rows), y[rows]
        return float(np.mean(self._checked(self._predict(x), len(y)) == y))

    def latency(self, budget: float) -> tuple[float | None, float | None]:
        """p50 and p99 for one row, from the calls that fit in `budget` seconds, if enough do."""
        x, seconds = self._arrays.x_test, list[float]()
        # A single row may take a path with first-use costs of its own.
        self._predict(protected(x, slice(1)))
        deadline = self._clock.read() + budget
        while len(seconds) < _LATENCY_CALLS and self._clock.read() < deadline:
            row = len(seconds) % len(x)
            one = protected(x, slice(row, row + 1))
            seconds.append(self._clock.measure(partial(self._predict, one))[1])
        p50, p99 = np.percentile(seconds, [50, 99]).tolist()
        return (
            p50 if len(seconds) >= _FEWEST_FOR_P50 else None,
            p99 if len(seconds) >= _FEWEST_FOR_P99 else None,
        )

    def model_bytes(self) -> int:
        """The size of the model's pickle."""
        counter = _ByteCounter()
        cloudpickle.dump(self._model, counter)
        return counter.size

    def release(self) -> None:
        """Drop the model and the memory that is kept for reuse, so that trials start alike."""
        self._model = None
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        self._backend.release(self._case.device)

    def settle(self) -> None:
        """Wait for BLAS and OpenMP threads to stop spinning, which would slow the next case."""
        for _ in range(_SETTLE_STEPS):
            before = time.process_time()
            time.sleep(_SETTLE_STEP)
            if time.process_time() - before < _SETTLE_STEP / 4:
                return

    def _make(self, params: Mapping[str, Any], repeat: int) -> Estimator:
        case = self._case
        seed, categorical = case.seed + repeat, self._categorical
        spec = ModelSpec(case.family, params, case.device, seed, case.threads, categorical)
        return self._backend.make(spec)

    def _predict(self, x: Array) -> Array:
        return np.asarray(self._model.predict(x))

    def _checked(self, labels: Array, rows: int) -> Array:
        if labels.shape not in ((rows,), (rows, 1)):
            raise ValueError(f"predict gave shape {labels.shape} for {rows} rows, not a label each")
        strange = labels[~np.isin(labels, np.unique(self._arrays.y_train))]
        if len(strange):
            raise ValueError(f"predict gave {strange[0]}, which is not a label that fit was given")
        return labels.reshape(rows).astype(np.int32)


class _ByteCounter:
    size = 0

    def write(self, content: bytes) -> None:
        self.size += memoryview(content).nbytes
