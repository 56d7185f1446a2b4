"""The interval over folds, against its formula and against a model whose true score is known."""

import numpy as np
import pytest
from scipy import stats

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.fold_intervals import over_folds, score_over_folds
from gpubench.analysis.metrics import ACCURACY


def test_it_is_nadeau_and_bengios_unless_the_rows_alone_are_less_certain():
    scores = np.array([0.80, 0.84, 0.79, 0.86, 0.81])
    reach = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 20 / 80) * scores.var(ddof=1))
    assert over_folds(scores, Estimate(0.8)).interval == pytest.approx((0.82 - reach, 0.82 + reach))
    assert over_folds(scores, Estimate(0.8, (0.6, 0.9))).interval == pytest.approx((0.62, 0.92))


def test_it_covers_the_true_accuracy_of_an_unstable_model():
    """Nearest centroids among many useless features: their accuracy has a closed form."""
    rng, rows, features = np.random.default_rng(0), 100, 60
    signal, y = np.eye(features)[0], np.arange(rows) % 2
    covered = []
    for _ in range(300):
        x = rng.normal(size=(rows, features)) + np.outer(2 * y - 1, signal)
        answers, truths = [], []
        for tested in np.split(np.arange(rows), 5):
            trained = np.setdiff1d(np.arange(rows), tested)
            direction = (2 * y[trained] - 1) @ x[trained]
            answers.append(x[tested] @ direction > 0)
            truths.append(stats.norm.cdf(direction[0] / np.linalg.norm(direction)))
        score = score_over_folds([np.concatenate(answers).astype(int)], y, ACCURACY, [20] * 5)
        covered.append(score.low <= np.mean(truths) <= score.high)
    assert np.mean(covered) >= 0.94
