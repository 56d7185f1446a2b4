from dataclasses import replace

import pytest

from gpubench.analysis.target import time_to_target
from tests.analysis import synthetic


def crossing_at(*seconds):
    trials = synthetic.trials(synthetic.case("cnn"), [9.0] * len(seconds), target_accuracy=0.99)
    return [replace(t, seconds_to_target=s) for t, s in zip(trials, seconds, strict=True)]


@pytest.mark.parametrize(
    ("crossings", "median", "reached"),
    [
        ((3.0, 1.0, 2.0), 2.0, 3),
        ((1.0, None, 4.0), 4.0, 2),
        ((1.0, None, None), None, 1),
        ((1.0, None), None, 1),
        ((None,), None, 0),
    ],
)
def test_a_seed_that_never_gets_there_counts_against_the_median(crossings, median, reached):
    target = time_to_target(crossing_at(*crossings))
    assert (target.seconds, target.reached, target.repeats) == (median, reached, len(crossings))


def test_a_model_that_was_not_scored_in_training_has_no_result():
    assert time_to_target(synthetic.trials(synthetic.case("svm"))) is None
