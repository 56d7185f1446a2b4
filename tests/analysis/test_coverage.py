"""95% intervals hold the true value 95% of the time. benchmarks/interval_simulation.py has more."""

import numpy as np
import pytest
from scipy import stats

from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY, METRICS
from gpubench.analysis.score_intervals import score_gain
from tests.analysis.known_truths import (
    NOISES,
    Models,
    accuracy_coverage,
    metric_coverage,
    score_coverage,
    time_coverage,
)


def least_share(runs):
    """A true 95% interval falls under this share for one random seed in a thousand."""
    return stats.binom.ppf(0.001, runs, 0.95) / runs


@pytest.mark.parametrize(
    "models",
    [
        Models(1),
        Models(2, 0.3, rows=5000, second="fixed"),
        Models(2, 0.3),
        Models(3, 0.3, second="shared"),
        Models(5, 0.3, second="fixed"),
        Models(5, 0.3),
        Models(10, 0.3, rows=500),
        Models(3, rows=30),
        Models(1, rows=30, accuracies=(0.997, 0.98)),
        Models(5, 0.3, rows=200, accuracies=(0.997, 0.98)),
    ],
    ids=repr,
)
def test_intervals_on_accuracy_cover_the_rows_and_the_seeds(models):
    for name, coverage in accuracy_coverage(models, 1000).items():
        assert coverage.share >= least_share(1000), name


@pytest.mark.parametrize("second", ["independent", "shared"])
@pytest.mark.parametrize("seed_effect", [0, 0.3])
def test_with_five_seeds_the_interval_on_a_gain_is_little_wider_than_it_must_be(
    seed_effect, second
):
    assert accuracy_coverage(Models(5, seed_effect, second=second), 400)["gain"].width < 1.5


@pytest.mark.parametrize(("metric", "rare_rows"), [(ACCURACY, 200), (BALANCED_ACCURACY, 10)])
def test_a_few_lost_rows_are_covered_also_where_their_class_is_rare(metric, rare_rows):
    """Exact: the model loses each row of one class with some chance, and no other row."""
    truth = np.repeat(np.arange(10), [rare_rows, *[200] * 9])
    lost = np.arange(rare_rows + 1)
    answers = (np.where(np.arange(len(truth)) < count, 1, truth) for count in lost)
    lows, highs = np.transpose(
        [score_gain([labels], [truth], truth, metric).interval for labels in answers]
    )
    for expected in np.arange(0.25, 10, 0.25):
        true = -expected / rare_rows / 10
        chances = stats.binom.pmf(lost, rare_rows, expected / rare_rows)
        assert chances[(lows <= true) & (true <= highs)].sum() >= 0.95, expected


@pytest.mark.parametrize("metric", [m for m in METRICS if not m.is_hit_rate], ids=lambda m: m.name)
def test_the_jackknife_covers_a_gain_in_any_other_metric(metric):
    found = metric_coverage(metric, 150)
    assert found.share >= least_share(150)
    assert found.width < 1.6


@pytest.mark.parametrize("metric", METRICS[1:], ids=lambda metric: metric.name)
def test_one_models_score_is_covered_in_every_metric(metric):
    found = score_coverage(metric, 120)
    assert found.share >= least_share(120)
    assert found.width < 1.6


@pytest.mark.parametrize("repeats", [3, 5, 10, 30])
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_on_times_cover_the_median_however_skewed_the_noise(noise, repeats):
    for name, coverage in time_coverage(noise, repeats, 1000).items():
        assert coverage.share >= least_share(1000), name
        assert coverage.width < 3, name
