from dataclasses import replace

import numpy as np
import pytest

from gpubench import devices
from gpubench.backends import native, registry
from gpubench.data.checks import check_data
from gpubench.errors import InputError
from gpubench.execute.staging import arrays_for, encode_labels
from gpubench.paper.published import ENTRIES
from gpubench.plan import cases, spec
from gpubench.plan.jobs import Method, pending_groups
from gpubench.plan.placements import fallback_notice
from gpubench.results.schema import Trial
from tests.toys import ROWS, Toy, blobs, own_model


@pytest.fixture(autouse=True)
def present(monkeypatch):
    """The devices of the machine that the test imagines, with every library installed."""
    found = {"cpu"}
    monkeypatch.setattr(devices, "unavailable", lambda d: None if d in found else f"no {d} here")
    monkeypatch.setattr(native, "kernels_unavailable", lambda: None)
    for name in ("cuml", "sklearnex", "lightgbm", "xgboost", "torch-compile", "jax"):
        monkeypatch.setattr(registry.get(name), "unavailable", lambda family, device: None)
    return found


def planned(data=None, **options):
    data = data or blobs()
    return cases.jobs(cases.for_data(spec.read(options).variants, data), 1, data)


def placed(**options):
    jobs = planned(**options)
    return [
        f"{job.case.model} {job.case.backend}/{job.case.device}{' skipped' * bool(job.skip)}"
        for job in jobs
    ]


def test_auto_without_a_gpu_is_the_cpu_and_says_why():
    assert placed() == [f"{model} native/cpu" for model in ("svm", "rf", "bp", "cnn")]
    assert not any("cuda" in case for case in placed(backends=["all"]))
    assert "no cuda here" in fallback_notice(["auto"])
    assert fallback_notice(["cpu"]) is None


def test_auto_with_a_card_adds_it_and_its_peers_beside_the_cpu(present):
    present.add("cuda")
    assert placed(models=["svm", "bp"]) == [
        *("svm native/cpu", "svm native/cuda", "svm cuml/cuda"),
        *("bp native/cpu", "bp native/cuda", "bp torch/cuda"),
    ]
    assert fallback_notice(["auto"]) is None


def test_a_recipe_without_an_engine_of_ours_runs_on_its_reference_and_the_gpus_peers(present):
    assert placed(models=["gbt", "logreg"]) == ["gbt sklearn/cpu", "logreg sklearn/cpu"]
    present.add("cuda")
    assert placed(models=["gbt", "logreg"]) == [
        *("gbt sklearn/cpu", "gbt xgboost/cuda", "logreg sklearn/cpu", "logreg cuml/cuda")
    ]


def test_all_back_ends_are_those_that_have_the_model(present):
    present.add("cuda")
    assert placed(models=["gbt"], backends=["all"]) == [
        *("gbt sklearn/cpu", "gbt lightgbm/cpu", "gbt xgboost/cpu", "gbt xgboost/cuda")
    ]
    of_the_paper = planned(models=list(ENTRIES), backends=["all"])
    assert not {job.case.backend for job in of_the_paper} & {"lightgbm", "xgboost"}


def test_a_users_model_may_be_called_as_a_recipe_that_is_not_in_the_run():
    mine = "logreg=sklearn.linear_model:RidgeClassifier"
    (job,) = planned(models=[mine], params={"logreg.alpha": 2})
    assert (job.case.model, job.case.family, job.case.params["alpha"]) == ("logreg", "custom", 2)
    assert [job.case.model for job in planned(models=[mine, "logreg"])] == ["logreg-2", "logreg"]


def test_auto_on_a_mac_puts_only_the_networks_on_mps(present):
    present.add("mps")
    assert placed(models=["rf", "cnn"]) == [
        *("rf native/cpu", "cnn native/cpu", "cnn native/mps", "cnn torch/mps")
    ]


def test_a_named_device_never_falls_back(present):
    with pytest.raises(InputError, match="no cuda here"):
        placed(device=["cuda"])
    present.update({"cuda", "mps"})
    assert all(case.endswith("/cuda") for case in placed(device=["cuda"], backends=["all"]))
    assert placed(models=["svm"], device=["mps"]) == ["svm native/mps skipped"]
    with pytest.raises(InputError, match="'sklearn' runs on cpu, not on cuda"):
        placed(device=["cuda"], backends=["native", "sklearn"])


def test_back_ends_share_out_the_models_and_a_model_left_over_is_a_skipped_row():
    assert placed(models=["svm", "cnn"], backends=["sklearn", "torch"]) == [
        *("svm sklearn/cpu", "cnn torch/cpu")
    ]
    assert placed(models=["svm", "cnn"], backends=["sklearn"])[1] == "cnn sklearn/cpu skipped"


def test_a_missing_library_is_an_error_by_name_and_a_skipped_row_under_all(monkeypatch):
    monkeypatch.setattr(registry.get("sklearnex"), "unavailable", lambda *_: "install it")
    assert "svm sklearnex/cpu skipped" in placed(backends=["all"])
    with pytest.raises(InputError, match="install it"):
        placed(backends=["sklearnex"])


def test_a_users_model_runs_once_whatever_the_back_ends():
    mine = own_model("mine", Toy(), depth=1)
    jobs = planned(models=[mine], backends=["native", "sklearn"], params={"mine.depth": 3})
    ((backend, params),) = [(j.case.backend, j.case.params) for j in jobs]
    assert (backend, params) == ("toy", {"depth": 3})


def test_the_cnn_is_skipped_on_a_table_and_nothing_to_run_is_an_error():
    jobs = planned(replace(blobs(), image_shape=None), models="cnn")
    with pytest.raises(InputError, match="needs images"):
        cases.require_work(jobs)


def test_a_leading_share_that_lacks_a_class_is_skipped():
    data = replace(blobs(), y_train=np.repeat(["ant", "bee", "cat"], [450, 450, 100]))
    assert planned(models="bp-reconstructed")[0].case.n_train == 800
    assert "lack the class cat" in planned(data, models="bp-reconstructed")[0].skip


@pytest.mark.parametrize(
    ("models", "changed"),
    [(["svm", "svm-reconstructed"], [7, 1]), (["rf", "svm-reconstructed"], [None, 7])],
)
def test_a_setting_names_a_model_or_else_a_family(models, changed):
    jobs = planned(models=models, params={"svm.C": 7})
    assert [job.case.params.get("C") for job in jobs] == changed
    assert [job.case.variant for job in jobs] == ["C=7" * (value == 7) for value in changed]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["svn"]}, "Did you mean 'svm'"),
        ({"models": ["SVM"]}, "Did you mean 'svm'"),
        ({"models": []}, "models is empty"),
        ({"backends": ["sklern"]}, "Did you mean 'sklearn'"),
        ({"backends": ["cuml"]}, "no cuda here"),
        ({"device": ["gpu"]}, "auto, cpu, cuda, mps"),
        ({"threads": 0}, "threads must be"),
        ({"seed": -1}, "seed must be"),
        ({"params": {"C": 1}}, "as svm.C"),
        ({"params": {"svn.C": 1}}, "'svn' is not among"),
        ({"params": {"svm.gama": 1}}, "Did you mean 'gamma'"),
        ({"models": "gbt", "params": {"gbt.num_leaves": 8}}, "Unknown parameter 'num_leaves'"),
        ({"models": "gbt", "params": {"gbt.categorical_features": [0]}}, "Unknown parameter"),
        ({"models": "gbt", "params": {"gbt.max_bins": 256}}, "'max_bins' parameter"),
        ({"models": "logreg", "params": {"logreg.C": 0}}, "'C' parameter"),
        ({"params": {"svm.C": -1}}, "'C' parameter"),
        ({"params": {"svm.C": "ten"}}, "'C' parameter"),
        ({"params": {"svm.C": float("nan")}}, "finite"),
        ({"params": {"svm.kernel": np.dot}}, "numbers, text and lists"),
        ({"params": {"bp.hidden_layer_sizes": [float("inf")]}}, "finite"),
        ({"params": {"svm.kernel": "rbff"}}, "'kernel' parameter"),
        ({"params": {"svm.n_jobs": 1}}, "--threads"),
        ({"params": {"svm.class_weight": {1: 2}}}, "balanced"),
        ({"params": {"rf.n_estimators": 0.5}}, "'n_estimators' parameter"),
        ({"params": {"bp.max_iter": 0}}, "max_iter must be"),
        ({"params": {"cnn.kernel_sizes": [3]}}, "one entry for each"),
    ],
)
def test_bad_input_is_refused_before_the_data_is_read(options, message):
    with pytest.raises(InputError, match=message):
        cases.check(spec.read(options).variants)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_sizes": [2]}, "from 3 to 1,000"),
        ({"train_sizes": [ROWS + 1]}, "from 3 to 1,000"),
        ({"params": {"bp.hidden_layer_sizes": [10**5, 10**5]}}, "weights and the limit"),
    ],
)
def test_what_does_not_fit_the_data_is_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        placed(**options)


@pytest.mark.parametrize(
    "method",
    [
        {"repeats": 0},
        {"repeats": 1.5},
        {"timeout": 0},
        {"timeout": np.nan},
        {"target_accuracy": 99},
    ],
)
def test_a_bad_method_is_refused(method):
    with pytest.raises(InputError, match="must be"):
        Method(**method)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_train": np.where(np.eye(ROWS, 16, -4), np.nan, 0)}, "NaN or infinity in row 5"),
        ({"y_train": np.zeros(ROWS, int)}, "only one class"),
        ({"y_train": np.linspace(0, 1, ROWS)}, "continuous"),
        ({"y_test": np.zeros(3, int)}, "a label a row"),
        ({"x_test": np.zeros((120, 5))}, "16 features in training and 5"),
    ],
)
def test_a_data_set_built_by_hand_is_checked(change, message):
    with pytest.raises(InputError, match=message):
        check_data(replace(blobs(), **change))


def test_training_sizes_are_nested_and_share_the_test_set():
    data = blobs()
    jobs = planned(data, models="svm", train_sizes=[30, 300, 30])
    small, large = (arrays_for(job, data) for job in jobs)
    assert np.bincount(small.y_train).tolist() == [10, 10, 10]
    assert set(small.x_train[:, 0]) < set(large.x_train[:, 0])
    assert small.x_test is large.x_test


def test_a_class_that_only_the_test_set_has_leaves_no_gap_in_the_training_labels():
    data = replace(blobs(), y_train=np.array([9, -1, 9]), y_test=np.array([4, 9, -1]))
    assert [part.tolist() for part in encode_labels(data)] == [[-1, 9, 4], [1, 0, 1], [2, 1, 0]]


def test_pending_work_is_grouped_and_leaves_out_what_is_done_or_has_failed():
    jobs = planned(models="svm,rf,svm", backends="native,sklearn")
    done = [Trial(jobs[0].case, 1, "ok"), Trial(jobs[2].case, 0, "timeout")]
    left = [
        [(task.job.case.model, task.job.case.backend, task.repeats) for task in group]
        for group in pending_groups(jobs, 3, done)
    ]
    assert left == [
        [("svm", "native", (0, 2)), ("svm", "sklearn", (0, 1, 2))],
        [("rf", "sklearn", (0, 1, 2))],
    ]
