"""The gate's error rates. benchmarks/gate_simulation.py prints them for more settings."""

import pytest

from gpubench.errors import InputError
from gpubench.results.gate import Limits, judge_predictions, judge_times
from tests.results.simulation import Scenario, trip_rate
from tests.results.synthetic import TRUTH, wrong_on

STEADY = [1.0, 1.01, 0.99, 1.0, 1.02]


def verdict(old, new, **limits):
    return judge_times(old, new, Limits(**limits), n_cases=6).verdict


def test_unchanged_runs_trip_the_gate_in_at_most_2_of_100_comparisons():
    assert trip_rate(Scenario()) <= 0.02


def test_a_slowdown_of_a_quarter_in_one_measure_of_one_case_is_caught():
    assert trip_rate(Scenario(slowdown=0.25)) >= 0.95


def test_a_drop_of_one_point_in_one_case_is_caught():
    assert trip_rate(Scenario(drop=0.01)) >= 0.95


@pytest.mark.parametrize(
    ("factor", "expected"), [(0.5, "faster"), (1.0, "same"), (1.09, "same"), (1.15, "slower")]
)
def test_steady_times_are_judged_by_the_threshold(factor, expected):
    assert verdict(STEADY, [factor * time for time in STEADY]) == expected


def test_a_change_that_drift_explains_does_not_trip_however_steady_each_run_is():
    assert verdict([1.0] * 50, [1.05] * 50, threshold=0.01) == "unclear"
    assert verdict([1.0] * 50, [1.05] * 50, threshold=0.01, drift=0.0) == "slower"


def test_a_stalled_trial_neither_hides_a_slowdown_nor_makes_one():
    doubled = [2 * time for time in STEADY]
    assert verdict(STEADY, [*doubled[:4], 30.0]) == "slower"
    assert verdict([*STEADY[:4], 30.0], doubled) == "slower"
    assert verdict(STEADY, [*STEADY[:4], 30.0]) == "same"


def test_a_call_of_a_millisecond_must_change_by_more_than_a_long_one():
    assert verdict([0.001] * 5, [0.0013] * 5) == "unclear"
    assert verdict([0.001] * 5, [0.005] * 5) == "slower"


def test_a_certain_but_negligible_loss_of_accuracy_does_not_trip():
    truth = TRUTH.repeat(10)
    for lost, expected in [(90, "same"), (200, "less accurate")]:
        new = [wrong_on(slice(lost), truth)] * 3
        assert judge_predictions([truth] * 3, new, truth, 1).verdict == expected


@pytest.mark.parametrize("threshold", [-0.1, float("nan"), float("inf")])
def test_a_meaningless_threshold_is_refused(threshold):
    with pytest.raises(InputError, match="threshold"):
        Limits(threshold=threshold)
