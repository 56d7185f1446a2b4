"""Runs on several data sets. The cases run in this process, and their charts are not drawn."""

import json
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import gpubench
from gpubench.cli import app
from gpubench.errors import InputError
from gpubench.execute import hosts, site
from gpubench.results import store

MODEL = "--model tests.toys:Centroids --device cpu --repeats 1"
GOOD = "--data old/t,1.csv --label kind --data new/t,1.csv --label sort"


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def write_table(path, label, rows):
    x, y = np.random.default_rng(rows).normal(size=rows), np.arange(rows) % 2
    lines = [f"{a + 2 * b:.3f},{'ab'[b]}" for a, b in zip(x, y, strict=True)]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join([f"size,{label}", *lines]))


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(site, "ThisMachine", partial(site.ThisMachine, hosts.THIS_PROCESS))
    monkeypatch.setattr("gpubench.report.html.charts.Chart.render", lambda *_: b"")
    write_table("old/t,1.csv", "kind", 50)
    write_table("new/t,1.csv", "sort", 100)


def test_a_bad_file_loses_no_other_and_a_resumed_run_takes_it_up():
    line = f"run {MODEL} --data lost.csv --label kind {GOOD} --out all --json"
    first = command(line)
    rows = json.loads(first.stdout)
    assert [(row["dataset"], row["n_test"]) for row in rows] == [
        ("old/t,1.csv", 10),
        ("new/t,1.csv", 20),
    ]
    assert first.exit_code == 1
    assert "Error in lost.csv: There is no file" in first.stderr
    assert "lost.csv has no results. There is no file" in Path("all/report.html").read_text("utf-8")
    assert json.loads(command("report all --json").stdout) == rows
    assert gpubench.data_frame("all")["dataset"].tolist() == [row["dataset"] for row in rows]
    with pytest.raises(InputError, match=r"already holds datasets\.json"):
        command(line)

    write_table("lost.csv", "kind", 150)
    second = command(f"{line} --resume")
    assert (second.exit_code, json.loads(second.stdout)[1:]) == (0, rows)
    page = Path("all/report.html").read_text("utf-8")
    assert "has no results" not in page
    for folder in ("lost", "old-t-1", "new-t-1"):
        assert f'href="{folder}/report.html"' in page
        assert Path("all", folder, "report.html").exists()

    before = Path("all/datasets.json").read_bytes()
    with pytest.raises(InputError, match="`repeats` was 1"):
        command(f"{line} --resume --repeats 2")
    assert Path("all/datasets.json").read_bytes() == before


def test_a_stopped_run_says_how_to_go_on_and_can_be_reported(monkeypatch, capsys):
    def load(source, **options):
        if source == "next.csv":
            raise KeyboardInterrupt
        return gpubench.load(source, **options)

    monkeypatch.setattr(site, "load", load)
    with pytest.raises(KeyboardInterrupt):
        gpubench.run("tests.toys:Centroids", data=["old/t,1.csv", "next.csv"], repeats=1)
    (folder,) = Path("gpubench-results").iterdir()
    assert f"add --out {folder} --resume" in capsys.readouterr().err
    printed = command(f"report {folder} --metric f1_macro").stdout
    assert "next.csv has no results. The run stopped" in printed
    for page in (folder / "report.html", folder / "t-1" / "report.html"):
        assert "macro F1" in page.read_text("utf-8")
    with pytest.raises(InputError, match="holds several data sets"):
        store.read(folder)


def test_a_data_set_is_released_before_the_next_is_read(monkeypatch):
    held, alive = [], []

    def load(source, **options):
        alive.append([rows() is not None for rows in held])
        data = gpubench.load(source, **options)
        held.append(weakref.ref(data.x_train))
        if len(held) == 2:
            raise RuntimeError("a reader's own fault")
        return data

    monkeypatch.setattr(site, "load", load)
    data = [f"synthetic:{rows}x3x2" for rows in (50, 60, 70)]
    several = gpubench.run("tests.toys:Centroids", data=data, repeats=1, quiet=True)
    assert alive == [[], [False], [False, False]]
    assert several.errors == {data[1]: "RuntimeError: a reader's own fault"}
    assert gpubench.data_frame(several)["dataset"].tolist() == data[::2]


def test_a_stored_error_quotes_what_was_typed_and_no_cell(monkeypatch):
    def load(source, **options):
        if source == "bad.csv":
            raise InputError("'bad.csv' has 'Jane Doe' in line 3.")
        return gpubench.load(source, **options)

    monkeypatch.setattr(site, "load", load)
    assert "Jane Doe" in command(f"run {MODEL} --data old/t,1.csv --data bad.csv --out all").stdout
    assert "'bad.csv' has [values left out]" in Path("all/datasets.json").read_text()
    assert "Jane" not in Path("all/report.html").read_text("utf-8")


def test_a_dry_run_lists_each_data_sets_cases_and_writes_nothing():
    listed = command(f"run {MODEL} {GOOD} --data lost.csv --label y --dry-run --out all")
    assert [line for line in listed.stdout.splitlines() if line.startswith("==")] == [
        "== old/t,1.csv ==",
        "== new/t,1.csv ==",
    ]
    assert (listed.stdout.count("1 cases x 1 repeats"), listed.exit_code) == (2, 1)
    assert not Path("all").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{GOOD} --model svn", "^Unknown model"),
        (f"{GOOD} --backend nativ", "^Unknown back end"),
        (f"{GOOD} --metric auc", "^Unknown metric"),
        ("--data a.csv --data b.csv", "^None of the data sets could be run.\na.csv: There is no"),
    ],
)
def test_a_run_that_cannot_begin_leaves_nothing(options, message):
    with pytest.raises(InputError, match=message):
        command(f"run {options} --out all")
    assert not Path("all").exists()
