import pickle

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import gpubench
from gpubench import SVC
from tests.engines.svm_oracle import ROUNDING, judge


@pytest.fixture(scope="module")
def digits():
    data = gpubench.load("mnist")
    return data.x_train[:2800], data.y_train[:2800], data.x_test[:2000]


def blobs(rows, classes=3, seed=0, **options):
    x, y = make_classification(
        rows + 1000, 13, n_informative=6, n_classes=classes, random_state=seed, **options
    )
    return x[:rows], y[:rows], x[rows:]


def assert_matches_libsvm(x, y, test, sample_weight=None, atol=5e-3, **params):
    ours = SVC(**params).fit(x, y, sample_weight)
    params.pop("cache_size", None)
    theirs = svm.SVC(**params).fit(x, y, sample_weight)
    assert np.mean(ours.predict(test) == theirs.predict(test)) >= 0.999
    for model in ours, theirs:
        model.decision_function_shape = "ovo"
    expected = theirs.decision_function(test[:200])
    np.testing.assert_allclose(ours.decision_function(test[:200]), expected, atol=atol, rtol=atol)
    return ours, theirs


@pytest.mark.parametrize("C", [1, 1000])
def test_agrees_with_libsvm_on_8_bit_images(digits, C):
    assert_matches_libsvm(*digits, C=C, gamma="auto")


def test_agrees_with_libsvm_on_standardised_images(digits):
    x, y, test = digits
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-3
    assert_matches_libsvm((x[:1500] - mean) / spread, y[:1500], (test - mean) / spread, C=10)


@pytest.mark.parametrize("eight_bit", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "rbf", "C": 30},
        {"kernel": "linear", "C": 0.05},
        {"kernel": "poly", "degree": 3, "coef0": 0.5},
        {"kernel": "poly", "degree": 2, "gamma": 0.03, "class_weight": "balanced"},
    ],
    ids=lambda params: params["kernel"],
)
def test_agrees_with_libsvm_for_each_kernel(params, classes, eight_bit):
    x, y, test = blobs(1301, classes, weights=[0.15] * (classes - 1))
    if eight_bit:
        x, test = (np.rint(rows.clip(-4, 4) * 16) / 16 + 1 for rows in (x, test))
    assert_matches_libsvm(x, y, test, tol=1e-5, **params)


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_libsvm_on_random_weighted_problems(seed):
    rng = np.random.default_rng(seed)
    x, y, test = blobs(rng.integers(40, 1200), rng.integers(2, 6), seed, flip_y=rng.random() / 2)
    weights = rng.uniform(0.1, 3, len(y))
    params = {"C": 10 ** rng.uniform(-1, 2), "gamma": 10 ** rng.uniform(-2.5, -0.5)}
    assert_matches_libsvm(x, y, test, weights, tol=1e-5, class_weight={0: 2.5}, **params)


@pytest.mark.parametrize("classes", [2, 4])
def test_fitted_attributes_mean_what_they_do_in_scikit_learn(classes):
    x, y, test = blobs(150, classes)
    ours, theirs = assert_matches_libsvm(x, y, test, kernel="linear", C=0.1, tol=1e-8)
    for name in "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "coef_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    for model in ours, theirs:
        model.set_params(decision_function_shape="ovr", break_ties=True)
    np.testing.assert_array_equal(ours.predict(test), theirs.predict(test))


@pytest.mark.parametrize(
    ("rows", "gamma", "noise", "fewest_free"),
    [(3000, 0.5, 0.5, 2500), (9000, 0.005, 0.05, 10), (9000, 0.3, 0.3, 4000)],
    ids=["beyond the working set", "by subsets", "subsets given up"],
)
def test_large_problems_stop_on_libsvms_test(rows, gamma, noise, fewest_free):
    x, y, _ = blobs(rows, 2, flip_y=noise)
    model = SVC(C=50, gamma=gamma, tol=1e-3).fit(x, y)
    beta, sign = np.zeros(len(y)), 2.0 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    gradient = sign - rbf_kernel(x, model.support_vectors_, gamma) @ model.dual_coef_[0]
    up, low = beta < np.maximum(50 * sign, 0), beta > np.minimum(50 * sign, 0)
    assert np.sum(up & low) > fewest_free
    assert gradient[up].max() - gradient[low].min() < 1.5e-3  # With float32's rounding of K.
    assert abs(beta.sum()) < 1e-8


@pytest.mark.parametrize("megabytes", [1e-6, 0.05, 0.7])
def test_a_small_cache_gives_the_same_model(megabytes):
    assert_matches_libsvm(*blobs(1500, 2, flip_y=0.3), C=5, tol=1e-5, cache_size=megabytes)


@pytest.mark.parametrize("megabytes", [3, 100], ids=["some rows cached", "all rows cached"])
def test_agrees_with_libsvm_where_most_wide_rows_are_support_vectors(megabytes):
    x, y = make_classification(1801, 150, flip_y=0.3, random_state=0)
    ours, _ = assert_matches_libsvm(x[:1601], y[:1601], x[1601:], tol=1e-5, cache_size=megabytes)
    assert len(ours.support_) > 1200


@pytest.mark.parametrize("classes", [2, 6])
def test_threads_give_the_same_model(classes):
    x, y, test = blobs(4000, classes)
    one, three = (SVC(n_jobs=jobs).fit(x, y).decision_function(test) for jobs in (1, 3))
    np.testing.assert_allclose(one, three, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_apart_clusters_lose_no_precision(dtype):
    x, y, test = blobs(700, 2)
    x[::2, 0] += 3e4
    test[::2, 0] += 3e4
    assert_matches_libsvm(x.astype(dtype), y, test.astype(dtype), gamma=0.05, tol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("eight_bit", [False, True])
def test_a_few_rows_get_the_decisions_that_they_get_in_a_batch(digits, kernel, eight_bit):
    x, y, test = digits if eight_bit else blobs(1500, flip_y=0.5)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(x, y)
    assert len(model.support_) > 600
    expected = model.decision_function(test[:100])
    for count in 1, 2, 6:
        found = model.decision_function(test[:count])
        np.testing.assert_allclose(found, expected[:count], atol=1e-6)


def test_test_rows_off_the_training_grid_are_not_rounded_onto_it(digits):
    x, y, test = digits
    assert_matches_libsvm(x[:400], y[:400], 1.3 * test[:500] - 0.0007, tol=1e-5)


def test_rows_without_weight_take_no_part():
    x, y, test = blobs(900)
    kept = np.arange(900) % 3 > 0
    weighted = SVC(gamma=0.1).fit(x, y, sample_weight=kept)
    alone = SVC(gamma=0.1).fit(x[kept], y[kept])
    np.testing.assert_allclose(
        weighted.decision_function(test), alone.decision_function(test), atol=5e-3
    )
    np.testing.assert_array_equal(x[weighted.support_], weighted.support_vectors_)


@pytest.mark.parametrize("rows", [20, 1200])
def test_identical_rows_with_both_labels_converge(rows):
    x, y = np.ones((rows, 3)), np.arange(rows) % 4 == 0
    assert_matches_libsvm(x, y, x)


def test_a_refit_or_a_pickle_keeps_no_packed_vectors():
    x, y, test = blobs(200)
    model = SVC().fit(x, y)
    size, before = len(pickle.dumps(model)), model.predict(test)
    assert len(pickle.dumps(model)) == size
    assert np.mean(model.fit(x, 2 - y).predict(test) == 2 - before) > 0.97


@pytest.mark.parametrize("rows", [100, 2000])
def test_warns_when_stopped_early(rows):
    with pytest.warns(ConvergenceWarning):
        assert SVC(max_iter=5).fit(*blobs(rows)[:2]).n_iter_.tolist() == [5, 5, 5]


@pytest.mark.parametrize("rows", [100, 2000])
def test_an_overflowing_kernel_is_an_error(rows):
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=200, gamma=100).fit(*blobs(rows)[:2])


def test_a_class_without_weight_is_named():
    x, y, _ = blobs(60)
    with pytest.raises(ValueError, match="No row of class 1"):
        SVC().fit(x, y, sample_weight=y != 1)


@pytest.mark.parametrize(("C", "gamma"), [(1e6, 1e-5), (2.0**15, 2.0**-15)])
def test_a_large_c_with_a_small_gamma_keeps_its_precision(C, gamma):
    x, y = make_classification(2500, 12, n_informative=6, flip_y=0.1, random_state=1)
    params = {"kernel": "rbf", "C": C, "gamma": gamma}
    ours, theirs = (kind(**params).fit(x[:1000], y[:1000]) for kind in (SVC, svm.SVC))
    exact = judge(ours, params, x[:1000], y[:1000], None, x[1000:])
    assert exact.gap < ours.tol + 2 * ROUNDING
    np.testing.assert_allclose(
        ours.decision_function(x[1000:]), exact.decisions[:, 0], atol=ROUNDING
    )
    # libsvm rounds its kernel to float32, so here it is the rougher of the two.
    assert ours.score(x[1000:], y[1000:]) >= theirs.score(x[1000:], y[1000:]) - 0.005


@pytest.mark.parametrize("scale", [1e-25, 1e17, 1e25])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_default_gamma_undoes_any_scale_of_float32_rows(scale, kernel):
    x, y, test = blobs(2000)
    expected = svm.SVC(kernel=kernel).fit(x, y).predict(test)
    found = SVC(kernel=kernel).fit(np.float32(x * scale), y).predict(np.float32(test * scale))
    assert np.mean(found == expected) >= 0.998


def test_float32_nanosecond_timestamps_give_what_float64_gives():
    rng = np.random.default_rng(0)
    x = np.float32(np.column_stack([rng.uniform(0.2e18, 1.8e18, 1800), rng.normal(size=1800)]))
    ours, _ = assert_matches_libsvm(x[:1400], x[:1400, 0] > 1e18, x[1400:])
    assert ours.score(x[1400:], x[1400:, 0] > 1e18) > 0.97


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_a_variance_beyond_float64_is_an_error(scale):
    x, y, _ = blobs(50)
    with pytest.raises(ValueError, match="Scale X"):
        SVC().fit(x * scale, y)


def test_a_small_difference_beside_a_large_constant_is_seen_or_refused():
    model = SVC(kernel="poly", degree=2, gamma="auto")
    x = [[3, 120000], [4, 120000]]
    assert model.fit(x, [0, 1]).predict(x).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Standardise X"):
        model.fit([[3, 1.2e10], [4, 1.2e10]], [0, 1])


@pytest.mark.parametrize("eight_bit", [False, True])
def test_a_far_offset_moves_only_a_linear_models_intercept(eight_bit):
    x, y, test = blobs(300)
    if eight_bit:
        x, test = (np.rint(rows.clip(-4, 4) * 16) / 16 for rows in (x, test))
    params = {"kernel": "linear", "tol": 1e-6, "decision_function_shape": "ovo"}
    ours, theirs = SVC(**params).fit(x + 1e8, y), svm.SVC(**params).fit(x, y)
    expected = theirs.decision_function(test)
    np.testing.assert_allclose(ours.decision_function(test + 1e8), expected, atol=5e-3)
    np.testing.assert_allclose((test + 1e8) @ ours.coef_.T + ours.intercept_, expected, atol=0.05)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_test_row_far_beyond_the_training_rows_gets_libsvms_decision(kernel):
    x, y, test = blobs(300, 2)
    test = test[:40] * 10.0 ** np.arange(40)[:, None]
    ours, theirs = (kind(kernel=kernel, tol=1e-4).fit(x, y) for kind in (SVC, svm.SVC))
    expected = theirs.decision_function(test)
    np.testing.assert_allclose(ours.decision_function(test), expected, rtol=0.02, atol=5e-3)


@pytest.mark.parametrize("gamma", [1e-10, 30])
def test_vanishing_decisions_between_balanced_classes_keep_their_signs(gamma):
    x, y, test = blobs(400, 2, flip_y=0)
    rows = np.concatenate([np.flatnonzero(y == label)[:100] for label in (0, 1)])
    params = {"kernel": "rbf", "C": 0.5, "gamma": gamma}
    model = SVC(**params).fit(x[rows], y[rows])
    exact = judge(model, params, x[rows], y[rows], None, test).decisions[:, 0]
    assert abs(exact).max() < 1e-5
    assert 0.2 < np.mean(exact > 0) < 0.8
    assert np.mean(model.predict(test) == (exact > 0)) > 0.9


@pytest.mark.parametrize("tol", [1e-3, 1e-9], ids=["float32", "float64"])
def test_hundreds_of_small_classes_beside_a_large_one_agree_with_libsvm(tol):
    rng = np.random.default_rng(0)
    y = np.r_[np.repeat(np.arange(200), rng.integers(1, 9, 200)), [200] * 300]
    x = rng.normal(size=(201, 10))[y] + rng.normal(0, 0.5, (len(y), 10))
    ours, theirs = assert_matches_libsvm(x, y, x[::9] + 0.1, tol=tol)
    for model in ours, theirs:
        model.decision_function_shape = "ovr"
    found, expected = (model.decision_function(x[:20]) for model in (ours, theirs))
    assert np.mean(abs(found - expected) < 0.01) > 0.99


@pytest.mark.parametrize(
    ("rows", "features", "params"),
    [
        (9000, 13, {"C": 1e5, "gamma": 1e-5}),
        (2500, 13, {"C": 5, "gamma": 0.1, "tol": 1e-8, "cache_size": 1}),
        (1600, 300, {"C": 5, "gamma": 0.002, "tol": 1e-8}),
    ],
    ids=["by subsets", "a small cache", "wide"],
)
@pytest.mark.parametrize("eight_bit", [False, True])
def test_large_problems_reach_their_tolerance_in_float64(rows, features, params, eight_bit):
    x, y = make_classification(rows, features, flip_y=0.1, random_state=0)
    x = np.rint(x.clip(-4, 4) * 16) / 16 if eight_bit else x
    model = SVC(**params).fit(x, y)
    beta, bounds = np.zeros(rows), model.C * (2.0 * y - 1)
    beta[model.support_] = model.dual_coef_[0]
    sums = rbf_kernel(x, model.support_vectors_, model.gamma) @ model.dual_coef_[0]
    gradient = np.sign(bounds) - sums
    up, low = beta < np.maximum(bounds, 0), beta > np.minimum(bounds, 0)
    assert gradient[up].max() - gradient[low].min() < 1.1 * model.tol
    np.testing.assert_allclose(model.decision_function(x), sums + model.intercept_, atol=model.tol)
