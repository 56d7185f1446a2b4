"""Each model is given a table in the form that suits it, through every interface."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from typer.testing import CliRunner

import gpubench
from gpubench.backends.custom_input import takes_frame
from gpubench.cli import app
from gpubench.data.dataset import InputForm
from gpubench.families import registry

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 300)
TABLE = pd.DataFrame(
    {
        "shop": [f"shop {n}" for n in 2 * RNG.integers(0, 8, 300) + (Y ^ (RNG.random(300) < 0.2))],
        "amount": np.where(RNG.random(300) < 0.1, np.nan, RNG.random(300)),
        "review": [f"visit {n} was quite {['bad', 'good'][y]}" for n, y in enumerate(Y)],
        "label": Y,
    }
)
RUN = {"device": "cpu", "repeats": 2, "quiet": True}


def spoil(frame):
    """As pipelines do, it changes its input. A second call on the same frame would fail."""
    return frame.pop("review")


def test_a_pipeline_gets_fresh_raw_columns_in_its_worker_and_its_errors_keep_them_private(tmp_path):
    by_name = make_column_transformer((CountVectorizer(), "review"))
    spoiling = make_pipeline(FunctionTransformer(spoil), CountVectorizer(), LogisticRegression())
    spoiling.takes_frame = True
    models = {
        "by name": make_pipeline(by_name, LogisticRegression()),
        "spoiling": spoiling,
        "strict": make_pipeline(OneHotEncoder(), LogisticRegression()),
    }
    results = gpubench.run(models, data=TABLE, drop="amount", out=tmp_path / "out", **RUN)
    by_name, spoiling, strict = results.to_dicts()
    assert by_name["test_accuracy"] == spoiling["test_accuracy"] == 1
    assert "unknown categories" in strict["reason"]
    assert not any(b"was quite" in path.read_bytes() for path in results.folder.glob("*.*"))


def test_boosted_trees_split_on_the_categories_themselves(estimator_benchmark):
    data, params = gpubench.load(TABLE), {"max_iter": 5, "max_leaf_nodes": 2}
    changes = {f"gbt.{name}": value for name, value in params.items()}
    (row,) = estimator_benchmark("gbt", data, params=changes, repeats=1, device="cpu")
    train, test = data.in_form(InputForm.CODES, slice(None))
    settings = {**registry.recipe("gbt").params, **params}
    oracle = HistGradientBoostingClassifier(**settings, categorical_features=[1])
    expected = oracle.fit(train, data.y_train).score(test, data.y_test)
    as_numbers = HistGradientBoostingClassifier(**settings).fit(data.x_train, data.y_train)
    assert row.test_accuracy.value == expected != as_numbers.score(data.x_test, data.y_test)


@pytest.mark.parametrize(
    ("first", "when_encoded", "when_not"),
    [
        (StandardScaler(), False, False),
        (OneHotEncoder(), True, True),
        (make_column_transformer((StandardScaler(), [0, 1])), True, False),
        (make_column_transformer((StandardScaler(), make_column_selector())), True, True),
        (make_union(StandardScaler(), make_pipeline(OneHotEncoder())), True, True),
    ],
)
def test_the_first_step_decides_the_form(first, when_encoded, when_not):
    model = GridSearchCV(make_pipeline(first, LogisticRegression()), {})
    assert takes_frame(None, model, is_encoded=True) == when_encoded
    assert takes_frame(None, model, is_encoded=False) == when_not


def test_the_command_and_a_suite_take_the_options_for_tables(tmp_path):
    text = "".join(f"{row % 3}:{row + 5}:1.{row % 7}00:{'äö'[row % 2]}\n" for row in range(40))
    (tmp_path / "table.txt").write_bytes(text.encode("cp850"))
    options = {"delimiter": ":", "decimal": ",", "encoding": "cp850", "label": "last"}
    options |= {"keep": "2", "categorical": "1"}
    lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
    (tmp_path / "suite.toml").write_text(
        "\n".join(['data = "table.txt"', "header = false", *lines])
    )
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    for arguments in (
        ["--data", tmp_path / "table.txt", "--no-header", *flags],
        [tmp_path / "suite.toml"],
    ):
        result = CliRunner().invoke(app, ["run", "--dry-run", *map(str, arguments)])
        assert "32 training and 8 test rows" in result.output
        assert "Numbers: '2', '3'.\nCategories (levels): '1' (3)." in result.output
    header = CliRunner().invoke(app, ["run", "--dry-run", str(tmp_path / "suite.toml"), "--header"])
    assert "31 training" in header.output
