import json
from dataclasses import replace

import numpy as np
import pytest

from gpubench.analysis.summary import has_failures, json_row, summarize
from gpubench.results.schema import Trial
from tests.analysis.synthetic import case, record, seeded_predictions, trials, wrong_on

SLOW = (4.0, 4.2, 3.9)


def by_engine(*cases):
    return {row.engine: row for row in summarize(record(*cases))}


def test_a_fast_and_wrong_back_end_gets_no_speedup_and_a_right_one_with_other_seeds_does():
    rng = np.random.default_rng(0)
    rows = by_engine(
        trials(case(backend="wrong"), predictions=seeded_predictions(rng, 3, error=0.05)),
        trials(case(backend="right"), predictions=seeded_predictions(rng, 3)),
        trials(case(backend="sklearn"), SLOW, predictions=seeded_predictions(rng, 3)),
    )
    wrong, right = rows["wrong/cpu"], rows["right/cpu"]
    assert (wrong.parity.verdict, wrong.fit_speedup, wrong.predict_speedup) == ("fail", None, None)
    assert right.parity.verdict == "pass"
    assert (right.fit_speedup.baseline, right.fit_speedup.checked) == ("sklearn/cpu", True)
    low, high = right.fit_speedup.ratio.interval
    assert low < right.fit_speedup.ratio.value == 4.0 < high
    assert has_failures([wrong])
    assert not has_failures([right, rows["sklearn/cpu"]])


def test_an_undecided_case_keeps_its_speedup_as_unchecked():
    rows = by_engine(
        trials(case(), predictions=[wrong_on(slice(350))] * 3),
        trials(case(backend="sklearn"), SLOW),
    )
    assert rows["native/cpu"].parity.verdict == "unchecked"
    assert not rows["native/cpu"].fit_speedup.checked


@pytest.mark.parametrize(
    ("model", "engines", "reference"),
    [
        ("svm", ["native/cpu", "sklearnex/cpu", "sklearn/cpu"], "sklearn/cpu"),
        ("bp", ["sklearn/cpu", "torch/cuda", "torch/cpu"], "torch/cpu"),
        ("rf", ["native/cpu", "sklearnex/cpu"], "sklearnex/cpu"),
        ("cnn", ["torch/cuda", "native/cuda", "native/cpu"], "native/cpu"),
        ("svm", ["native/cuda", "cuml/cuda"], "cuml/cuda"),
    ],
)
def test_the_reference_is_the_familys_or_else_a_peer_on_the_cpu(model, engines, reference):
    rows = by_engine(*(trials(case(model, *engine.split("/"))) for engine in engines))
    assert {row.parity.reference for row in rows.values()} == {reference}
    assert rows[reference].fit_speedup is None


def test_the_gpu_is_measured_against_the_fastest_accurate_cpu_case():
    rows = by_engine(
        trials(case(backend="sklearn"), SLOW, predicts=[0.01] * 3),
        trials(case()),
        trials(case(backend="wrong"), [0.5] * 3, predictions=[wrong_on(slice(900))] * 3),
        trials(case(backend="cuml", device="cuda"), [0.1] * 3),
    )
    gpu = rows["cuml/cuda"]
    assert (gpu.gpu_fit_speedup.baseline, gpu.gpu_fit_speedup.ratio.value) == ("native/cpu", 10)
    assert gpu.gpu_predict_speedup.baseline == "sklearn/cpu"
    assert gpu.fit_speedup.ratio.value == 40
    assert rows["native/cpu"].gpu_fit_speedup is None


@pytest.mark.parametrize(
    ("errors", "baseline", "checked"),
    [(300, "native/cpu", True), (250, "native/cpu", False), (100, "sklearn/cpu", True)],
)
def test_the_gpus_parity_is_with_the_cpu_case_of_its_speedup(errors, baseline, checked):
    gpu = by_engine(
        trials(case(backend="sklearn"), SLOW),
        trials(case(), predictions=[wrong_on(slice(errors))] * 3),
        trials(case(backend="cuml", device="cuda"), [0.1] * 3),
    )["cuml/cuda"]
    assert (gpu.parity.verdict, gpu.fit_speedup.checked) == ("pass", True)
    assert (gpu.gpu_fit_speedup.baseline, gpu.gpu_fit_speedup.checked) == (baseline, checked)


def test_a_case_that_fails_late_is_failed_and_neither_gets_nor_gives_a_speedup():
    reference = case(backend="sklearn")
    rows = by_engine(trials(case()), [*trials(reference), Trial(reference, 3, "timeout", "60 s")])
    assert (rows["sklearn/cpu"].status, rows["sklearn/cpu"].reason) == ("timeout", "60 s")
    assert [(row.parity, row.fit_speedup) for row in rows.values()] == [(None, None)] * 2


def test_only_cases_with_the_same_settings_are_compared_and_labels_say_what_varies():
    cases = [case(), case(backend="sklearn", n_train=100), case("svm", variant="C=10")]
    rows = summarize(record(*map(trials, cases)))
    assert [(row.label, row.parity) for row in rows] == [
        ("rf n=500", None),
        ("rf n=100", None),
        ("svm C=10", None),
    ]


def test_repeats_are_paired_by_number_whatever_their_order_in_the_file():
    ours, theirs = (
        trials(case(), [1.0, 2.0, 4.0]),
        trials(case(backend="sklearn"), [3.0, 6.0, 12.0]),
    )
    ratio = by_engine(ours[::-1], theirs)["native/cpu"].fit_speedup.ratio
    assert ratio.interval == pytest.approx((3, 3))


def test_scatter_and_disturbances_flag_a_case_but_jitter_in_a_short_call_does_not():
    def noise(*arguments, **fields):
        return summarize(record(trials(case(), *arguments, **fields)))[0].noise

    assert noise() == ()
    assert noise(predicts=[0.001, 0.002, 0.003]) == ()
    assert noise([1.0, 1.5, 1.0], [0.1] * 3) == ("fit times scatter by 23%",)
    assert noise(noise=["the GPU was throttled"]) == ("the GPU was throttled",)


def test_a_json_row_holds_medians_fractions_and_what_was_measured_once():
    first, *others = trials(case(), [1.0, 5.0, 2.0], peak_host_bytes=5)
    once = {"train_accuracy": 0.99, "startup_seconds": 3.0, "warmup_seconds": 0.5}
    row = json_row(summarize(record([replace(first, peak_host_bytes=9, **once), *others]))[0])
    expected = {
        "model": "rf", "backend": "native", "device": "cpu", "dataset": "digits", "n_train": 500,
        "n_test": 10_000, "status": "ok", "trials": 3, "train_accuracy": 0.99,
        "test_accuracy": 0.97, "majority_accuracy": 0.1, "fit_seconds": 2.0,
        "predict_seconds": 0.2, "throughput": 50_000, "cold_seconds": 5.5, "peak_host_bytes": 9,
        "peak_gpu_bytes": None, "energy_joules": None,
    }  # fmt: skip
    assert {key: row[key] for key in expected} == expected


def test_rows_of_one_repeat_and_of_none_are_strict_json_with_the_same_keys():
    run = record(
        trials(case(), [1.0]),
        trials(case(backend="sklearn"), [2.0]),
        [Trial(case(backend="cuml", device="cuda"), 0, "skipped", "no GPU")],
    )
    once, _, skipped = json.loads(json.dumps(list(map(json_row, summarize(run))), allow_nan=False))
    assert (once["fit_speedup"], once["fit_speedup_low"]) == (2.0, None)
    assert (skipped["trials"], skipped["fit_seconds"]) == (0, None)
    assert once.keys() == skipped.keys()


def test_a_call_too_short_for_the_clock_gives_finite_figures():
    run = record(trials(case(), [0.0, 1e-7, 0.0]), trials(case(backend="sklearn")))
    assert json.dumps(json_row(summarize(run)[0]), allow_nan=False)
