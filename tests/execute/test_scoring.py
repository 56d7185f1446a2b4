"""What a trial keeps of its model's scores, and what that may cost it."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from gpubench.execute import runner
from gpubench.execute.hosts import OWN_PROCESSES, THIS_PROCESS
from gpubench.execute.redaction import without_row_values
from gpubench.plan.jobs import Method, pending_groups
from tests import toys
from tests.toys import ROWS, Centroids, SoftCentroids, Toy, blobs, job

DATA = blobs()
LABELS = np.arange(ROWS) % 3


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # Each would walk the whole test session's heap.


def run(model, data=DATA, hosting=THIS_PROCESS, **method):
    method = Method(**{"repeats": 1} | method)
    (group,) = pending_groups([job(Toy(model=model), n_train=len(data.y_train))], method.repeats)
    return list(runner.run_group(group, data, method, runner.Listener(), hosting))


def giving(**methods):
    return type("Giver", (Centroids,), {name: staticmethod(m) for name, m in methods.items()})


def test_probabilities_are_preferred_and_are_the_models_own():
    class Both(SoftCentroids):
        def decision_function(self, x):
            return -self.distances(x)

    (trial,) = run(Both)
    expected = SoftCentroids().fit(DATA.x_train, LABELS).predict_proba(DATA.x_test)
    assert (trial.scores.kind, trial.why_no_scores) == ("probabilities", None)
    np.testing.assert_allclose(trial.scores.read(), expected, rtol=1e-5)


def test_one_decision_is_for_the_second_class_and_an_unseen_class_comes_last():
    known = DATA.y_train != "bee"
    data = replace(DATA, x_train=DATA.x_train[known], y_train=DATA.y_train[known])
    (trial,) = run(giving(decision_function=lambda x: x[:, 2]), data)
    expected = np.c_[-DATA.x_test[:, 2], DATA.x_test[:, 2], np.full(len(DATA.x_test), -np.inf)]
    np.testing.assert_allclose(trial.scores.read(), expected, rtol=1e-5)


def test_columns_follow_the_models_own_order_of_classes():
    model = giving(predict_proba=lambda x: np.tile([0.5, 0.375, 0.125], (len(x), 1)))
    model.classes_ = np.array([2, 0, 1])
    assert run(model)[0].scores.read()[0].tolist() == [0.375, 0.125, 0.5]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Centroids, "neither predict_proba nor decision_function"),
        (giving(predict_proba=toys.complain), "RuntimeError: no good in ~"),
        (giving(predict_proba=lambda x: x[:, :3]), "outside 0 to 1"),
        (giving(decision_function=lambda x: x[:, :4]), "shape (120, 4)"),
        (giving(decision_function=lambda x: x[:, :3] * np.nan), "NaN"),
        (
            giving(
                decision_function=lambda x: x[:, :3],
                get_params=lambda: {"svc__decision_function_shape": "ovo"},
            ),
            "each pair of classes",
        ),
    ],
)
def test_a_model_without_usable_scores_keeps_its_trials_and_says_why(model, reason):
    for trial in run(model, repeats=2):
        assert (trial.status, trial.reason, trial.scores) == ("ok", None, None)
        assert reason in trial.why_no_scores


def test_a_reason_for_no_scores_is_stored_without_the_rows_that_it_quotes():
    def quote(x):
        raise ValueError(f"cannot score {x[0]}")

    (trial,) = run(giving(predict_proba=quote))
    assert without_row_values(trial).why_no_scores.endswith("cannot score [values left out]")


@pytest.mark.parametrize(("limit", "is_kept"), [(360, True), (359, False)])
def test_too_many_scores_are_not_asked_for(monkeypatch, limit, is_kept):
    monkeypatch.setattr("gpubench.execute.model_scores.MAX_SCORES", limit)
    (trial,) = run(SoftCentroids)
    assert (trial.scores is not None) == is_kept
    assert is_kept or "120 test rows x 3 classes are more than the 359" in trial.why_no_scores


@pytest.mark.parametrize(
    ("scores", "rows_scored", "n_files"),
    [
        (lambda x, seed: softmax(x[:, :3], axis=1), [120, 64, 64], 1),
        (lambda x, seed: softmax(x[:, :3] * (1 + seed), axis=1), [120, 64, 120, 64, 120], 3),
        # Certain of nearly every row, so that any sample of rows could agree.
        (lambda x, seed: np.eye(3)[(x[:, 0] > 4 - seed / 2).astype(int)], [120] * 3, 3),
    ],
    ids=["the same model", "the same labels", "certain"],
)
def test_a_model_that_no_seed_changes_is_scored_in_full_only_once(scores, rows_scored, n_files):
    asked = []

    class Counted(Centroids):
        def predict_proba(self, x):
            asked.append(len(x))
            return scores(x, self.spec.seed)

    trials = run(Counted, repeats=3)
    assert asked == rows_scored
    assert len({trial.scores.file for trial in trials}) == n_files
    for seed, trial in enumerate(trials):
        np.testing.assert_allclose(trial.scores.read(), scores(DATA.x_test, seed), rtol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the peak is sampled")
def test_scoring_counts_towards_neither_the_peak_memory_nor_the_time_out(monkeypatch):
    class Greedy(SoftCentroids):
        def predict_proba(self, x):
            np.ones(300_000_000, np.uint8)
            return super().predict_proba(x)

    limits, ask = {}, runner._Runner._ask

    def noting_limits(self, name, *arguments, **options):
        limits[name] = options.get("timeout")
        return ask(self, name, *arguments, **options)

    monkeypatch.setattr(runner._Runner, "_ask", noting_limits)
    for trial in run(Greedy, hosting=OWN_PROCESSES, repeats=2, timeout=60):
        assert trial.scores.kind == "probabilities"
        assert trial.peak_host_bytes < 200_000_000
    assert limits["scores"] > limits["trial"] == 60


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_crash_in_scoring_costs_no_trial_and_is_not_risked_again():
    first, second = run(giving(predict_proba=toys.crash), hosting=OWN_PROCESSES, repeats=2)
    assert (first.status, second.status) == ("ok", "ok")
    assert first.model_bytes > 0
    assert "Segmentation fault" in first.why_no_scores == second.why_no_scores
