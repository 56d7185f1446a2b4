from math import comb

import pytest

from gpubench.results.statistics import mcnemar
from tests.analysis.synthetic import TRUTH, wrong_on


@pytest.mark.parametrize(("only_first", "only_second"), [(0, 5), (12, 12), (40, 71), (1, 0)])
def test_mcnemar_is_the_exact_binomial_test_of_the_disagreements(only_first, only_second):
    shared = list(range(5000, 5100))
    first = wrong_on([*shared, *range(only_second)])
    second = wrong_on([*shared, *range(1000, 1000 + only_first)])
    result = mcnemar(first, second, TRUTH)
    assert (result.only_first, result.only_second) == (only_first, only_second)
    disputed = only_first + only_second
    ways = sum(comb(disputed, count) for count in range(min(only_first, only_second) + 1))
    assert result.p_value == pytest.approx(min(1, 2 * ways / 2**disputed))


def test_mcnemar_finds_nothing_between_equal_predictions():
    assert mcnemar(TRUTH, TRUTH, TRUTH).p_value == 1.0
