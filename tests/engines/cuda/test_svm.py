"""The CUDA SVM against libsvm. Sizes are no multiple of a tile."""

import pickle
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC as LibSVM

from gpubench import SVC
from gpubench.errors import InputError
from gpubench.protocol import Observer, observing
from tests.engines import svm_oracle
from tests.engines.regimes import seeds


def blobs(sizes, features=5, form="float32", spread=1.0, seed=0):
    """Training rows, their labels and 131 unseen rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(size=(len(sizes), features)) * spread
    x = centres[np.r_[y, rng.choice(y, 131)]] + rng.normal(size=(len(y) + 131, features))
    if form == "8-bit":
        x = (np.rint(np.clip(128 + 40 * x, 0, 255)) / 255).astype(np.float32)
    else:
        x = x.astype(form)
    return x[: len(y)], y, x[len(y) :]


def fit_and_decide(x, y, unseen, params, weights=None, working_set=1024):
    with mock.patch("gpubench.engines.svm.cuda.smo.MAX_SIZE", working_set):
        model = SVC(device="cuda", decision_function_shape="ovo", **params).fit(x, y, weights)
    return model, model.decision_function(unseen)


def assert_like_libsvm(on_gpu, x, y, unseen, params, weights=None, **options):
    model, decisions = on_gpu(fit_and_decide, x, y, unseen, params, weights, **options)
    exact = LibSVM(decision_function_shape="ovo", **params | {"tol": 1e-7}).fit(x, y, weights)
    np.testing.assert_allclose(decisions, exact.decision_function(unseen), atol=5e-3)
    return model, decisions


@pytest.mark.parametrize("form", ["8-bit", "float32"])
@pytest.mark.parametrize(
    "params",
    [{"C": 3.0}, {"kernel": "linear", "C": 0.2}, {"kernel": "poly", "coef0": 0.5, "gamma": 0.05}],
    ids=["rbf", "linear", "poly"],
)
def test_decisions_match_libsvm(on_gpu, form, params):
    assert_like_libsvm(on_gpu, *blobs([9, 14, 6], form=form), params)


def test_pairs_longer_than_the_working_set_converge_in_rounds(on_gpu):
    x, y, unseen = blobs([150, 131, 17], 67, "8-bit", spread=0.45)
    params = {"kernel": "linear", "C": 0.02}
    model, _ = assert_like_libsvm(on_gpu, x, y, unseen, params, working_set=128)
    assert model.n_support_[:2].sum() > 128


def test_no_row_violates_the_tolerance(on_gpu):
    x, y, unseen = blobs([140, 133], 3, "8-bit", spread=2.0, seed=3)
    params = {"C": 5.0, "gamma": 2.0, "tol": 0.01}
    model, _ = on_gpu(fit_and_decide, x, y, unseen, params, working_set=128)
    beta, signs = np.zeros(len(y)), 2.0 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    gradient = signs - pairwise_kernels(x.astype(float), metric="rbf", gamma=2.0) @ beta
    up, low = beta < np.maximum(5 * signs, 0), beta > np.minimum(5 * signs, 0)
    assert gradient[up].max() - gradient[low].min() < 0.01
    assert abs(beta.sum()) < 1e-9


def test_weights_scale_the_cost_and_weightless_rows_take_no_part(on_gpu):
    x, y, unseen = blobs([15, 18])
    weights = np.random.default_rng(1).choice([0, 0.3, 2], len(y))
    params = {"gamma": 0.2, "class_weight": {1: 2.5}}
    model, _ = assert_like_libsvm(on_gpu, x, y, unseen, params, weights)
    assert weights[model.support_].all()


def test_clusters_far_apart_and_from_the_origin_keep_their_precision(on_gpu):
    x, y, unseen = blobs([11, 13], form="float64")
    x[::2] += 3e4
    unseen[::2] += 3e4
    assert_like_libsvm(on_gpu, x + 1e5, y, unseen + 1e5, {"gamma": 0.3})


def test_rows_off_the_training_grid_are_not_rounded_to_it(on_gpu):
    x, y, unseen = blobs([12, 9], form="8-bit")
    x, unseen = np.rint(x * 8), unseen * 8 + 20 * (np.arange(131) == 77)[:, None]
    assert_like_libsvm(on_gpu, x, y, unseen, {"kernel": "linear", "C": 0.01})


def test_a_budget_too_small_for_two_pairs_gives_the_same_model(on_gpu):
    x, y, unseen = blobs([7, 5, 6], spread=2.0)
    _, together = on_gpu(fit_and_decide, x, y, unseen, {})
    _, in_turn = on_gpu(fit_and_decide, x, y, unseen, {"cache_size": 0.001})
    assert np.array_equal(together, in_turn)


def test_batches_hold_each_pair_once_within_the_budget_and_with_little_padding():
    pytest.importorskip("triton")
    from gpubench.engines.svm.cuda.engine import _batches, bytes_per_pair

    lengths = np.random.default_rng(0).lognormal(6, 2, 500).astype(int) + 2
    batches = list(_batches(lengths, 50 << 20, 4))
    assert sorted(np.concatenate(batches)) == list(range(500))
    for batch in batches:
        longest = lengths[batch].max()
        assert len(batch) == 1 or len(batch) * bytes_per_pair(longest, 4) <= 50 << 20
        assert longest < 2 * (lengths[batch].min() + 128)


def test_a_pickled_model_predicts_the_same_on_the_cpu(on_gpu):
    x, y, unseen = blobs([8, 7, 6], form="8-bit", spread=2.0)
    model, decisions = on_gpu(fit_and_decide, x, y, unseen, {})
    stored = pickle.dumps(model)
    assert b"torch" not in stored
    with mock.patch("gpubench.devices.unavailable", lambda device: "no card"):
        assert pickle.loads(stored).decision_function(unseen) == pytest.approx(decisions, abs=1e-5)


def stop_early(x, y):
    with pytest.warns(ConvergenceWarning):
        return SVC(device="cuda", max_iter=3).fit(x, y).n_iter_


def test_max_iter_stops_each_pair_with_a_warning(on_gpu):
    x, y, _ = blobs([20, 20, 20])
    assert on_gpu(stop_early, x, y).tolist() == [3, 3, 3]


def test_an_overflowing_kernel_is_an_error_and_not_a_hang(on_gpu):
    x, y, unseen = blobs([5, 6])
    with pytest.raises(InputError, match="overflow"):
        on_gpu(fit_and_decide, x * 1e6, y, unseen, {"kernel": "poly", "degree": 50, "gamma": 1.0})


def test_identical_rows_with_different_labels_end_at_their_bounds(on_gpu):
    x, y = np.ones((6, 2)), np.arange(6) % 2
    model, _ = assert_like_libsvm(on_gpu, x, y, x, {"C": 2.0})
    assert abs(model.dual_coef_).tolist() == [[2.0] * 6]


class Recorder(Observer):
    def __init__(self):
        self.steps, self.transfers = [], 0

    def progress(self, done, total):
        self.steps.append((done, total))

    def transfer(self):
        self.transfers += 1
        return nullcontext()


def watch_a_fit(x, y):
    with observing(recorder := Recorder()):
        SVC(device="cuda").fit(x, y)
    return recorder


def test_the_observer_sees_transfers_and_every_pair_finish(on_gpu):
    recorder = on_gpu(watch_a_fit, *blobs([4, 3, 5], spread=3.0)[:2])
    assert recorder.steps == sorted(recorder.steps)
    assert recorder.steps[-1] == (3, 3)
    assert recorder.transfers


@pytest.mark.parametrize("seed", seeds(10))
def test_solves_libsvms_problem_in_a_hard_regime(on_gpu, seed):
    problem = svm_oracle.draw_problem(seed, most_rows=32, most_steps=200)
    svm_oracle.assert_solves_or_refuses(problem, on_gpu(svm_oracle.attempt, problem, "cuda"))


@pytest.mark.parametrize("form", ["8-bit", "float32"])
def test_a_large_c_with_a_small_gamma_keeps_its_precision(on_gpu, form):
    x, y, unseen = blobs([6, 7], 2, form, spread=2.0)
    params = {"kernel": "rbf", "C": 1e7, "gamma": 1e-6}
    model, decisions = on_gpu(fit_and_decide, x, y, unseen, params)
    exact = svm_oracle.judge(model, params, x, y, None, unseen)
    assert exact.gap < model.tol + 2 * svm_oracle.ROUNDING
    np.testing.assert_allclose(decisions, exact.decisions[:, 0], atol=svm_oracle.ROUNDING)


@pytest.mark.parametrize("scale", [1e-25, 1e17])
def test_the_default_gamma_undoes_any_scale_of_float32_rows(on_gpu, scale):
    x, y, unseen = blobs([9, 14])
    _, decisions = on_gpu(fit_and_decide, x * np.float32(scale), y, unseen * np.float32(scale), {})
    np.testing.assert_allclose(decisions, LibSVM().fit(x, y).decision_function(unseen), atol=5e-3)


def test_a_small_difference_beside_a_large_constant_is_seen(on_gpu):
    x, params = np.float64([[3, 120000], [4, 120000]]), {"kernel": "poly", "degree": 2}
    _, decisions = on_gpu(fit_and_decide, x, [0, 1], x, params | {"gamma": "auto"})
    assert decisions == pytest.approx([-1, 1], abs=0.01)
