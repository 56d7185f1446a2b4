"""Folds, tuning and `choose`, against scikit-learn's own cross-validation."""

import json
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterSampler
from typer.testing import CliRunner

import gpubench
from gpubench.cli import app
from gpubench.errors import InputError
from gpubench.families import registry
from gpubench.results import store

RNG = np.random.default_rng(0)
ROWS = 600
TABLE = pd.DataFrame(
    {
        "shop": RNG.choice(["north", "south", "east"], ROWS),
        "amount": RNG.normal(size=ROWS).round(3),
        "age": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.integers(18, 80, ROWS)),
    }
)
# No line divides the classes, so trees beat logistic regression by far.
IS_LOST = (TABLE["amount"].abs() + (TABLE["shop"] == "east") + RNG.normal(0, 0.3, ROWS)) > 1.1
TABLE["fate"] = np.where(IS_LOST, "lost", "kept")
OPTIONS = {"device": "cpu", "threads": 1}


def logistic(**settings):
    return LogisticRegression(**registry.recipe("logreg").params | settings)


def test_folds_and_tuning_give_scikit_learns_scores_on_every_back_end(estimator_benchmark):
    data = gpubench.load(TABLE, label="fate", folds=3)
    (row,) = estimator_benchmark("logreg", data, tune=4, metric="roc_auc", device="cpu", repeats=1)
    assert row.tuned["fits"] == 4 * 3 * 2
    for metric in ("roc_auc", "balanced_accuracy", "f1_macro"):
        expected = [
            get_scorer(metric)(logistic(**settings).fit(f.x_train, f.y_train), f.x_test, f.y_test)
            for f, settings in zip(data.folds, row.tuned["by_fold"], strict=True)
        ]
        assert row.metrics.values[metric] == pytest.approx(np.mean(expected), abs=1e-4)
    assert row.test_score.low < row.metrics.values["roc_auc"] == row.test_score.value
    assert len(row.fit_times) == 3


def test_no_test_row_picks_a_setting_and_a_set_parameter_stays(estimator_benchmark):
    data = gpubench.load(TABLE, label="fate")
    spoilt = replace(data, name="spoilt", x_test=data.x_test[::-1].copy(), y_test=data.y_test)
    options = {"tune": 4, "repeats": 1, "device": "cpu", "backends": "sklearn"}
    options["params"] = {"gbt.max_iter": 5}
    honest, blind = (estimator_benchmark("gbt", each, **options)[0] for each in (data, spoilt))
    assert honest.tuned["params"] == blind.tuned["params"]
    assert honest.test_accuracy.value > blind.test_accuracy.high
    assert honest.trials[0].library_params["max_iter"] == 5
    assert (
        honest.trials[0].library_params["max_leaf_nodes"]
        == honest.tuned["params"]["max_leaf_nodes"]
    )


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choose")
    TABLE[:500].to_csv(folder / "shops.csv", index=False)
    arguments = ["choose", folder / "shops.csv", "--label", "fate", "--out", folder / "out"]
    arguments += [
        "--model",
        "logreg,gbt",
        "--set",
        "gbt.max_iter=20",
        "--backend",
        "sklearn",
        "--device",
        "cpu",
    ]
    arguments += ["--folds", "3", "--tune", "3", "--threads", "1"]

    def command(*more):
        return CliRunner().invoke(app, list(map(str, [*arguments, *more])), catch_exceptions=False)

    return folder, command, command("--save", folder / "best.joblib")


def test_choose_names_the_best_model_in_one_screen(chosen):
    _, _, result = chosen
    assert result.exit_code == 0
    assert "Best: gbt max_iter=20 on sklearn, cpu, with " in result.stdout
    assert "ROC AUC (95%)" in result.stdout
    assert len(result.stdout.splitlines()) < 24


def test_the_saved_pipeline_takes_raw_rows_and_answers_with_the_files_labels(chosen):
    folder, command, _ = chosen
    TABLE[500:].to_csv(folder / "new.csv", index=False)
    new, model = pd.read_csv(folder / "new.csv"), joblib.load(folder / "best.joblib")
    assert np.mean(model.predict(new.drop(columns="fate")) == new["fate"]) > 0.8
    assert model.predict_proba(new).shape == (100, 2)
    with pytest.raises(InputError, match="never overwritten"):
        command("--save", folder / "best.joblib", "--resume")


def test_a_search_that_was_killed_makes_only_the_fits_that_it_lacks(chosen, tmp_path):
    folder, command, _ = chosen
    whole = gpubench.data_frame(folder / "out")
    for name, kept in ((store.TRIALS_FILE, 1), (f"search/{store.TRIALS_FILE}", 31)):
        lines = (folder / "out" / name).read_bytes().splitlines(keepends=True)
        (folder / "out" / name).write_bytes(b"".join(lines[:kept]) + lines[kept][:40])
    before = b"".join(lines[:31])
    rows = json.loads(command("--resume", "--json").stdout)
    after = (folder / "out" / "search" / store.TRIALS_FILE).read_bytes()
    assert after.startswith(before)
    assert after.count(b"\n") == len(lines) == 1 + 2 * 3 * 3 * 2
    assert [row["tuned_params"] for row in rows] == list(whole["tuned_params"])
    assert [row["score"] for row in rows] == list(whole["score"])
    with pytest.raises(InputError, match=r"Cannot resume.*tuning"):
        command("--resume", "--metric", "accuracy")


def test_with_shuffled_labels_nothing_beats_chance(tmp_path):
    shuffled = TABLE.assign(fate=RNG.permutation(TABLE["fate"].to_numpy()))
    options = {"label": "fate", "backends": "sklearn", "tune": 2, "quiet": True, **OPTIONS}
    results = gpubench.choose(shuffled, "logreg", out=tmp_path, **options)
    assert not results.choice.beats_chance
    assert "Nothing beats chance" in repr(results)


@pytest.mark.parametrize("family", ["svm", "rf", "bp", "cnn", "gbt", "logreg"])
def test_every_setting_of_a_search_space_is_one_that_its_family_accepts(family):
    recipe = registry.recipe(family)
    space = recipe.family.search_space(8.0)
    ranges = {**space.ranges, **({"class_weight": ["balanced"]} if space.weighs_classes else {})}
    for drawn in ParameterSampler(ranges, 20, random_state=0):
        changes = store.as_json({**space.start, **drawn})
        recipe.family.check({**recipe.params, **changes}, changes)
        assert changes.keys() >= space.ranges.keys()
