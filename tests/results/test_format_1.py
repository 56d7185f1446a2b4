"""A real run, as release 0.1.0 stored it. Every later release must open it: never regenerate it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpubench.analysis.summary import json_row, summarize
from gpubench.cli import app
from gpubench.results import store

SAMPLE = Path(__file__).with_name("format_1")


def test_every_stored_field_is_read_back():
    record = store.read(SAMPLE)
    lines = (SAMPLE / store.TRIALS_FILE).read_bytes().splitlines()
    header, *trials = map(json.loads, lines)
    assert header.pop("format") == 1
    for stored, read in zip([header, *trials], [record.info, *record.trials], strict=True):
        assert_holds(store.as_json(asdict(read)), stored)


def assert_holds(read, stored):
    """`read` may have more fields, from a later schema."""
    for name, value in stored.items():
        if isinstance(value, dict):
            assert_holds(read[name], value)
        else:
            assert read[name] == value


def test_the_rows_are_those_that_the_run_printed():
    rows = [json_row(row) for row in summarize(store.read(SAMPLE))]
    assert [(row["model"], row["backend"], row["status"], row["trials"]) for row in rows] == [
        ("rf", "native", "ok", 3),
        ("rf", "sklearn", "skipped", 0),
        ("bp", "native", "ok", 3),
        ("bp", "sklearn", "ok", 3),
    ]
    forest = next(row for row in rows if row["model"] == "rf" and row["status"] == "ok")
    assert forest["test_accuracy"] == pytest.approx(0.7962963)
    assert forest["fit_seconds"] == pytest.approx(0.002200191)
    assert forest["predict_seconds"] == pytest.approx(9.9509e-05)


def test_report_and_compare_open_it_and_only_the_metrics_of_scores_are_absent(tmp_path):
    folder = str(shutil.copytree(SAMPLE, tmp_path / "old"))
    forest = json.loads(CliRunner().invoke(app, ["report", folder, "--json"]).stdout)[0]
    assert forest["accuracy"] == pytest.approx(0.7962963)
    absent = ["roc_auc", "average_precision", "log_loss"]
    assert forest["absent_metrics"] == dict.fromkeys(absent, "the run kept no scores")
    assert "79.63%" in Path(folder, store.REPORT_FILE).read_text("utf-8")
    compared = CliRunner().invoke(app, ["compare", folder, folder])
    assert (compared.exit_code, compared.stdout.count(" same")) == (0, 3)
