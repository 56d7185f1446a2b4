"""What counts as several data sets, and which options each one gets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpubench
from gpubench.errors import InputError
from gpubench.plan import datasets, spec
from gpubench.results.collection import members_named
from tests.toys import blobs

X, Y = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2
FEATURES, LABELS = pd.DataFrame(X, columns=["p", "q"]), pd.DataFrame({"kind": Y})
TABLE = FEATURES.assign(kind=Y)


def names(data):
    return [run.name for run in datasets.each({"data": data})]


@pytest.mark.parametrize(
    "data",
    [
        [X, Y],
        [X.tolist(), ["ab"[label] for label in Y]],
        (X, Y, X, Y),
        [(X, Y), (X, Y)],
        [FEATURES, LABELS],
        [FEATURES, pd.get_dummies(Y)],
        [FEATURES, FEATURES, LABELS, LABELS],
        {"X": X, "y": Y, "about": "text"},
        {"X": FEATURES, "y": LABELS},
    ],
)
def test_the_forms_of_one_data_set_keep_their_meaning(data):
    (run,) = datasets.each({"data": data, "test_data": data})
    assert run.options["data"] is data
    assert run.options["test_data"] is data


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([TABLE, TABLE], ["frame", "frame (2)"]),
        (("MNIST", Path("a,b.csv"), blobs(), (X, Y)), ["mnist", "a,b.csv", "blobs", "arrays"]),
        ({"x": "a.csv", "y": "b.csv"}, ["x", "y"]),
        ({"one": (X, Y), "two": TABLE}, ["one", "two"]),
        (map(Path, ["2023/t.csv", "2024/t.csv"]), ["2023/t.csv", "2024/t.csv"]),
        (["a/t.csv", "a/t.csv"], ["t.csv", "t.csv (2)"]),
        (["~/t.csv", "old/t.csv"], ["t.csv", "old/t.csv"]),
    ],
)
def test_each_data_set_has_a_name_of_its_own(data, expected):
    assert names(data) == expected


def test_folder_names_are_plain_and_differ_on_any_file_system():
    given = ["Adult.csv.gz", "adult.arff", "t.csv (2)", "../..", "report.html", "openml:31"]
    folders = [member.folder for member in members_named(given)]
    assert folders == ["adult", "adult-2", "t-2", "data", "report", "openml-31"]


def test_a_name_reaches_the_cases_and_the_notes():
    data = {"mine": gpubench.load((X, Y)), "made": "synthetic:50x3x2"}
    several = gpubench.run("logreg", data=data, device="cpu", dry_run=True, quiet=True)
    assert [row["dataset"] for row in several.to_dicts()] == ["mine", "made"]
    assert [one.info.data.notes[0][:5] for one in several.results.values()] == ["mine:", "made:"]


def test_a_label_is_given_once_or_for_each():
    def labels(label):
        runs = datasets.each({"data": ["a.csv", "mnist", "c.csv"], "label": label})
        return [run.options.get("label") for run in runs]

    assert labels("y") == ["y"] * 3
    assert labels(["y", "", 2]) == ["y", None, 2]
    with pytest.raises(InputError, match="--label is given 2 times for 3 data sets"):
        labels(["y", "z"])


def test_a_suites_tables_inherit_its_keys_and_options_replace_theirs(tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text(
        'models = "rf"\nlabel = "y"\n'
        '[[data]]\nsource = "a.csv"\ntest_data = "t.csv"\n'
        '[[data]]\nsource = "b.csv"\nlabel = "z"\n'
    )

    def read(**options):
        specs = [spec.read(run.options) for run in datasets.each({"suite": suite, **options})]
        return [(one.source, one.data_options) for one in specs]

    assert read() == [
        (tmp_path / "a.csv", {"label": "y", "test_data": tmp_path / "t.csv"}),
        (tmp_path / "b.csv", {"label": "z"}),
    ]
    assert [options["label"] for _, options in read(label="w")] == ["w", "w"]
    assert read(data="c.csv") == [("c.csv", {"label": "y"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[data]]\nlabel = "y"', "needs a source"),
        ('[[data]]\nsource = "a"\nlable = "y"', "Did you mean 'label'"),
        ('[[data]]\nsource = "a"\nrepeats = 2', "repeats holds for all the data sets"),
        ('[[data]]\nsource = "a"\nheader = "no"', "header takes true or false"),
        ("data = [1]", "source takes text"),
        ("data = []", "is empty"),
    ],
)
def test_a_bad_data_table_is_explained(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        datasets.each({"suite": tmp_path / "suite.toml"})
