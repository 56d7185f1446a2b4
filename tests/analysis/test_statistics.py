import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from gpubench.analysis import statistics
from gpubench.results.statistics import mcnemar
from tests.analysis.synthetic import TRUTH, wrong_on


@pytest.mark.parametrize("n", [3, 4, 5])
def test_intervals_on_a_few_times_hold_scipys_t_intervals_and_little_more(n):
    rng = np.random.default_rng(n)
    slow, fast = rng.lognormal(1, 0.1, n), rng.lognormal(0, 0.2, n)
    logs = np.log(slow), np.log(fast)
    for estimate, value, test in [
        (statistics.median_time(slow), np.median(slow), stats.ttest_1samp(logs[0], 0)),
        (
            statistics.paired_ratio(slow, fast),
            np.median(slow) / np.median(fast),
            stats.ttest_rel(*logs),
        ),
        (
            statistics.unpaired_ratio(slow, fast),
            np.median(slow) / np.median(fast),
            stats.ttest_ind(*logs, equal_var=False),
        ),
    ]:
        assert estimate.value == pytest.approx(value)
        (low, high), student = np.log(estimate.interval), test.confidence_interval()
        assert low - 1e-12 <= student.low < student.high <= high + 1e-12
        assert high - low < 1.5 * (student.high - student.low)


@pytest.mark.parametrize("n", [6, 10, 55])
def test_the_interval_on_many_times_lies_within_one_rank_of_scipys_sign_test(n):
    times = np.arange(1.0, n + 1)
    expected = stats.quantile_test(times).confidence_interval()
    low, high = statistics.median_time(times).interval
    assert expected.low <= low < expected.low + 1
    assert expected.high - 1 < high <= expected.high


@pytest.mark.parametrize("times", [[2.0], [2.0, 2.0]])
def test_one_or_two_repeats_give_a_value_and_no_interval(times):
    assert statistics.median_time(times) == statistics.Estimate(2.0, None)
    assert statistics.paired_ratio(times, [1.0] * 5) == statistics.Estimate(2.0, None)
    assert statistics.unpaired_ratio(times, [1.0] * 5) == statistics.Estimate(2.0, None)
    assert statistics.spread(times) is None


def test_equal_times_give_an_interval_of_no_width():
    assert statistics.median_time([1.0] * 4).interval == (1.0, 1.0)


def test_the_interval_holds_the_median_of_skewed_times():
    estimate = statistics.median_time([1.0] * 16 + [3.0] * 14)
    assert estimate.interval[0] == estimate.value == 1.0


def test_drift_does_not_average_away():
    ratio = statistics.unpaired_ratio([1.0] * 100, [1.0] * 100, drift=0.02)
    assert np.log(ratio.interval[1]) == pytest.approx(1.96 * 0.02 * np.sqrt(2), rel=1e-3)


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize(("right", "n"), [(0, 7), (7, 7), (1, 1), (33, 50), (9446, 10_000)])
def test_an_accuracy_that_no_seed_changes_has_scipys_exact_interval(right, n, seeds):
    expected = stats.binomtest(right, n).proportion_ci(method="exact")
    accuracy = statistics.mean_accuracy([np.arange(n) < right] * seeds, np.ones(n, int))
    assert (accuracy.value, *accuracy.interval) == pytest.approx((right / n, *expected))


@pytest.mark.parametrize(("only_first", "only_second"), [(0, 5), (12, 12), (40, 71), (1, 0)])
def test_mcnemar_is_the_exact_binomial_test_of_the_disagreements(only_first, only_second):
    shared = list(range(5000, 5100))
    first = wrong_on([*shared, *range(only_second)])
    second = wrong_on([*shared, *range(1000, 1000 + only_first)])
    result = mcnemar(first, second, TRUTH)
    assert (result.only_first, result.only_second) == (only_first, only_second)
    expected = stats.binomtest(only_first, only_first + only_second).pvalue
    assert result.p_value == pytest.approx(expected)


def test_mcnemar_finds_nothing_between_equal_predictions():
    assert mcnemar(TRUTH, TRUTH, TRUTH).p_value == 1.0


def test_the_balanced_gain_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice([0, 1, 3], 500, p=[0.9, 0.08, 0.02])
    ours, theirs = (np.where(rng.random(500) < 0.2, 0, truth) for _ in range(2))
    gain, low, high = statistics.accuracy_gain([ours], [theirs], truth, balanced=True)
    expected = balanced_accuracy_score(truth, ours) - balanced_accuracy_score(truth, theirs)
    assert low < gain == pytest.approx(expected)
    assert gain < high


def test_with_one_seed_the_interval_on_a_gain_is_the_paired_one_over_the_rows():
    ours, theirs = wrong_on(slice(300)), wrong_on(slice(100, 380))
    paired = stats.ttest_rel(1.0 * (ours == TRUTH), 1.0 * (theirs == TRUTH))
    _, *interval = statistics.accuracy_gain([ours], [theirs], TRUTH)
    assert interval == pytest.approx(list(paired.confidence_interval()), abs=3e-5)


def test_repeating_the_same_predictions_adds_no_certainty():
    ours, theirs = wrong_on(slice(300)), wrong_on(slice(100, 380))
    once = statistics.accuracy_gain([ours], [theirs], TRUTH)
    assert statistics.accuracy_gain([ours] * 10, [theirs] * 10, TRUTH) == pytest.approx(once)
