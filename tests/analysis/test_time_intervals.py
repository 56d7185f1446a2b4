import numpy as np
import pytest
from scipy import stats

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.time_intervals import median_time, spread, time_ratio


@pytest.mark.parametrize("n", [3, 4, 5])
def test_intervals_on_a_few_times_hold_scipys_t_intervals_and_little_more(n):
    rng = np.random.default_rng(n)
    slow, fast = rng.lognormal(1, 0.1, n), rng.lognormal(0, 0.2, n)
    logs = np.log(slow), np.log(fast)
    for estimate, value, test in [
        (median_time(slow), np.median(slow), stats.ttest_1samp(logs[0], 0)),
        (
            time_ratio(slow, fast, paired=True),
            np.median(slow) / np.median(fast),
            stats.ttest_rel(*logs),
        ),
        (
            time_ratio(slow, fast),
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
    low, high = median_time(times).interval
    assert expected.low <= low < expected.low + 1
    assert expected.high - 1 < high <= expected.high


@pytest.mark.parametrize("times", [[2.0], [2.0, 2.0]])
def test_one_or_two_repeats_give_a_value_and_no_interval(times):
    assert median_time(times) == Estimate(2.0, None)
    assert time_ratio(times, [1.0] * 5, paired=True) == Estimate(2.0, None)
    assert time_ratio(times, [1.0] * 5) == Estimate(2.0, None)
    assert spread(times) is None


def test_equal_times_give_an_interval_of_no_width():
    assert median_time([1.0] * 4).interval == (1.0, 1.0)


def test_the_interval_holds_the_median_of_skewed_times():
    estimate = median_time([1.0] * 16 + [3.0] * 14)
    assert estimate.interval[0] == estimate.value == 1.0


def test_drift_does_not_average_away():
    ratio = time_ratio([1.0] * 100, [1.0] * 100, drift=0.02)
    assert np.log(ratio.interval[1]) == pytest.approx(1.96 * 0.02 * np.sqrt(2), rel=1e-3)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("n", [5, 8, 30])
def test_more_confidence_widens_a_ratios_interval(n, paired):
    times = np.random.default_rng(n).lognormal(0, 0.1, (2, n))
    loose, strict = (time_ratio(*times, paired=paired, confidence=c) for c in (0.8, 0.999))
    assert strict.low < loose.low < loose.value < loose.high < strict.high
