import numpy as np
import pytest

from gpubench.analysis.parity import judge_accuracy, judge_agreement
from tests.analysis.synthetic import TRUTH, seeded_predictions, wrong_on


@pytest.mark.parametrize(
    ("n_rows", "differing", "verdict"),
    [(10_000, 11, "pass"), (10_000, 12, "fail"), (50, 1, "pass"), (50, 2, "fail")],
)
def test_an_svm_may_differ_on_a_row_in_a_thousand_and_one_more(n_rows, differing, verdict):
    truth = TRUTH[:n_rows]
    assert judge_agreement([wrong_on(slice(differing), truth)], [truth])[0] == verdict


def test_an_svm_that_is_as_accurate_on_other_rows_fails():
    assert judge_agreement([wrong_on(slice(300))], [wrong_on(slice(300, 600))])[0] == "fail"


def test_one_bad_repeat_fails_an_svm():
    assert judge_agreement([TRUTH, wrong_on(slice(50)), TRUTH], [TRUTH] * 3)[0] == "fail"


@pytest.mark.parametrize(("seeds", "averaged"), [(1, True), (3, False), (5, False)])
@pytest.mark.parametrize(("error", "verdict"), [(0.03, "pass"), (0.025, "pass"), (0.045, "fail")])
def test_other_seeds_pass_and_a_real_loss_fails(seeds, averaged, error, verdict):
    rng = np.random.default_rng(0)
    runs = [
        (seeded_predictions(rng, seeds, error), seeded_predictions(rng, seeds)) for _ in range(40)
    ]
    verdicts = [judge_accuracy(ours, theirs, TRUTH, averaged)[0] for ours, theirs in runs]
    assert verdicts.count(verdict) >= 34
    assert set(verdicts) <= {verdict, "unchecked"}


def test_a_small_test_set_leaves_parity_undecided():
    truth = TRUTH[:100]
    assert judge_accuracy([wrong_on([0], truth)], [wrong_on([1], truth)], truth)[0] == "unchecked"


def test_identical_predictions_pass_on_any_test_set():
    assert judge_accuracy([TRUTH[:20]], [TRUTH[:20]], TRUTH[:20])[0] == "pass"


def test_losing_a_rare_class_fails_though_plain_accuracy_hardly_moves():
    truth = (np.arange(10_000) < 30).astype(int)
    verdict, evidence = judge_accuracy([np.zeros_like(truth)], [truth], truth)
    assert verdict == "fail"
    assert evidence.startswith("balanced accuracy -50.00 points")


def test_models_that_vary_much_by_seed_are_not_failed_for_it():
    rng = np.random.default_rng(0)
    verdicts = [
        judge_accuracy(*(seeded_predictions(rng, 5, 0.1, 0.02) for _ in range(2)), TRUTH)[0]
        for _ in range(100)
    ]
    assert verdicts.count("fail") <= 3


def test_with_one_seed_a_network_fails_only_past_what_luck_explains():
    reference = [wrong_on(slice(500))]
    unlucky, damaged = wrong_on(slice(200, 850)), wrong_on(slice(650))  # Both 1.5 points behind.
    assert judge_accuracy([unlucky], reference, TRUTH)[0] == "unchecked"
    assert judge_accuracy([damaged], reference, TRUTH)[0] == "fail"


@pytest.mark.parametrize("seeds", [1, 2])
def test_a_plain_loss_fails_on_few_seeds_and_one_seed_is_named(seeds):
    rng = np.random.default_rng(0)
    ours, theirs = seeded_predictions(rng, seeds, 0.13), seeded_predictions(rng, seeds)
    verdict, evidence = judge_accuracy(ours, theirs, TRUTH)
    assert (verdict, "on one seed" in evidence) == ("fail", seeds == 1)
