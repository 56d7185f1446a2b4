"""A run's metric ranks, plots and gates. The expected scores are scikit-learn's."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from scipy.special import expit
from sklearn import metrics as oracle
from typer.testing import CliRunner

import gpubench
from gpubench.analysis.chosen_metric import with_metric
from gpubench.analysis.compare import compare
from gpubench.analysis.gate import Limits
from gpubench.cli import app
from gpubench.report.html.document import Cards, Listing, Text
from gpubench.report.merge import merge
from gpubench.report.standings import contenders, pareto_front
from gpubench.report.terminal.summary import print_summary
from gpubench.results.scores import Scores
from tests.analysis.synthetic import case, record, trials
from tests.report import examples
from tests.report.test_sections import blocks, charts, parts, winners

_rng = np.random.default_rng(0)
TRUTH = (_rng.random(1000) < 0.25).astype(int)
EVIDENCE = 2 * TRUTH - 1 + _rng.normal(size=1000)
SOUND = expit(2 * EVIDENCE - 1)
TIMID = SOUND / 2.1
"""Orders the rows as well as `SOUND`, but always answers the majority class."""
BLUNT = np.where(SOUND > 0.5, 0.99, 0.01)
"""Has the labels of `SOUND`, and knows no more."""


def model(name, chances, fit=1.0, kind="probabilities", repeats=1, **fields):
    scores = Scores.packed(kind, np.column_stack([1 - chances, chances]))
    labels = [(chances > 0.5).astype(int)] * repeats
    return trials(case(name, **fields), [fit] * repeats, predictions=labels, scores=scores)


def run(metric, *cases, folder="run"):
    return with_metric(record(*cases, truth=TRUTH, folder=Path(folder)), metric)


def printed(run):
    console = Console(file=io.StringIO(), width=80)
    print_summary(merge([run])[0], console)
    return " ".join(console.file.getvalue().split())


def test_the_metric_picks_the_winner_even_one_whose_labels_are_all_alike():
    cases = model("blunt", BLUNT), model("timid", TIMID, 2.0)
    assert winners(run(None, *cases))[0] == "blunt native/cpu"
    best = blocks(Cards, run("roc_auc", *cases))[0].cards[0]
    ours, theirs = (oracle.roc_auc_score(TRUTH, chances) for chances in (TIMID, BLUNT))
    assert (best.title, best.name) == ("Best ROC AUC", "timid native/cpu")
    assert best.figure == f"{ours:.4f}"
    lead = f"timid leads blunt in ROC AUC by {ours - theirs:+.4f} (+"
    output = printed(run("roc_auc", *cases))
    assert lead in best.detail
    assert lead in output
    assert f"timid native/cpu {100 - 100 * TRUTH.mean():.2f} {ours:.4f} (0.9" in output
    assert "timid native/cpu orders the rows better than chance" in output


def test_scores_that_are_a_guess_do_not_compete():
    guess = np.random.default_rng(1).random(1000) / 2
    assert contenders(merge([run("roc_auc", model("guess", guess))])) == []


def test_the_lowest_loss_leads_the_front_and_the_curves():
    losses = {name: oracle.log_loss(TRUTH, p) for name, p in (("blunt", BLUNT), ("sound", SOUND))}
    by_loss = run(
        "log_loss",
        model("blunt", BLUNT, 1.0),
        model("sound", SOUND, 2.0),
        model("sound", BLUNT, 0.1, n_train=50),
        model("slow", BLUNT, 3.0),
    )
    assert [case.model for case in pareto_front(contenders(merge([by_loss])))] == list(losses)
    assert "Log loss against time" in [section.title for section in parts(by_loss)[0].sections]
    drawn, expected = charts(by_loss), pytest.approx(list(losses.values()), abs=1e-4)
    assert [y for _, _, y in drawn["log_loss-against-fit-time-by-model"].front] == expected
    assert drawn["learning-curves"].series[0].y == expected
    assert "sound leads blunt in log loss by +" in printed(by_loss)


def test_a_model_without_the_metric_is_absent_with_the_reason_and_not_ranked():
    svm = [model("svm", SOUND, 0.1, "decisions", n_train=rows) for rows in (50, 500)]
    mixed = run("log_loss", *svm, model("blunt", BLUNT))
    reason = "the model gives decision values, not probabilities"
    assert winners(mixed) == ["blunt native/cpu"] * 3
    notes = [block.text for block in blocks(Text, mixed)]
    assert f"Not ranked, for lack of log loss: svm ({reason})." in notes
    assert blocks(Listing, mixed)[0].table.texts()[0][:2] == ["svm n=50 native/cpu", "absent"]
    assert f"has no log loss, so it is not ranked: {reason}." in printed(mixed)
    assert blocks(Text, run("log_loss", *svm))[0].text == "No case could be ranked by log loss."


@pytest.mark.parametrize("second", ["svm", "rf"])
def test_only_a_sweep_says_that_its_best_point_was_picked_on_the_test_set(second):
    both = run(None, model("svm", SOUND, variant="C=1"), model(second, BLUNT, variant="C=9"))
    said = [block.text for block in blocks(Text, both) if "picked on the test set" in block.text]
    assert len(said) == (second == "svm")


def test_the_curves_of_each_models_best_case_are_scikit_learns():
    sweep = model("svm", BLUNT, variant="C=1"), model("svm", SOUND, variant="C=9")
    drawn = charts(run("roc_auc", *sweep, trials(case(), [1.0], predictions=[TRUTH])))
    (roc,), (pr,) = drawn["roc-curves"].series, drawn["precision-recall-curves"].series
    assert roc.label == f"svm C=9 native/cpu ({oracle.roc_auc_score(TRUTH, SOUND):.4f})"
    assert roc.y == pytest.approx(np.interp(roc.x, *oracle.roc_curve(TRUTH, SOUND)[:2]))
    precision, recall, _ = oracle.precision_recall_curve(TRUTH, SOUND)
    assert pr.y[1:] == pytest.approx([precision[recall >= x][-1] for x in pr.x[1:]])
    assert "roc-curves" in charts(run(None, *sweep))


def test_more_classes_get_mean_curves_and_only_under_another_metric():
    truth = np.arange(900) % 3
    values = np.round(np.random.default_rng(0).normal(size=(900, 3)) + np.diag([1, 2, 0])[truth])
    scores = Scores.packed("decisions", values)
    three = record(trials(case(), [1.0], None, [values.argmax(axis=1)], scores=scores), truth=truth)
    assert "roc-curves" not in charts(three)
    drawn = charts(with_metric(three, "f1_macro"))
    for name, area in (
        ("roc-curves", oracle.roc_auc_score),
        ("precision-recall-curves", oracle.average_precision_score),
    ):
        (curve,) = drawn[name].series
        assert oracle.auc(curve.x, curve.y) == pytest.approx(area(np.eye(3)[truth], values), 0.005)


def test_merged_runs_share_a_metric_only_on_the_same_data():
    cases = model("rf", SOUND)
    other = examples.with_data(run(None, cases, folder="c"), sha256="1" * 64)
    frame = gpubench.data_frame(run(None, cases), run("roc_auc", cases, folder="b"), other)
    assert list(frame["metric"]) == ["roc_auc", "roc_auc", "accuracy"]
    frame = gpubench.data_frame(run("roc_auc", cases), metric="log_loss")
    assert frame["score"][0] == pytest.approx(oracle.log_loss(TRUTH, SOUND), abs=1e-4)


def thrice(metric, chances, folder="run", **fields):
    return run(metric, model("rf", chances, repeats=3, **fields), folder=folder)


@pytest.mark.parametrize(
    ("old", "new", "asked", "verdict"),
    [
        (None, None, None, "same"),
        ("roc_auc", None, None, "less accurate"),
        ("roc_auc", "f1_macro", None, "same"),
        ("roc_auc", "roc_auc", "accuracy", "same"),
        (None, None, "log_loss", "less accurate"),
    ],
)
def test_the_gate_judges_the_runs_metric_or_the_one_asked_for(old, new, asked, verdict):
    (change,) = compare(thrice(old, SOUND), thrice(new, BLUNT), Limits(), asked).changes
    assert change.verdict == verdict


def test_the_gate_passes_a_better_loss_and_worse_labels_that_its_metric_ignores():
    assert not compare(thrice(None, BLUNT), thrice("log_loss", SOUND), Limits()).regressions
    assert not compare(thrice(None, SOUND), thrice("roc_auc", TIMID), Limits()).regressions


def test_losing_the_metric_trips_the_gate_and_an_old_run_without_it_is_judged_by_accuracy():
    whole = thrice("roc_auc", TIMID)
    bare = run(None, [replace(trial, scores=None) for trial in model("rf", SOUND, repeats=3)])
    (lost,) = compare(whole, bare, Limits()).changes
    assert lost.verdict == "fails"
    assert lost.findings == ["no longer gives ROC AUC: the run kept no scores"]
    gained = compare(bare, whole, Limits())
    assert gained.changes[0].findings[0].startswith("accuracy fell by")
    assert "so accuracy is judged" in gained.notices[0]


def test_the_commands_take_a_metric_for_stored_runs(tmp_path):
    old, new = (
        str(examples.stored(thrice(None, chances, tmp_path / name)).folder)
        for name, chances in (("old", SOUND), ("new", BLUNT))
    )
    before, after = (oracle.log_loss(TRUTH, chances) for chances in (SOUND, BLUNT))
    gate = CliRunner().invoke(app, ["compare", old, new, "--metric", "log_loss", "--markdown"])
    assert gate.exit_code == 1
    assert f"| {after:.4f} | {after - before:+.4f} |" in gate.stdout
    assert f"log loss rose by {after - before:.4f}" in gate.stdout
    report = CliRunner().invoke(app, ["report", old, "--metric", "log_loss", "--json"])
    assert json.loads(report.stdout)[0]["score"] == pytest.approx(before, abs=1e-4)
    assert "Best log loss" in Path(old, "report.html").read_text("utf-8")
