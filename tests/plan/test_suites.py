"""Suites expand to the cases that they describe, and a slip is named."""

import json
from itertools import product

import pytest
from typer.testing import CliRunner

import gpubench
from gpubench.cli import app
from gpubench.errors import InputError

SUITE = """
data = "synthetic:200x8x2"
repeats = 2
models = ["svm", "rf"]
backends = ["native", "sklearn"]
devices = "cpu"
train_sizes = [50, 200]
threads = [1, 2]
seeds = [0, 10]

[params]
svm.C = [1, 10]
"svm.gamma" = ["scale", 0.5]
rf.max_depth = [3, "none"]
"""


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """Writes a suite beside the working folder, which stays empty."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def write(text):
        (tmp_path / "suite.toml").write_bytes(text.encode())
        return tmp_path / "suite.toml"

    yield write
    assert not any((tmp_path / "work").iterdir())


def cases(path, *columns, **arguments):
    rows = gpubench.run(suite=path, dry_run=True, **arguments).to_dicts()
    return [tuple(row[column] for column in columns) for row in rows]


def test_a_grid_is_the_product_of_its_axes_and_of_each_models_own_parameters(suite):
    variants = [
        *(f"C={c}, gamma={gamma}" for c in (1, 10) for gamma in ("scale", 0.5)),
        *("max_depth=3", "max_depth=None"),
    ]
    expected = product(variants, ["native", "sklearn"], [50, 200], [1, 2], [0, 10])
    found = cases(suite(SUITE), "variant", "backend", "n_train", "threads", "seed")
    assert sorted(found) == sorted(expected)


def test_grids_inherit_the_top_keys_and_a_case_in_two_of_them_runs_once(suite):
    text = """\ufeffdata = "synthetic:200x8x2"\r
    devices = ["cpu"]
    models = "rf"
    [[grid]]
    train_sizes = [50, 100]
    [[grid]]
    train_sizes = 100
    [[grid]]
    models = "bp"
    params.bp.hidden_layer_sizes = [[4], [4, 2]]
    """
    assert cases(suite(text), "model", "n_train", "variant") == [
        ("rf", 50, ""),
        ("rf", 100, ""),
        ("bp", 200, "hidden_layer_sizes=[4]"),
        ("bp", 200, "hidden_layer_sizes=[4, 2]"),
    ]


def test_paths_are_found_from_the_suites_folder(suite, tmp_path):
    (tmp_path / "t.csv").write_text("a,kind\n" + "0.5,0\n1.5,1\n" * 5)
    (tmp_path / "m.py").write_text("from sklearn.dummy import DummyClassifier as Dummy")
    path = suite('data = "t.csv"\nlabel = "kind"\nmodels = ["m.py:Dummy", "base=m.py:Dummy"]')
    assert cases(path, "model", "dataset") == [("Dummy", "t.csv"), ("base", "t.csv")]


def test_the_command_lists_the_cases_and_its_options_replace_the_suites_keys(suite):
    def output(options):
        result = CliRunner().invoke(app, ["run", str(suite(SUITE)), "--dry-run", *options.split()])
        assert result.exit_code == 0, result.exception
        return result.stdout

    listing = output("").splitlines()
    assert listing[1].split() == ["svm", "native", "cpu", "50", "1", "0", "C=1,", "gamma=scale"]
    assert listing[-1] == "96 cases x 2 repeats = 192 trials"
    narrowed = "--model svm --backend native --seed 0 --threads 1 --train-size 60 --set svm.C=3"
    assert output(f"{narrowed} --repeats 5").endswith("2 cases x 5 repeats = 10 trials\n")
    assert {row["params"]["C"] for row in json.loads(output(f"{narrowed} --json"))} == {3}


@pytest.mark.parametrize("axis", ["models", "seed", "threads"])
def test_an_empty_list_from_python_is_refused(axis):
    with pytest.raises(InputError, match="is empty"):
        gpubench.run(**{axis: []}, dry_run=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = ["svm"]', "Unknown key 'model'. Did you mean 'models'"),
        ("repaets = 3", "Unknown key 'repaets'. Did you mean 'repeats'"),
        ("[[grids]]", "Did you mean 'grid'"),
        ("[[grid]]\ntrain_size = 5", "Did you mean 'train_sizes'"),
        ('[[grid]]\ndata = "mnist"', "data holds for the whole suite"),
        ('models = ["smv"]', "Did you mean 'svm'"),
        ('backends = ["sklern"]', "Did you mean 'sklearn'"),
        ("params.smv.C = 1", r"params.smv.C.*Did you mean 'svm'"),
        ("params.svm.gama = 1", "Did you mean 'gamma'"),
        ("params.svm.C = [1, -1]", "svm.*C"),
        ("[params]\nsvm.C = 1\nseeds = [1]", r"seeds stands under \[params\]"),
        ('threads = ["two"]', "threads takes a whole number, not 'two'"),
        ("repeats = [1, 2]", "repeats takes a whole number"),
        ("seeds = []", "list of seeds is empty"),
        ("models = [svm]", "not TOML.*line 1"),
        ('data = "C:\\Users"', "backslashes single ones"),
        ('data = "~nobody-at-all/t.csv"', "no file"),
        ('models = "absent.py:make"', "Model '[^=]*absent.py:make'"),
        ('[[grid]]\nmodels = "svm"\nparams.rf.max_depth = 1\n[[grid]]', "models lack 'rf'"),
        ("", "empty"),
        (
            "\n".join(f"params.svm.p{number} = {list(range(10))}" for number in range(30)),
            "the limit is 10,000",
        ),
    ],
)
def test_a_slip_in_a_suite_is_named(suite, text, message):
    with pytest.raises(InputError, match=message):
        gpubench.run(suite=suite(text), dry_run=True)
