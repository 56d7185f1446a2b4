"""The measures of one case, by a fake clock that only the model moves."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpubench.backends.compilers import watching_numba_and_triton
from gpubench.execute.bench import Bench
from gpubench.execute.clock import Clock
from gpubench.execute.staging import Arrays, arrays_for
from gpubench.execute.warmup import rehearsal
from gpubench.plan.jobs import Method
from gpubench.protocol import current_observer
from tests.toys import ROWS, Centroids, Toy, blobs, job


class Time:
    def __init__(self):
        self.now = 0.0

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def time():
    yield Time()
    gc.unfreeze()


def bench_of(model, time, method=None, **fields):
    case = job(Toy(model=model), **fields)
    clock = Clock(case.case.device, now=lambda: time.now, synchronize=lambda device: None)
    return Bench(case, [arrays_for(case, blobs())], method or Method(), clock=clock)


def sleeper(time, fit=0.0, predict=0.0, first_use=0.0):
    owed = [first_use]

    class Sleeper(Centroids):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            time.sleep(1000)

        def fit(self, x, y):
            time.sleep(fit + (owed.pop() if owed else 0))
            return super().fit(x, y)

        def predict(self, x):
            time.sleep(predict)
            return super().predict(x)

    return Sleeper


def test_known_times_are_measured_exactly(time):
    trial = bench_of(sleeper(time, fit=10, predict=0.5), time).trial(0).trial
    assert (trial.fit_seconds, trial.predict_seconds) == (10, 0.5)
    assert trial.transfer_seconds is None


def test_the_cost_of_first_use_goes_to_the_warm_up(time):
    bench = bench_of(sleeper(time, fit=2, predict=1, first_use=30), time)
    assert bench.warm_up() == 33
    assert [bench.trial(repeat).trial.fit_seconds for repeat in range(2)] == [2, 2]


def test_a_model_that_needs_more_rows_than_the_slice_warms_up_on_all(time):
    class Hungry(Centroids):
        def fit(self, x, y):
            if len(x) < ROWS:
                raise ValueError("too few rows")
            time.sleep(4)
            return super().fit(x, y)

    assert bench_of(Hungry, time, family="rf").warm_up() == 4


def test_each_repeat_has_a_new_model_and_the_next_seed(time):
    made = []

    class Noted(Centroids):
        def fit(self, x, y):
            made.append((self.spec.seed, weakref.ref(self)))
            return super().fit(x, y)

    bench = bench_of(Noted, time, seed=7)
    for repeat in (0, 2):
        bench.trial(repeat)
        bench.release()
    assert [(seed, model()) for seed, model in made] == [(7, None), (9, None)]


def test_transfers_are_inside_the_times_and_also_a_figure_of_their_own(time):
    class Copier(Centroids):
        def fit(self, x, y):
            with current_observer().transfer(), current_observer().transfer():
                time.sleep(2)
            time.sleep(5)
            return super().fit(x, y)

        def predict(self, x):
            with current_observer().transfer():
                time.sleep(1)
            return super().predict(x)

    trial = bench_of(Copier, time, device="cuda").trial(0).trial
    assert (trial.fit_seconds, trial.predict_seconds, trial.transfer_seconds) == (7, 1, 3)


@pytest.mark.parametrize(("target", "expected"), [(0.6, 3), (1.0, None)])
def test_time_to_accuracy_leaves_the_scoring_off_the_clock(time, target, expected):
    class Learner(Centroids):
        def fit(self, x, y):
            super().fit(x, y)
            for step in range(1, 6):
                time.sleep(1)
                self.learned = step >= 3
                current_observer().checkpoint(step / 10, self.guess)
            return self

        def guess(self, x):
            time.sleep(100)
            return self.predict(x) * self.learned

    trial = bench_of(Learner, time, Method(target_accuracy=target)).trial(0).trial
    assert (trial.fit_seconds, trial.target_accuracy) == (5, target)
    assert trial.seconds_to_target == expected


def test_a_model_without_checkpoints_is_not_said_to_miss_the_target(time):
    trial = bench_of(Centroids, time, Method(target_accuracy=0.5)).trial(0).trial
    assert trial.target_accuracy is None


@pytest.mark.parametrize(
    ("call", "expected"), [(2**-10, (2**-10, 2**-10)), (2**-4, (2**-4, None)), (0.5, (None, None))]
)
def test_latency_keeps_to_its_budget_and_needs_enough_calls(time, call, expected):
    bench = bench_of(sleeper(time, predict=call), time)
    bench.trial(0)
    start = time.now
    assert bench.latency(1.0) == expected
    assert time.now - start <= 1.0 + call


@pytest.mark.parametrize(("most", "rows"), [(100, 100), (None, ROWS), (5000, ROWS)])
def test_training_accuracy_is_scored_on_a_bounded_sample(time, most, rows):
    scored = []

    class Recorder(Centroids):
        def predict(self, x):
            scored[:] = [x]
            return super().predict(x)

    bench, data = bench_of(Recorder, time, Method(scored_rows=most)), blobs()
    bench.trial(0)
    accuracy = bench.train_accuracy()
    picked = np.isin(data.x_train[:, 0], scored[0][:, 0])
    labels = np.arange(ROWS) % 3
    guesses = Centroids().fit(data.x_train, labels).predict(data.x_train)
    assert picked.sum() == rows
    assert accuracy == np.mean((guesses == labels)[picked])


def test_model_size_is_that_of_its_pickle(time):
    class Heavy(Centroids):
        def fit(self, x, y):
            self.weights = np.ones(1_000_000)
            return super().fit(x, y)

    bench = bench_of(Heavy, time)
    bench.trial(0)
    assert bench.model_bytes() == pytest.approx(len(pickle.dumps(np.ones(1_000_000))), rel=0.01)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda rows: np.zeros((rows, 3)), "shape"),
        (lambda rows: np.zeros(rows - 1), "shape"),
        (lambda rows: np.full(rows, 0.5), "0.5, which is not a label"),
        (lambda rows: np.full(rows, 3), "3, which is not a label"),
        (lambda rows: np.full(rows, "ant"), "ant, which is not a label"),
    ],
)
def test_an_answer_that_is_not_a_label_a_row_is_refused(time, answer, message):
    class Odd(Centroids):
        def predict(self, x):
            return answer(len(x))

    with pytest.raises(ValueError, match=message):
        bench_of(Odd, time).trial(0)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(60, 6000), st.integers(1, 700), st.integers(2, 50), st.booleans())
def test_the_warm_up_has_every_class_and_the_batch_shapes_of_a_trial(rows, batch, classes, ours):
    y = np.zeros(rows, np.int64)
    y[-classes:] = np.arange(classes)
    x = np.arange(rows, dtype=np.float32)[:, None]
    params = {"batch_size": batch, "max_iter": 200}
    case = job(Toy(), family="bp" if ours else "custom", n_train=rows, params=params).case
    short, arrays = rehearsal(case, Arrays(x, y, x, y))

    def shapes(count):
        return {len(range(count)[start : start + batch]) for start in range(0, count, batch)}

    assert set(arrays.y_train) == set(range(classes))
    assert shapes(len(arrays.y_train)) == shapes(rows)
    assert len(arrays.y_train) < 600 + 5 * batch
    assert np.array_equal(y[arrays.x_train[:, 0].astype(int)], arrays.y_train)
    assert short == {"batch_size": batch, "max_iter": 2 if ours else 200}
    assert not arrays.x_train.flags.writeable


def test_numba_is_seen_to_compile_on_first_use_only():
    import numba

    double = numba.njit(lambda value: 2 * value)
    with watching_numba_and_triton() as first:
        double(1)
    with watching_numba_and_triton() as second:
        double(1)
    assert first.seconds > 0 == second.seconds


def test_tritons_hooks_are_used_and_put_back():
    runtime = pytest.importorskip("triton.knobs").runtime
    with watching_numba_and_triton() as compilation:
        assert not runtime.jit_cache_hook(key="k")  # A true answer would cancel the launch.
        runtime.jit_post_compile_hook(key="k")
    assert compilation.seconds > 0
    assert runtime.jit_cache_hook is None
