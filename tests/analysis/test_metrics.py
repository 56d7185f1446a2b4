"""Each metric, from scores that went through the store's packing, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from gpubench.analysis import metrics
from gpubench.analysis.chosen_metric import with_metric
from gpubench.analysis.summary import json_row, summarize
from gpubench.results.scores import Scores
from tests.analysis.synthetic import case, record, trials

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

KINDS = {
    "ordinary": lambda logits: softmax(logits, axis=1),
    "saturated": lambda logits: softmax(25 * logits, axis=1),
    "saturated float32": lambda logits: softmax(25 * logits.astype(np.float32), axis=1),
    "nearly constant": lambda logits: softmax(1e-11 * logits, axis=1),
    "votes": lambda logits: (votes := np.round(np.exp(logits)) + 1) / votes.sum(1, keepdims=True),
}


def answers(n_classes, tested=None, seed=0):
    """The true labels, of which the last class is the rarest, and logits that know something."""
    rng = np.random.default_rng(seed)
    truth = np.random.default_rng(0).choice(tested or n_classes, 600)
    truth[100:][truth[100:] == truth.max()] = truth.min()
    return truth, rng.normal(size=(len(truth), n_classes)) + np.eye(n_classes)[truth]


def summary_of(truth, *repeats, kind="probabilities", metric=None, **fields):
    labels = [values.argmax(axis=1) for values in repeats]
    plain = trials(case(), [1.0] * len(repeats), predictions=labels)
    scored = [
        replace(trial, scores=Scores.packed(kind, values))
        for trial, values in zip(plain, repeats, strict=True)
    ]
    scored[-1] = replace(scored[-1], **fields)
    return summarize(with_metric(record(scored, truth=truth), metric))[0]


def row_of(*arguments, **fields):
    return json_row(summary_of(*arguments, **fields))


def expected(truth, values):
    labels, classes = values.argmax(axis=1), range(values.shape[1])
    tested = [1] if len(classes) == 2 else np.unique(truth)
    by_class = (truth[:, None] == tested).squeeze(), values[:, tested].squeeze()
    return {
        "accuracy": oracle.accuracy_score(truth, labels),
        "balanced_accuracy": oracle.balanced_accuracy_score(truth, labels),
        "f1_macro": oracle.f1_score(truth, labels, average="macro"),
        "roc_auc": oracle.roc_auc_score(*by_class),
        "average_precision": oracle.average_precision_score(*by_class),
        "log_loss": oracle.log_loss(truth, values, labels=classes),
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_classes", "tested"), [(2, None), (5, None), (5, [0, 3]), (5, [1, 2, 4])]
)
def test_the_metrics_are_scikit_learns_on_the_original_scores(kind, n_classes, tested):
    truth, logits = answers(n_classes, tested)
    values = KINDS[kind](logits)
    row = row_of(truth, values)
    for name, value in expected(truth, values).items():
        assert row[name] == pytest.approx(value, abs=1e-5 if name == "log_loss" else 1e-12), name
    assert row["absent_metrics"] == {}


def test_with_several_classes_auc_is_scikit_learns_one_against_the_rest():
    truth, logits = answers(4)
    values = softmax(logits, axis=1)
    auc = oracle.roc_auc_score(truth, values, multi_class="ovr")
    assert row_of(truth, values)["roc_auc"] == pytest.approx(auc)


def test_a_case_gets_the_mean_of_its_repeats():
    truth = answers(3)[0]
    repeats = [softmax(answers(3, seed=seed)[1], axis=1) for seed in (1, 2)]
    row, (first, second) = row_of(truth, *repeats), (expected(truth, each) for each in repeats)
    for name in first:
        assert row[name] == pytest.approx((first[name] + second[name]) / 2, abs=1e-5), name


@pytest.mark.parametrize("metric", metrics.METRICS, ids=lambda metric: metric.name)
def test_the_better_model_has_a_gain_in_every_metric_even_a_loss(metric):
    truth, logits = answers(3)
    good, poor = (softmax(logits + k * np.eye(3)[truth], axis=1) for k in (1, 0))
    gain = summary_of(truth, good).gain_over(summary_of(truth, poor), metric)
    difference = expected(truth, good)[metric.name] - expected(truth, poor)[metric.name]
    assert 0 < gain.low < gain.value == pytest.approx(abs(difference), abs=1e-5)


@pytest.mark.parametrize("name", [metric.name for metric in metrics.METRICS])
def test_a_rows_score_is_in_the_runs_metric_and_inside_its_interval(name):
    truth, logits = answers(3)
    values = softmax(logits, axis=1)
    row = row_of(truth, values, metric=name)
    assert row["metric"] == name
    assert row["score"] == pytest.approx(expected(truth, values)[name], abs=1e-5)
    assert 0 < row["score_low"] < row["score"] < row["score_high"]


@pytest.mark.parametrize("name", [metric.name for metric in metrics.METRICS])
def test_a_flawless_score_on_few_rows_is_not_certain(name):
    truth = np.arange(20) % 2
    row = row_of(truth, np.eye(2)[truth], metric=name)
    assert row["score_low"] >= 0
    assert 0.1 < row["score_high"] - row["score_low"] < row["score_high"] + 1e-9 < 1.001


def test_a_score_has_no_interval_on_one_row_of_a_class_and_no_value_without_its_answers():
    truth, logits = (np.arange(600) == 0).astype(int), answers(2)[1]
    lone = row_of(truth, logits, kind="decisions", metric="roc_auc")
    assert (lone["score"], lone["score_low"]) == (lone["roc_auc"], None)
    absent = row_of(truth, logits, kind="decisions", metric="log_loss")
    assert (absent["metric"], absent["score"], absent["score_high"]) == ("log_loss", None, None)


@pytest.mark.parametrize("kind", ["ordinary", "saturated float32", "votes"])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "log_loss"])
def test_stripped_scores_keep_their_metric_on_any_rows(name, n_classes, kind):
    truth, logits = answers(n_classes)
    metric, values, rows = metrics.metric_named(name), KINDS[kind](logits), slice(0, None, 3)
    stripped = Scores.packed("probabilities", metric.stripped(truth, values)).read()
    assert metric.compute(truth[rows], stripped[rows]) == pytest.approx(
        expected(truth[rows], values[rows])[name], abs=1e-5 if name == "log_loss" else 1e-12
    )


def test_decisions_rank_the_rows_but_have_no_log_loss():
    truth, logits = answers(2)
    row = row_of(truth, logits, kind="decisions")
    assert row["roc_auc"] == pytest.approx(oracle.roc_auc_score(truth, logits[:, 1]))
    assert row["log_loss"] is None
    assert row["absent_metrics"] == {
        "log_loss": "the model gives decision values, not probabilities"
    }


def test_one_repeat_without_scores_leaves_only_the_metrics_of_labels():
    truth, logits = answers(3)
    row = row_of(truth, *[softmax(logits, axis=1)] * 2, scores=None, why_no_scores="it broke")
    absent = ["roc_auc", "average_precision", "log_loss"]
    assert row["absent_metrics"] == dict.fromkeys(absent, "it broke")
    assert [metric.name for metric in metrics.METRICS if row[metric.name] is None] == absent


def test_test_rows_of_one_class_have_no_ranking():
    truth, logits = answers(2, [1])
    row = row_of(truth, softmax(logits, axis=1))
    assert row["absent_metrics"].keys() == {"roc_auc", "average_precision"}
    assert row["log_loss"] > 0


def test_a_new_metric_is_one_entry():
    def brier(truth, probabilities):
        return float(np.mean((probabilities[:, 1] - truth) ** 2))

    truth, logits = answers(2)
    values = softmax(logits, axis=1)
    metrics.METRICS.append(metrics.Metric("brier", "probabilities", brier, higher_is_better=False))
    try:
        row = row_of(truth, values)
    finally:
        metrics.METRICS.pop()
    assert row["brier"] == pytest.approx(oracle.brier_score_loss(truth, values[:, 1]), abs=1e-5)
