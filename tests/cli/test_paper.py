"""One real run of the command, shared by most tests."""

import json
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from typer.testing import CliRunner

from gpubench import api
from gpubench.cli import app
from gpubench.errors import InputError
from gpubench.results import store

QUICK = ["paper", "--quick", "--device", "cpu", "--target-accuracy", "0.93"]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    command = [sys.executable, "-m", "gpubench", *QUICK, "--json", "--out", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, {row["model"]: row for row in json.loads(done.stdout)}, done.stderr


@pytest.fixture
def planned():
    """What `paper` would run, and how."""

    class Planned(Exception):
        pass

    def stop(plan, command):
        raise Planned(plan.jobs, plan.spec.method)

    def plan(**options):
        with mock.patch("gpubench.execute.session.describe", stop), pytest.raises(Planned) as found:
            api.paper(device="cpu", **options)
        return found.value.args

    return plan


def test_six_recipes_run_once_each_and_learn(quick):
    _, rows, messages = quick
    assert {model: row["setting"] for model, row in rows.items()} == {
        "svm": "stated",
        "svm-reconstructed": "reconstructed",
        "rf": "both",
        "bp": "stated",
        "bp-reconstructed": "reconstructed",
        "cnn": "both",
    }
    for row in rows.values():
        assert (row["backend"], row["status"], row["trials"]) == ("native", "ok", 1)
        assert row["test_accuracy"] > 0.85
    assert "Not comparable to the paper" in messages


def test_a_network_reaches_the_target_during_its_fit_or_is_said_not_to(quick):
    _, rows, _ = quick
    assert 0 < rows["cnn"]["seconds_to_target"] < rows["cnn"]["fit_seconds"]
    assert rows["bp-reconstructed"]["trials_reaching_target"] == 0
    assert rows["bp-reconstructed"]["seconds_to_target"] is None
    assert rows["svm"]["target_accuracy"] is None


def test_the_run_writes_its_report_with_figure_7_and_the_wrong_images(quick):
    page = (quick[0] / "report.html").read_text("utf-8")
    for expected in ("Table 1 beside ours", "CNN: loss by epoch", "taken for", "paper --quick"):
        assert expected in page


def test_resume_runs_only_what_is_missing_and_prints_the_whole_study(quick, tmp_path):
    folder = shutil.copytree(quick[0], tmp_path / "cut")
    lines = (folder / store.TRIALS_FILE).read_bytes().splitlines(keepends=True)
    (folder / store.TRIALS_FILE).write_bytes(b"".join(lines[:-1]))
    done = CliRunner().invoke(app, [*QUICK, "--resume", "--out", str(folder)])
    assert done.exit_code == 0, done.output
    after = (folder / store.TRIALS_FILE).read_bytes().splitlines(keepends=True)
    assert (after[:-1], len(after)) == (lines[:-1], len(lines))
    assert all(f"Claim {number}." in done.stdout for number in range(1, 7))
    assert "not reached" in done.stdout


def test_by_default_it_uses_all_of_mnist_and_scores_every_training_row(planned):
    jobs, method = planned()
    assert [job.case.n_train for job in jobs] == [60_000] * 4 + [48_000, 60_000]
    assert (method.repeats, method.scored_rows) == (1, None)


def test_full_adds_seeds_training_sizes_and_the_peers(planned):
    jobs, method = planned(full=True)
    assert method.repeats == 3
    cnn = {(job.case.backend, job.case.n_train) for job in jobs if job.case.model == "cnn"}
    assert cnn >= {(b, n) for b in ("native", "torch") for n in (1000, 4000, 15_000, 60_000)}
    assert any(job.case.backend == "sklearn" for job in jobs)
    assert {job.case.model for job in jobs[: len(jobs) // 4] if job.case.n_train >= 48_000} == {
        job.case.model for job in jobs
    }


def test_the_compiled_peers_join_only_by_name(planned):
    def used(backends):
        return {job.case.backend for job in planned(quick=True, backends=backends)[0]}

    assert not used("all") & {"jax", "torch-compile"}
    assert used("all,torch-compile") - used("all") == {"torch-compile"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backends": "skleran"}, "Did you mean 'sklearn'"),
        ({"repeats": 0}, "repeats must be"),
        ({"target_accuracy": 99}, "as 0.99"),
        ({"resume": True}, "needs --out"),
    ],
)
def test_bad_input_is_refused_before_any_work(planned, arguments, message):
    with pytest.raises(InputError, match=message):
        planned(**arguments)
