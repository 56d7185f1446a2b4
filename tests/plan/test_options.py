"""The command, Python and a suite describe the same run in the same words."""

import inspect
import json

import pytest
from typer.testing import CliRunner

import gpubench
from gpubench.analysis.metrics import METRICS
from gpubench.api import paper
from gpubench.cli import app
from gpubench.errors import InputError
from gpubench.plan.options import OPTIONS

KEYWORDS = {
    "models": "svm,rf",
    "backends": ["native", "sklearn"],
    "device": "cpu",
    "data": "synthetic:300x16x2",
    "image_shape": "4x4",
    "scale": "none",
    "train_sizes": [50, 100],
    "metric": "f1_macro",
    "repeats": 2,
    "seed": 7,
    "threads": 1,
    "timeout": 9.5,
}


def test_each_interface_plans_the_same_cases(tmp_path):
    expected = gpubench.run(**KEYWORDS, params={"svm.C": 3}, dry_run=True)
    lines, words = ["params.svm.C = 3"], ["run", "--dry-run", "--json", "--set", "svm.C=3"]
    for name, value in KEYWORDS.items():
        items = value if isinstance(value, list) else str(value).split(",")
        words += [OPTIONS[name].flag.split()[0], ",".join(map(str, items))]
        lines.append(f"{OPTIONS[name].key or name} = {json.dumps(items if items[1:] else value)}")
    (tmp_path / "suite.toml").write_text("\n".join(lines))
    from_suite = gpubench.run(suite=tmp_path / "suite.toml", dry_run=True)

    assert len(expected.rows) == 8
    assert from_suite.info.settings == expected.info.settings
    assert from_suite.info.data.sha256 == expected.info.data.sha256
    assert json.loads(CliRunner().invoke(app, words).stdout) == expected.to_dicts()


def test_an_unknown_metric_is_refused_before_the_data_is_read_and_the_help_has_the_known_ones():
    with pytest.raises(InputError, match=r"Unknown metric 'rocauc'\. Did you mean 'roc_auc'"):
        gpubench.run("rf", data="no-such-file.csv", metric="rocauc")
    assert all(metric.name in OPTIONS["metric"].about for metric in METRICS)


def test_help_lists_the_keywords_and_others_are_refused():
    assert list(inspect.signature(gpubench.run).parameters) == list(OPTIONS)
    assert "train_sizes: Fit on seeded" in gpubench.run.__doc__
    with pytest.raises(TypeError, match="unexpected keyword argument 'train_size'"):
        gpubench.run(train_size=10)
    with pytest.raises(TypeError, match="unexpected keyword argument 'data'"):
        paper(data="kmnist")
