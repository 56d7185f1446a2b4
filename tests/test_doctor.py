import pytest
from typer.testing import CliRunner

from gpubench import devices, diagnosis, doctor
from gpubench.analysis.summary import summarize
from gpubench.cli import app
from gpubench.diagnosis import CardFacts, Driver, HostFacts, Survey, TorchBuild
from gpubench.results.schema import Trial
from tests.analysis.synthetic import case, record, trials, wrong_on

T4 = Driver("580.65", (13, 0), (CardFacts("Tesla T4", 16 << 30, (7, 5)),))


def run(*arguments):
    result = CliRunner().invoke(app, ["doctor", *arguments], env={"COLUMNS": "200"})
    return result.exit_code, " ".join(result.stdout.split())


def test_a_container_without_its_gpu_is_told_the_flag(monkeypatch):
    monkeypatch.setattr(diagnosis, "survey", lambda: Survey(HostFacts(True, True, True)))
    status, text = run()
    assert status == 0
    assert "cuda no this container was started without the GPU; add `--gpus all`" in text
    assert "native/cpu ok svm, rf, bp, cnn" in text
    assert "torch-compile/cpu" in text
    assert "jax/cpu" in text
    assert "cuml no needs the device cuda" in text


def test_a_missing_booster_is_listed_with_its_extra(monkeypatch):
    monkeypatch.setattr("gpubench.backends.installed.version", lambda name: "2.1.4")
    _, text = run()
    for subject in ("lightgbm/cpu no gbt: LightGBM", "xgboost/cpu no gbt: XGBoost"):
        assert f"{subject} 2.1.4 is older" in text
    assert "gpubench[boosting]" in text


def test_a_card_is_listed_with_what_cannot_use_it(monkeypatch):
    facts = Survey(HostFacts(True), T4, torch=TorchBuild("2.14.1", (13, 0), finds_gpu=True))
    monkeypatch.setattr(diagnosis, "survey", lambda: facts)
    monkeypatch.setattr(diagnosis, "read_toolchain", lambda: diagnosis._read_toolchain((7, 5)))
    monkeypatch.setattr("gpubench.backends.installed.version", lambda name: "24.10.0")
    _, text = run()
    assert "card 0 Tesla T4, compute capability 7.5, 16 GiB" in text
    assert "our kernels need compute capability 8.0" in text
    assert "torch/cuda ok bp, cnn" in text
    assert "gpubench[cuda]" in text


@pytest.mark.parametrize(
    ("model", "wrong", "status"),
    [("svm", 305, "ok"), ("svm", 350, "FAILED"), ("rf", 450, "ok"), ("rf", 700, "FAILED")],
)
def test_the_check_fails_a_back_end_that_is_wrong(model, wrong, status):
    reference = trials(case(model, "sklearn"), [1.0], predictions=[wrong_on(slice(300))])
    ours = trials(case(model, "native", "cuda"), [1.0], predictions=[wrong_on(slice(wrong))])
    rows = summarize(record(reference, ours))
    assert [doctor.judge(row, rows).status for row in rows] == ["ok", status]


def test_a_crash_fails_the_check_with_its_reason_and_exit_status_1(monkeypatch):
    rows = summarize(record([Trial(case(), 0, "failed", reason="illegal memory access")]))
    monkeypatch.setattr(doctor, "check", lambda: [doctor.judge(rows[0], rows)])
    status, text = run("--check")
    assert status == 1
    assert "rf native/cpu FAILED failed: illegal memory access" in text


def test_the_check_really_fits_and_leaves_no_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(devices, "unavailable", lambda name: None if name == "cpu" else "absent")
    monkeypatch.setattr(doctor.registry, "names", lambda: ["native", "sklearn"])
    monkeypatch.setattr(devices, "usable_cores", lambda: 1)  # OpenMP crawls on a busy machine.
    assert doctor._checked_models() == ["svm", "rf", "bp", "cnn", "gbt", "logreg"]
    monkeypatch.setattr(doctor, "_checked_models", lambda: ["svm", "gbt"])
    status, text = run("--check")
    assert status == 0
    assert "svm native/cpu ok" in text
    assert "against sklearn/cpu" in text
    assert "gbt sklearn/cpu ok" in text
    assert not list(tmp_path.iterdir())
