import math

import pytest

from gpubench.paper.evidence import FAILS, HOLDS, UNDECIDED
from tests.paper.studies import EPOCHS, ORDINARY, SETTLING, model_trials, six, study_of


def verdicts_on(number, *cases):
    return [verdict for verdict in study_of(*cases).verdicts if verdict.claim.number == number]


def stated_verdict(number, *cases):
    (verdict,) = (v for v in verdicts_on(number, *cases) if v.setting != "reconstructed")
    return verdict


def with_loss(values):
    return {"cnn": {"history": SETTLING | {"loss": list(values)}}}


@pytest.mark.parametrize(
    ("number", "changes", "expected"),
    [
        (1, {}, HOLDS),
        (1, {"svm": {"errors": 250}}, FAILS),
        (1, {"svm": {"errors": 311}}, UNDECIDED),
        (1, {"rf": {"status": "timeout"}}, UNDECIDED),
        (1, {"rf": {"status": "timeout"}, "bp": {"errors": 246}}, FAILS),
        (2, {}, HOLDS),
        (2, {"rf": {"train_accuracy": 0.97}}, FAILS),
        (2, {"cnn": {"train_accuracy": 1.0, "errors": 200}}, FAILS),
        (2, {"cnn": {"train_accuracy": 1.0}}, UNDECIDED),
        (2, {"cnn": {"train_accuracy": None}}, UNDECIDED),
        (3, {}, HOLDS),
        (3, {"bp": {"errors": 246}}, FAILS),
        (3, {"bp": {"fit": 50.0}}, FAILS),
        (3, {"bp": {"predict": 0.7}}, FAILS),
        (3, {"bp": {"fit": 25.0}}, UNDECIDED),
        (3, {"bp": {"predict": 0.001}, "rf": {"predict": 0.004}}, UNDECIDED),
        (4, {}, HOLDS),
        (4, {"svm": {"fit": 5.0}}, FAILS),
        (4, {"svm": {"errors": 900}}, FAILS),
        (4, {"svm": {"fit": 100.0}}, UNDECIDED),
        (4, {"svm": {"noise": ["other load"]}}, UNDECIDED),
        (4, {"svm": {"noise": ["other load"], "fit": 1000.0}}, HOLDS),
        (4, {"cnn": {"noise": ["other load"]}}, HOLDS),
        (5, {}, HOLDS),
        (5, with_loss(1 - 0.05 * EPOCHS), FAILS),
        (5, with_loss([2.3] * 10), FAILS),
        (5, with_loss([1.0, *[math.nan] * 9]), FAILS),
        (5, with_loss(0.75**EPOCHS), UNDECIDED),
        (5, with_loss([1.0, 0.1, 0.1, 0.1]), UNDECIDED),
        (5, {"cnn": {"history": SETTLING | {"accuracy": list(0.09 * EPOCHS)}}}, FAILS),
        (6, {}, UNDECIDED),
    ],
)
def test_a_verdict_follows_the_measurements(number, changes, expected):
    assert stated_verdict(number, *six(changes=changes)).outcome == expected


@pytest.mark.parametrize(
    ("forest_errors", "expected"),
    [
        ((1500, 900), HOLDS),
        ((1500, 308), HOLDS),  # A plateau at the end refutes nothing.
        ((1500, 200), FAILS),
        ((200, 250), FAILS),
        ((310, 309), UNDECIDED),
    ],
)
def test_more_data_must_help_overall_and_hurt_at_no_step(forest_errors, expected):
    small = six(size=50, errors=1500, changes={"rf": {"errors": forest_errors[0]}})
    medium = six(size=200, errors=900, changes={"rf": {"errors": forest_errors[1]}})
    assert stated_verdict(6, *six(), *medium, *small).outcome == expected


def test_fit_and_predict_are_judged_apart():
    findings = stated_verdict(3, *six(changes={"bp": {"fit": 60.0}})).findings
    assert [answer.outcome for answer in findings.values()] == [HOLDS, FAILS, HOLDS]
    assert "SVM 5x, RF 0.5x, CNN 1.5x" in findings["fastest fit"].evidence


def test_repeats_decide_times_that_one_pass_cannot():
    verdict = stated_verdict(4, *six(repeats=3, changes={"svm": {"fit": 110.0}}))
    assert verdict.outcome == HOLDS
    assert "CNN 0.818x (0.783 to 0.855)" in verdict.findings["slowest fit"].evidence


def test_evidence_gives_the_difference_and_its_interval():
    # 220 rows of 10,000 differ, all one way: 1.96 * sqrt(0.022 * 0.978 / 10,000) = 0.29 points.
    answer = stated_verdict(1, *six()).findings["CNN > RF"]
    assert answer.evidence == "+2.20 points (+1.91 to +2.49)"


def test_stated_and_reconstructed_are_judged_apart():
    verdicts = verdicts_on(1, *six(changes={"svm": {"errors": 250}}))
    assert {v.setting: v.outcome for v in verdicts} == {"stated": FAILS, "reconstructed": HOLDS}


def test_a_speed_claim_may_hold_for_the_libraries_and_fail_for_our_engines():
    ours = six(changes={"svm": {"fit": 4.0}})
    stated = [v for v in verdicts_on(4, *ours, *six(ORDINARY)) if v.setting == "stated"]
    assert [(v.backend, v.outcome, v.speaks_for_paper) for v in stated] == [
        ("native/cpu", FAILS, False),
        ("sklearn/cpu + torch/cpu", HOLDS, True),
    ]


def test_torch_and_not_scikit_learn_gives_the_ordinary_bp():
    slow_bp = model_trials("bp", "sklearn", fit=1000.0)
    assert stated_verdict(3, slow_bp, *six(ORDINARY)).outcome == HOLDS


def test_each_device_has_its_own_line_up():
    on_gpu = six(ORDINARY | {"svm": "cuml", "rf": "cuml"}, "cuda") + six("native", "cuda")
    on_mac = [model_trials(model, "native", "mps") for model in ("bp", "cnn")]
    assert {v.backend for v in verdicts_on(1, *six(), *on_gpu, *on_mac)} == {
        "native/cpu",
        "native/cuda",
        "cuml/cuda + torch/cuda",
        "native/cpu + native/mps",
    }


def test_a_case_that_serves_in_two_line_ups_is_judged_once():
    intel = [model_trials(model, "sklearnex") for model in ("svm", "rf")]
    verdicts = verdicts_on(5, *six(ORDINARY), *intel)
    assert [(v.setting, v.backend) for v in verdicts] == [("both", "torch/cpu")]


def test_a_smaller_training_size_never_stands_in_for_a_failed_full_one():
    cases = six(changes={"svm": {"status": "out_of_memory"}}) + six(size=100)
    assert stated_verdict(4, *cases).findings["SVM > BP"].evidence == "no result for SVM"
