import math

import numpy as np
import pytest

from gpubench.analysis.ranks import rank


def table(rows, models="abcd"):
    return {
        f"set {number}": {m: s for m, s in zip(models, row, strict=False) if s is not None}
        for number, row in enumerate(rows)
    }


def test_ranks_and_the_test_follow_the_textbook_formulas():
    scores = np.random.default_rng(0).random((12, 3)) + np.array([0.5, 0.1, 0])
    by_counting = 1 + (scores[:, None, :] > scores[:, :, None]).sum(axis=2)
    means = by_counting.mean(axis=0)
    ranking = rank(table(scores))
    assert ranking.mean_ranks == pytest.approx(dict(zip("abc", means, strict=True)))
    assert list(ranking.mean_ranks.values()) == sorted(ranking.mean_ranks.values())
    # For three models the statistic has two degrees of freedom, whose tail is exp(-x / 2).
    assert ranking.p_value == pytest.approx(math.exp(-12 * np.sum((means - 2) ** 2) / 2))


@pytest.mark.parametrize(("k", "studentized_range"), [(3, 3.314), (4, 3.633)])
def test_the_critical_difference_matches_the_tabulated_range(k, studentized_range):
    expected = studentized_range / math.sqrt(2) * math.sqrt(k * (k + 1) / (6 * 14))
    assert rank(table([range(k)] * 14)).critical_difference == pytest.approx(expected, abs=1e-3)


def test_groups_join_neighbours_within_the_critical_difference():
    ranking = rank(table([[4, 3, 2, 1]] * 10))  # The critical difference is 1.48.
    assert ranking.groups == [["a", "b"], ["b", "c"], ["c", "d"]]
    assert rank(table([[4, 3, 2, 1]] * 5)).groups == [["a", "b", "c"], ["b", "c", "d"]]


@pytest.mark.parametrize(("row", "count"), [([3, 2, 1], 4), ([2, 1], 5)])
def test_few_data_sets_tell_nothing_however_clear_the_order(row, count):
    ranking = rank(table([row] * count))
    assert (ranking.p_value, ranking.groups) == (None, [list("abc"[: len(row)])])
    assert rank(table([row] * (count + 1))).is_significant


def test_two_models_get_the_exact_sign_test_without_their_ties():
    ranking = rank(table([[2, 1]] * 8 + [[1, 2], [1, 1]]))
    assert ranking.p_value == pytest.approx(2 * (1 + 9) / 2**9)
    assert (ranking.mean_ranks, ranking.groups) == ({"a": 1.15, "b": 1.85}, [])


def test_scores_that_differ_by_rounding_are_ties():
    ranking = rank(table([[0.1 + 0.2, 0.3, 0.3]] * 8))
    assert (set(ranking.mean_ranks.values()), ranking.p_value) == ({2}, 1)


def test_a_rare_model_is_left_out_and_so_is_a_data_set_that_lacks_a_usual_one():
    ranking = rank(table([[3, 2, 1, 9], [None, 2, 1], *[[3, 2, 1]] * 4]))
    assert ranking.mean_ranks == {"a": 1, "b": 2, "c": 3}
    assert ranking.data_sets == ["set 0", "set 2", "set 3", "set 4", "set 5"]
    assert rank(table([[1, 2], [1, None]])) is None
