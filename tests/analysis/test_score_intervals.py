from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY, METRICS
from gpubench.analysis.score_intervals import mean_score, score_gain
from tests.analysis.synthetic import TRUTH, seeded_predictions, wrong_on


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize(("right", "n"), [(0, 7), (7, 7), (1, 1), (33, 50), (9446, 10_000)])
def test_an_accuracy_that_no_seed_changes_has_scipys_exact_interval(right, n, seeds):
    expected = stats.binomtest(right, n).proportion_ci(method="exact")
    accuracy = mean_score([np.arange(n) < right] * seeds, np.ones(n, int))
    assert (accuracy.value, *accuracy.interval) == pytest.approx((right / n, *expected))


def test_the_balanced_gain_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice([0, 1, 3], 500, p=[0.9, 0.08, 0.02])
    ours, theirs = (np.where(rng.random(500) < 0.2, 0, truth) for _ in range(2))
    gain = score_gain([ours], [theirs], truth, BALANCED_ACCURACY)
    expected = balanced_accuracy_score(truth, ours) - balanced_accuracy_score(truth, theirs)
    assert gain.low < gain.value == pytest.approx(expected)
    assert gain.value < gain.high


def test_with_one_seed_the_interval_on_a_gain_is_the_paired_one_over_the_rows():
    ours, theirs = wrong_on(slice(300)), wrong_on(slice(100, 380))
    paired = stats.ttest_rel(1.0 * (ours == TRUTH), 1.0 * (theirs == TRUTH))
    interval = score_gain([ours], [theirs], TRUTH).interval
    assert interval == pytest.approx(tuple(paired.confidence_interval()), abs=3e-5)


def test_repeating_the_same_predictions_adds_no_certainty():
    ours, theirs = wrong_on(slice(300)), wrong_on(slice(100, 380))
    once = score_gain([ours], [theirs], TRUTH).interval
    assert score_gain([ours] * 10, [theirs] * 10, TRUTH).interval == pytest.approx(once)


def test_the_jackknife_finds_the_interval_that_accuracy_has_from_its_rows():
    rng = np.random.default_rng(0)
    ours, theirs = (seeded_predictions(rng, 4, error, 0.002) for error in (0.05, 0.07))
    exact = score_gain(ours, [np.roll(seed, 1000) for seed in theirs], TRUTH)
    opaque = replace(ACCURACY, is_hit_rate=False)
    found = score_gain(ours, [np.roll(seed, 1000) for seed in theirs], TRUTH, opaque)
    assert found.value == pytest.approx(exact.value)
    assert found.high - found.low == pytest.approx(exact.high - exact.low, rel=0.2)


def test_a_class_of_one_test_row_leaves_a_gain_in_auc_without_an_interval():
    truth, rising = np.array([0, 0, 0, 1]), np.arange(8.0).reshape(4, 2)
    auc = next(metric for metric in METRICS if metric.name == "roc_auc")
    gain = score_gain([rising], [-rising], truth, auc)
    assert (gain.value, gain.interval) == (1, None)
