"""The answer over several data sets."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from gpubench.cli import app
from gpubench.errors import InputError
from gpubench.report import files
from gpubench.report.merge import merge
from gpubench.report.overall import omissions, overall, verdict
from gpubench.report.terminal.overall import print_overall
from gpubench.report.terminal.printing import captured
from gpubench.results import collection
from gpubench.results.schema import Trial
from gpubench.results.scores import Scores
from tests.analysis import synthetic
from tests.report import examples

TRUTH = np.arange(200) % 2


def scoring(model, mistakes, fit=1.0, backend="native", **fields):
    predictions = [synthetic.wrong_on(slice(mistakes), TRUTH)]
    case = synthetic.case(model, backend)
    return synthetic.trials(case, [fit], predictions=predictions, **fields)


def on(name, *cases, metric="accuracy"):
    record = synthetic.record(*cases, folder=Path(name), truth=TRUTH, sha256=name)
    record = replace(record, info=replace(record.info, settings={"metric": metric}))
    return examples.with_data(record, name=name)


def answer(*records):
    return overall(merge(records), {})


def three_models(name, scale=1.0):
    cases = scoring("svm", 20, 4 * scale), scoring("rf", 10, scale), scoring("bp", 100, scale)
    return on(name, *cases)


def test_a_model_has_its_best_score_and_the_geometric_mean_of_its_fastest_fits():
    slow_twin = scoring("rf", 9, fit=50, backend="sklearn")
    first = on("a", scoring("svm", 20, 4), scoring("rf", 10), slow_twin, scoring("bp", 100))
    found = answer(first, three_models("b", scale=100)).ranked_models
    assert [(model.name, model.mean_rank, model.wins) for model in found] == [
        ("rf", 1, 2),
        ("svm", 2, 0),
        ("bp", 3, 0),  # It learned nothing, which is a last place and no gap.
    ]
    assert [model.mean_score for model in found] == pytest.approx([0.9525, 0.9, 0.5])
    assert [model.fit_seconds for model in found] == pytest.approx([10, 40, 10])


def test_each_data_set_is_ranked_in_the_direction_of_its_own_metric():
    def sure(model, chance):
        right = np.where(np.eye(2, dtype=bool)[TRUTH], chance, 1 - chance)
        return scoring(model, 0, scores=Scores.packed("probabilities", right))

    by_loss = on("b", sure("svm", 0.6), sure("rf", 0.9), scoring("bp", 0), metric="log_loss")
    found = answer(on("a", scoring("svm", 20), scoring("rf", 10)), by_loss)
    assert found.ranking.mean_ranks == {"rf": 1, "svm": 2}
    assert [model.mean_score for model in found.ranked_models] == [None, None]
    printed = captured(lambda console: print_overall(found, console))
    assert re.search(rf"b +log loss +\*{-np.log(0.9):.4f} +{-np.log(0.6):.4f} +no score", printed)


@pytest.mark.parametrize(
    ("count", "words"),
    [
        (4, "4 data sets are too few to tell that from chance: a test needs 5."),
        (6, "rf is ahead of bp, and cannot be told from svm."),
        (12, "rf is ahead of svm and bp."),
    ],
)
def test_the_verdict_claims_no_more_than_the_data_sets_show(count, words):
    assert verdict(answer(*(three_models(f"d{n}") for n in range(count))))[-1] == words


def test_what_the_ranks_leave_out_is_named():
    stuck = [Trial(synthetic.case("svm"), 0, "timeout")]
    odd = on("odd", stuck, scoring("rf", 10), scoring("bp", 30), scoring("cnn", 1))
    found = answer(odd, *map(three_models, "abc"))
    assert list(omissions(found)) == [
        "cnn is not ranked, as it has no score on a, b and c.",
        "odd is not in the ranks, as it has no score for svm.",
    ]
    assert found.data_sets[0].absent == {"svm": "timeout"}


def test_folders_of_different_data_get_one_answer_that_links_to_their_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gpubench.report.html.charts.Chart.render", lambda *_: b"")
    for name in ("a", "b"):
        examples.stored(examples.with_data(three_models(name), name="same.csv"))
    printed = CliRunner().invoke(app, ["report", "a", "b", "--export", "out"]).stdout
    assert "rf has the best mean rank, 1.00, of 3 models on 2 data sets." in printed
    _, first, *parts = Path("merged-report.html").read_text("utf-8").split("<article")
    for part, name in zip(parts, "ab", strict=True):
        anchor = re.match(r' id="(\w+)"', part)[1]
        assert f'<a href="#{anchor}">same.csv [{name}]</a>' in first
        assert f"rf native/cpu [{name}]" in part
    assert "same.csv [b],accuracy,rf,0.95," in Path("out/all-data-sets-scores.csv").read_text()


def test_names_stay_text(tmp_path):
    name = examples.AWKWARD
    records = [on(f"{name}{n}", scoring(name, 1), scoring("rf", 9)) for n in range(2)]
    found = overall(merge(records), {name: name})
    files.write_index(found, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("<b id=x>" in page, "&lt;b id=x&gt;" in page) == (False, True)
    printed = captured(lambda console: print_overall(found, console))
    assert ("\x1b" in printed, "[red]" in printed) == (False, True)


def test_a_list_of_data_sets_cannot_lead_out_of_its_folder(tmp_path):
    listed = {"datasets": [{"name": "a", "folder": "../a", "error": None}]}
    (tmp_path / "datasets.json").write_text(json.dumps(listed))
    with pytest.raises(InputError, match="plain folder names"):
        collection.gather([tmp_path])
