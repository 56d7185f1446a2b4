import csv
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image
from typer.testing import CliRunner

import gpubench
from gpubench.cli import app
from gpubench.errors import InputError
from tests.analysis import synthetic
from tests.report import examples


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def machines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, fit in (("laptop", 8.0), ("server", 0.5)):
        trials = synthetic.trials(synthetic.case(), [fit])
        examples.stored(synthetic.record(trials, folder=tmp_path / name))


def test_it_merges_folders_without_loading_torch_or_numba(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gpubench", "report", "laptop", "server"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    rows = json.loads(done.stdout)
    assert [(row["run"], row["fit_seconds"]) for row in rows] == [("laptop", 8), ("server", 0.5)]
    assert "rf native/cpu [server]" in (tmp_path / "merged-report.html").read_text("utf-8")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"matplotlib", "torch", "numba", "cupy", "sklearn"} == {"matplotlib"}


def test_a_data_frame_has_the_rows_of_the_json():
    frame = gpubench.data_frame("laptop", "server")
    assert frame.to_dict("records") == json.loads(report("laptop", "server", "--json").stdout)


def test_it_replaces_its_own_page_and_no_other_file(tmp_path):
    assert "97.00" in report("laptop").stdout
    assert report("laptop").exit_code == 0
    trials = tmp_path / "laptop" / "trials.jsonl"
    before = trials.read_bytes()
    with pytest.raises(InputError, match="is not a gpubench report"):
        report("laptop", "--out", trials)
    with pytest.raises(InputError, match="is not an empty folder"):
        report("laptop", "--export", "laptop")
    assert trials.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "is not a results folder"), (["laptop", "--out", "server"], "is a folder")],
)
def test_a_wrong_path_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        report(*arguments)


def test_exports_come_in_every_format_and_keep_names_as_text(tmp_path):
    examples.stored(examples.awkward_names(tmp_path / "awkward"))
    assert "[red]" in report("awkward", "--export", "out").stdout
    out = tmp_path / "out"
    assert {path.suffix for path in out.glob("cases.*")} == {".csv", ".md", ".tex"}
    with (out / "cases.csv").open(encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert row["Case"].startswith("'=1+1 <b id=x>")
    assert (float(row["Test accuracy"]), float(row["Fit (s)"])) == (0.97, 1.0)
    figure = out / "accuracy-against-fit-time-by-back-end"
    texts = "".join(ElementTree.parse(figure.with_suffix(".svg")).getroot().itertext())
    assert "<b id=x>[red]$\\frac{$" in texts
    with Image.open(figure.with_suffix(".png")) as image:
        assert image.width == 880
