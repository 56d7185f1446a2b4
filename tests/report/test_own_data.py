"""A user's own rows reach the page and the results folder only when they ask."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_array
from typer.testing import CliRunner

import gpubench
from gpubench.cli import app
from gpubench.data.subsets import subset
from gpubench.execute import session
from gpubench.execute.redaction import without_row_values
from gpubench.results.schema import Trial
from tests.analysis import synthetic
from tests.paper.studies import reproduction, six
from tests.report import examples
from tests.toys import Centroids, Toy, blobs, own_model

MODEL = "mine=tests.toys:Centroids"
RUN = {"device": "cpu", "repeats": 1, "quiet": True}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def has_pictures(page):
    return "data:image/png" in Path(page).read_text("utf-8")


def kept_and_shown(folder):
    return Path(folder, "mistakes.npz").exists(), has_pictures(Path(folder, "report.html"))


@pytest.fixture(autouse=True)
def own_folder_called_mnist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(60, 28, 28))):
        path = Path("mnist", str(number % 2), f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)


def test_own_images_are_left_out_until_the_user_asks():
    Path("mnist/0/jane-doe.txt").touch()
    run = ["run", "--data=./mnist", f"--model={MODEL}", "--device=cpu", "--repeats=1", "--out=out"]
    assert command(*run).exit_code == 0
    assert kept_and_shown("out") == (False, False)
    assert not [path for path in Path("out").rglob("*.*") if b"jane-doe" in path.read_bytes()]
    assert "holds no images" in command("report", "out", "--thumbnails").stderr

    command(*run, "--thumbnails", "--resume")
    assert kept_and_shown("out") == (True, True)
    command("report", "out")
    assert kept_and_shown("out") == (True, True)


@pytest.mark.parametrize(("keyword", "expected"), [(None, True), (False, False)])
def test_a_suite_can_ask_and_a_keyword_replaces_its_key(keyword, expected):
    Path("suite.toml").write_text('data = "./mnist"\nthumbnails = true\n')
    results = gpubench.run(MODEL, suite="suite.toml", thumbnails=keyword, **RUN)
    assert kept_and_shown(results.folder) == (expected, expected)


def test_a_named_data_set_keeps_its_pictures():
    results = gpubench.run(MODEL, data=subset(gpubench.load("mnist"), 100, 100), **RUN)
    assert kept_and_shown(results.folder) == (True, True)


def test_only_rows_that_are_public_or_were_asked_for_may_be_shown():
    public = gpubench.load("synthetic:40x784x2")
    assert public.is_showable
    assert gpubench.load(Path("mnist"), thumbnails=True).is_showable
    assert not gpubench.load(Path("mnist")).is_showable
    assert not gpubench.load("synthetic:40x784x2", test_data="./mnist", scale="none").is_showable
    swapped = replace(public, x_test=public.x_test + 1)
    assert not swapped.is_showable
    assert not subset(swapped, 10, 4).is_showable
    public.x_test[0] = 0
    assert not public.is_showable


def as_first_release_stored(record):
    examples.stored(record)
    pictures = np.zeros((3, 8, 8), np.uint8)
    np.savez_compressed(record.folder / "mistakes.npz", rows=np.arange(3), images=pictures)


def test_an_old_folder_of_unknown_data_shows_its_images_only_when_asked():
    record = synthetic.record(synthetic.trials(synthetic.case()), folder=Path("old"))
    as_first_release_stored(examples.with_data(record, name="mnist", image_shape=(28, 28, 1)))
    assert "mistakes.npz holds images that may be your own" in command("report", "old").stderr
    assert kept_and_shown("old") == (True, False)
    command("report", "old", "--thumbnails")
    assert kept_and_shown("old") == (True, True)


def test_old_folders_of_mnist_keep_their_pictures():
    sha256 = session.data_info(gpubench.load("mnist")).sha256
    trials = synthetic.trials(synthetic.case())
    as_first_release_stored(synthetic.record(trials, folder=Path("run"), sha256=sha256))
    as_first_release_stored(reproduction(*six(), quick=True, folder=Path("paper")))
    for folder in ("run", "paper"):
        assert "mistakes.npz" not in command("report", folder).stderr
        assert kept_and_shown(folder) == (True, True)


def test_a_public_folder_does_not_bring_a_private_ones_images_into_a_merged_page():
    trials = synthetic.trials(synthetic.case())
    as_first_release_stored(synthetic.record(trials, folder=Path("own"), sha256="1" * 64))
    as_first_release_stored(reproduction(*six(), folder=Path("paper")))
    command("report", "paper", "own")
    *_, public, own = Path("merged-report.html").read_text("utf-8").split("<article")
    assert ("data:image/png" in public, "data:image/png" in own) == (True, False)


class QuotesARow(Centroids):
    def fit(self, x, y):
        raise ValueError(f"cannot fit {x[0]}")


@pytest.mark.parametrize("thumbnails", [False, True])
def test_an_error_that_quotes_a_row_is_stored_without_it(thumbnails):
    model = own_model("quoting", Toy(model=QuotesARow))
    (row,) = gpubench.run([model], data=blobs(), thumbnails=thumbnails, **RUN).rows
    assert row.reason.startswith("ValueError: cannot fit [")
    assert ("cannot fit [values left out] (" not in row.reason) == thumbnails


def stored_reason(reason):
    return without_row_values(Trial(synthetic.case(), 0, "failed", reason)).reason


ROWS = np.float32([[7.75, 77], [7e-7, 7777]])


@pytest.mark.parametrize(
    "fail",
    [lambda: check_array(ROWS[0]), lambda: OneHotEncoder().fit(0 * ROWS).transform(ROWS)],
)
def test_scikit_learns_errors_lose_their_values(fail):
    with pytest.raises(ValueError, match="7") as error:
        fail()
    assert "7" not in stored_reason(str(error.value))


@pytest.mark.parametrize("rows", [ROWS, ROWS.reshape(2, 1, 2), ROWS.tolist(), str(ROWS)[:-5]])
def test_nested_and_cut_off_arrays_lose_their_values(rows):
    assert "7" not in stored_reason(f"bad rows {rows}")


@pytest.mark.parametrize(
    "reason",
    [
        "inconsistent numbers of samples: [120, 80]",
        "[Errno 28] No space left, at 0.5 GB",
        "must be a float in the range [0.0, 1.0]. Got 2.5 instead.",
    ],
)
def test_shapes_and_limits_stay_in_an_error(reason):
    assert stored_reason(reason) == reason
