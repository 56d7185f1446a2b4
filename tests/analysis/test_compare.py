import pytest

from gpubench.analysis.compare import compare
from gpubench.analysis.gate import Limits
from gpubench.errors import InputError
from gpubench.results.schema import Trial
from tests.analysis.synthetic import case, record, trials, wrong_on

SVM = trials(case("svm"))
DOUBLED = (2.0, 2.02, 1.98)


def outcome(old, new):
    comparison = compare(record(SVM, *old), record(SVM, *new), Limits())
    return comparison.exit_status, [change.verdict for change in comparison.changes[1:]]


def ended(status):
    return [Trial(case(), 0, status, "the reason")]


@pytest.mark.parametrize(
    ("new", "status", "verdict"),
    [
        (trials(case()), 0, "same"),
        (trials(case(), (0.5, 0.5, 0.51)), 0, "faster"),
        (trials(case(), (0.9, 1.3, 1.9)), 0, "undecided"),
        (trials(case(), peak_host_bytes=10**12), 0, "same"),
        (trials(case(), predictions=[wrong_on(slice(100))] * 3), 0, "same"),
        (trials(case(), DOUBLED, predicts=[0.1] * 3), 1, "slower"),
        (trials(case(), predicts=[0.2] * 3), 1, "slower"),
        (
            trials(case(), (0.5, 0.5, 0.5), predictions=[wrong_on(slice(400))] * 3),
            1,
            "less accurate",
        ),
        ([], 1, "vanished"),
        (ended("skipped"), 1, "vanished"),
        (ended("failed"), 1, "fails"),
        (ended("timeout"), 1, "fails"),
        (ended("out_of_memory"), 1, "fails"),
        (trials(case(), (2.0, 2.0)), 2, "too few"),
    ],
)
def test_each_kind_of_change_has_its_verdict_and_exit_status(new, status, verdict):
    assert outcome([trials(case(), peak_host_bytes=10**6)], [new]) == (status, [verdict])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([], trials(case()), (0, ["new"])),
        ([], ended("failed"), (1, ["fails"])),
        (ended("failed"), trials(case()), (0, ["new"])),
        (ended("failed"), ended("failed"), (0, ["not run"])),
        (ended("skipped"), [], (0, ["not run"])),
    ],
)
def test_a_case_without_a_measured_past_trips_only_by_starting_to_fail(old, new, expected):
    assert outcome([old], [new]) == expected


def test_a_gpu_case_that_fell_back_to_the_cpu_has_vanished():
    assert outcome([trials(case(device="cuda"))], [trials(case())]) == (1, ["vanished", "new"])


def test_a_regression_outweighs_too_few_trials_elsewhere():
    once = trials(case("bp"), [1.0])
    assert outcome([once, trials(case())], [once]) == (1, ["too few", "vanished"])


def test_an_svm_that_stops_agreeing_with_its_reference_fails_at_equal_accuracy():
    peer = case("svm", "sklearnex")
    astray = trials(peer, predictions=[wrong_on(slice(300, 600))] * 3)
    reference = trials(case("svm", "sklearn"))
    assert outcome([reference, trials(peer)], [reference, astray]) == (1, ["same", "fails"])


def test_runs_with_no_measured_case_in_common_cannot_be_judged():
    assert compare(record(), record(SVM), Limits()).exit_status == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (record(SVM), record(SVM, sha256="1" * 64)),
        (record(SVM), record(trials(case("svm", n_train=100)))),
        (record(trials(case(n_train=100))), record(trials(case(n_train=100, seed=1)))),
    ],
    ids=["hash", "training size", "subset"],
)
def test_runs_on_different_data_are_refused(old, new):
    with pytest.raises(InputError, match="The data differ"):
        compare(old, new, Limits())


def test_another_machine_and_other_settings_are_compared_with_a_notice():
    old = record(trials(case(params={"max_depth": None})), versions={"numpy": "2.0"})
    changed = case(threads=8, seed=1, params={"max_depth": 3}, variant="max_depth=3")
    new = record(trials(changed), cores=8, versions={"numpy": "2.4"})
    comparison = compare(old, new, Limits())
    assert comparison.exit_status == 0
    assert comparison.notices == [
        "The machines differ, so times may too: cores 2 -> 8.",
        "Versions differ: numpy 2.0 -> 2.4.",
        "threads went from 2 to 8 in rf max_depth=3 native/cpu.",
        "seed went from 0 to 1 in rf max_depth=3 native/cpu.",
        "max_depth went from None to 3 in rf max_depth=3 native/cpu.",
    ]


def test_the_cases_of_a_sweep_meet_their_own_counterparts():
    one, two = trials(case(threads=1), DOUBLED), trials(case(threads=2))
    assert outcome([one, two], [two, one]) == (0, ["same", "same"])
    assert outcome([one, two], [two]) == (1, ["vanished", "same"])
