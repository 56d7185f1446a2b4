"""The gate's error rates. benchmarks/gate_simulation.py prints them for more settings."""

from dataclasses import replace
from functools import partial

import pytest

from gpubench.analysis.gate import Limits, Timing, judge_scores, judge_times, timings
from gpubench.analysis.metrics import ACCURACY
from gpubench.analysis.score_intervals import score_gain
from gpubench.analysis.summary import summarize
from gpubench.errors import InputError
from gpubench.results.schema import SHARED_CPU, SHARED_GPU
from tests.analysis.simulation import Scenario, trip_rate
from tests.analysis.synthetic import TRUTH, case, record, trials, wrong_on

STEADY = [1.0, 1.01, 0.99, 1.0, 1.02]


def verdict(old, new, **limits):
    """Of times from runs that were long and undisturbed."""
    return judge_times(Timing(old, 60), Timing(new, 60), Limits(**limits), n_cases=6).verdict


def judged(old, new, disturbances=()):
    return judge_times(Timing(old, sum(old)), Timing(new, sum(new), disturbances), Limits(), 6)


def scaled(factor):
    return [factor * time for time in STEADY]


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
    assert verdict(STEADY, scaled(factor)) == expected


def test_a_change_that_drift_explains_does_not_trip_however_steady_each_run_is():
    assert verdict([1.0] * 50, [1.05] * 50, threshold=0.01) == "undecided"
    assert verdict([1.0] * 50, [1.05] * 50, threshold=0.01, drift=0.0) == "slower"


def test_a_short_run_that_a_slow_spell_could_cover_is_undecided_until_it_is_repeated_enough():
    # Two real runs of the same code, each steady to 1%.
    old, new = [0.1540, 0.1543, 0.1547, 0.1548, 0.1538], [0.2238, 0.2260, 0.2233, 0.2241, 0.2261]
    change = judged(old, new)
    assert change.verdict == "undecided"
    assert "with 65 repeats" in change.doubt
    assert judged(new, old).verdict == "same"
    assert judged(old * 13, new * 13).verdict == "slower"


@pytest.mark.parametrize(("drift", "expected"), [(0.02, "slower"), (0.2, "undecided")])
def test_a_short_run_is_judged_by_the_drift_where_that_is_given(drift, expected):
    old, new = Timing(scaled(0.1), 0.5), Timing(scaled(0.125), 0.6)
    assert judge_times(old, new, Limits(drift=drift), 6).verdict == expected


def test_a_short_run_that_takes_twice_as_long_is_slower():
    assert judged(scaled(0.02), scaled(0.04)).verdict == "slower"


def test_a_slowdown_that_some_trials_escape_is_undecided():
    assert verdict(STEADY * 4, [*scaled(1.5) * 3, *STEADY]) == "undecided"


@pytest.mark.parametrize(
    ("cause", "factor", "expected"),
    [
        (SHARED_CPU, 6, "undecided"),
        (SHARED_GPU, 6, "undecided"),
        ("the GPU was throttled by heat", 1.5, "undecided"),
        ("the GPU was throttled by heat", 2, "slower"),
    ],
)
def test_a_disturbed_run_is_not_blamed_for_what_the_disturbance_explains(cause, factor, expected):
    change = judged(scaled(10), scaled(10 * factor), [cause])
    assert (change.verdict, cause in change.doubt) == (expected, expected == "undecided")


@pytest.mark.parametrize(
    ("of", "nanoseconds", "factor", "expected"),
    [
        (case(), 150, 1.5, "undecided"),
        (case(), 150, 5, "slower"),
        (case(), 50, 1.5, "slower"),
        (case(), None, 1.5, "slower"),
        (case(threads=1), 150, 1.5, "slower"),
        (case(device="cuda"), 150, 1.5, "slower"),
    ],
)
def test_cores_that_moved_apart_excuse_threads_on_the_cpu(of, nanoseconds, factor, expected):
    def fits(times, latency):
        (row,) = summarize(record(trials(of, times, core_latency_seconds=latency)))
        return timings(row)["fit"]

    old, new = fits(scaled(10), 35e-9), fits(scaled(10 * factor), nanoseconds and nanoseconds / 1e9)
    assert judge_times(old, new, Limits(), 6).verdict == expected


@pytest.mark.parametrize(("disturbed", "expected"), [(1, []), (2, [SHARED_CPU])])
def test_one_disturbed_trial_in_five_does_not_taint_the_run(disturbed, expected):
    five = trials(case(), [2.0] * 5)
    five[:disturbed] = [replace(trial, noise=[SHARED_CPU]) for trial in five[:disturbed]]
    (row,) = summarize(record(five))
    assert timings(row)["predict"] == Timing([0.2] * 5, pytest.approx(11), expected)


def test_a_stalled_trial_neither_hides_a_slowdown_nor_makes_one():
    doubled = scaled(2)
    assert verdict(STEADY, [*doubled[:4], 30.0]) == "slower"
    assert verdict([*STEADY[:4], 30.0], doubled) == "slower"
    assert verdict(STEADY, [*STEADY[:4], 30.0]) == "same"


def test_a_call_of_a_millisecond_must_change_by_more_than_a_long_one():
    assert verdict([0.001] * 5, [0.0013] * 5) == "undecided"
    assert verdict([0.001] * 5, [0.005] * 5) == "slower"


def test_a_certain_but_negligible_loss_of_accuracy_does_not_trip():
    truth = TRUTH.repeat(10)
    for lost, expected in [(90, "same"), (200, "less accurate")]:
        new = [wrong_on(slice(lost), truth)] * 3
        gain_in = partial(score_gain, new, [truth] * 3, truth)
        assert judge_scores(gain_in, ACCURACY, 1).verdict == expected


@pytest.mark.parametrize("threshold", [-0.1, float("nan"), float("inf")])
def test_a_meaningless_threshold_is_refused(threshold):
    with pytest.raises(InputError, match="threshold"):
        Limits(threshold=threshold)
