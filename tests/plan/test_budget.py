"""A budget goes to the cheap models first, then shrinks searches, and drops a model only last."""

import pytest

from gpubench.plan.budget import FitCost, Workload, share_out


def workload(seconds_at_4000_rows, power=1.0):
    return Workload(FitCost(4000, seconds_at_4000_rows, power), 40_000, 60, 5, 1)


def test_two_small_fits_give_the_growth():
    assert FitCost.through(0.01, 0.16, 4000).at(40_000) == pytest.approx(16)
    assert FitCost.through(0.1, 0.09, 4000).at(40_000) > 0.09  # Noise cannot make it shrink.


def test_what_does_not_fit_is_searched_on_fewer_rows_or_dropped():
    workloads = {"svm": workload(1, 2), "forest": workload(0.2), "linear": workload(0.001)}
    shares = share_out(150, workloads)
    assert (shares["linear"].search_rows, shares["linear"].is_dropped) == (None, False)
    assert shares["svm"].is_dropped
    forest, rows = workloads["forest"], shares["forest"].search_rows
    assert 500 < rows < 32_000
    assert forest.search(rows) + forest.timing() == pytest.approx(shares["forest"].seconds, rel=0.1)


def test_the_cheapest_model_runs_however_small_the_budget():
    shares = share_out(1, {"a": workload(1), "b": workload(2)})
    assert [share.is_dropped for share in shares.values()] == [False, True]
