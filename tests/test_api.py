import getpass
import json
import platform
import shutil
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest

import gpubench
from gpubench.errors import InputError
from gpubench.execute.environment import without_home
from gpubench.results import store
from tests.toys import Toy, blobs, complain, own_model

SETTINGS = {
    "models": [
        own_model("sound", Toy()),
        own_model("broken", Toy(act=complain)),
    ],
    "data": blobs(),
    "device": "cpu",
    "repeats": 2,
    "quiet": True,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOME_TOKEN", "s3cr3t-value")
        return gpubench.run(**SETTINGS, out=tmp_path_factory.mktemp("results"))


def test_a_run_resumes_with_another_metric_and_is_ranked_by_it(results, tmp_path):
    assert "metric" not in results.info.settings  # Or a run of 0.1.0 would differ from it.
    folder = shutil.copytree(results.folder, tmp_path / "copy")
    resumed = gpubench.run(**SETTINGS, out=folder, resume=True, metric="f1_macro")
    assert len(resumed.trials) == len(results.trials)
    for run in resumed, results.ranked_by("f1_macro"):
        assert [row["metric"] for row in run.to_dicts()] == ["f1_macro"] * 2
    assert results.to_dicts()[0]["metric"] == "accuracy"


def test_a_failed_case_is_a_row_beside_the_others(results):
    sound, broken = results.to_dicts()
    assert (sound["status"], sound["trials"], sound["n_test"]) == ("ok", 2, 120)
    assert (broken["status"], broken["trials"], broken["fit_seconds"]) == ("failed", 0, None)
    assert results.failed
    assert "RuntimeError: no good" in repr(results)


def test_the_folder_holds_the_record_and_what_is_derived_from_it(results):
    for name in (store.TRIALS_FILE, store.BENCHMARK_FILE, store.REPORT_FILE):
        assert (results.folder / name).stat().st_size


def test_the_record_describes_the_machine_but_not_its_user(results):
    text = (results.folder / store.TRIALS_FILE).read_text()
    environment = json.loads(text.partition("\n")[0])["environment"]
    assert {"cpu", "cores", "os", "python", "gpus", "versions"} <= environment.keys()
    private = ["s3cr3t-value", str(Path.home()) + "/", f'"{getpass.getuser()}"']
    assert not [word for word in (*private, f'"{platform.node()}"') if word in text]


def test_only_the_home_folder_itself_is_hidden(monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: Path("/home/al"))
    home = Path.home()
    assert without_home(f"{home}/a {home}ice /mnt{home}") == f"~/a {home}ice /mnt{home}"


def test_a_windows_home_is_hidden_however_it_is_spelt(monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: PureWindowsPath("C:/Users/al"))
    spellings = r"C:\Users\al\a 'C:\\Users\\al\\a' C:/Users/al/a"
    assert without_home(spellings) == r"~\a '~\\a' ~/a"


def test_resuming_a_finished_run_adds_nothing(results):
    before = (results.folder / store.TRIALS_FILE).read_bytes()
    again = gpubench.run(**SETTINGS, out=results.folder, resume=True)
    assert again.to_dicts() == results.to_dicts()
    assert (results.folder / store.TRIALS_FILE).read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resume": False}, "already holds trials.jsonl"),
        ({"repeats": 3}, "`repeats` was 2, and now is 3"),
        ({"seed": 1}, "seed in case 1 was 0"),
        ({"params": {"sound.depth": 1}}, "params in case 1"),
        ({"models": SETTINGS["models"][:1]}, "number of cases was 2"),
        ({"data": replace(blobs(), x_test=blobs(seed=1).x_test)}, "data were different"),
    ],
)
def test_a_folder_is_not_touched_by_a_run_with_other_settings(results, change, message):
    before = (results.folder / store.TRIALS_FILE).read_bytes()
    with pytest.raises(InputError, match=message):
        gpubench.run(**SETTINGS | {"out": results.folder, "resume": True} | change)
    assert (results.folder / store.TRIALS_FILE).read_bytes() == before


def test_a_run_is_not_resumed_with_other_libraries(results, monkeypatch):
    monkeypatch.setattr("gpubench.execute.environment.__version__", "99")
    with pytest.raises(InputError, match="version of gpubench"):
        gpubench.run(**SETTINGS, out=results.folder, resume=True)


def test_our_engines_run_beside_their_references_with_nothing_compiled_in_a_trial(tmp_path):
    results = gpubench.run(
        "svm,bp",
        data=blobs(),
        backends="native,sklearn",
        device="cpu",
        params={"bp.max_iter": 3},
        repeats=1,
        threads=1,
        target_accuracy=0.4,
        out=tmp_path,
    )
    assert [(row.case.model, row.engine, row.status, row.epochs) for row in results.rows] == [
        ("svm", "native/cpu", "ok", None),
        ("svm", "sklearn/cpu", "ok", None),
        ("bp", "native/cpu", "ok", 3),
        ("bp", "sklearn/cpu", "ok", 3),
    ]
    assert results.rows[0].parity.verdict == "pass"
    assert not [note for row in results.rows for note in row.noise if "compiled" in note]
    network = results.rows[2].trials[0]
    assert 0 < network.seconds_to_target < network.fit_seconds
    assert network.library_params["random_state"] == 0


def test_a_run_announces_the_rows_that_it_will_train_on(capsys):
    gpubench.run("rf", data="synthetic:8000x5x2", train_sizes=3500, device="cpu", dry_run=True)
    assert ": 3,500 (of 8,000) training and 2,000 test rows, " in capsys.readouterr().err


def test_make_changes_a_recipe_and_says_what_a_back_end_lacks():
    model = gpubench.make("svm", C=3, class_weight={"ant": 2}, threads=1, seed=4)
    assert (model.C, model.gamma, model.n_jobs, model.random_state) == (3, "auto", 1, 4)
    assert gpubench.make("rf", "sklearn", "auto").estimator.n_estimators == 100
    with pytest.raises(InputError, match="torch has no svm"):
        gpubench.make("svm", "torch")
