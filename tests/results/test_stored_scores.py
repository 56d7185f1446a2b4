import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import softmax

from gpubench.analysis.summary import json_row, summarize
from gpubench.errors import InputError
from gpubench.results import store
from gpubench.results.scores import Scores
from tests.results.test_store import TRIAL, stored

VALUES = np.array([[0.25, 0.75], [0.5, 0.5], [1.0, 0.0]])
SCORED = replace(TRIAL, scores=Scores.packed("probabilities", VALUES))


def floats_and_their_neighbours(width):
    numbers = st.floats(allow_nan=False, allow_subnormal=False, width=width)
    drawn = arrays(f"f{width // 8}", (12, 2), elements=numbers)
    return drawn.map(lambda values: np.vstack([values, np.nextafter(values[:4], 0)]))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(floats_and_their_neighbours(32) | floats_and_their_neighbours(64))
def test_packing_keeps_the_order_the_ties_and_five_digits(values):
    back = Scores.packed("decisions", values).read()
    assert back.dtype == values.dtype
    np.testing.assert_array_equal(stats.rankdata(back, axis=0), stats.rankdata(values, axis=0))
    np.testing.assert_allclose(back, values, rtol=1e-5)


def test_a_networks_probabilities_take_well_under_half_their_size():
    values = softmax(np.random.default_rng(0).normal(0, 5, (5000, 10)), axis=1)
    assert len(Scores.packed("probabilities", values).content()) < 3.3 * values.size


def test_equal_scores_share_a_file_and_the_folder_can_move(tmp_path):
    again = replace(SCORED, repeat=1, scores=Scores.packed("probabilities", VALUES.copy()))
    stored(tmp_path / "here", SCORED, again)
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert len(list((moved / store.SCORES_FOLDER).iterdir())) == 1
    np.testing.assert_equal([t.scores.read() for t in store.read(moved).trials], [VALUES] * 2)


def test_a_write_that_fails_leaves_neither_a_line_nor_half_a_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    stored(tmp_path)
    with monkeypatch.context() as patch, store.writing(tmp_path, resume=True) as writer:
        patch.setattr("os.fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            writer.add(SCORED)
    assert store.read(tmp_path).trials == []
    assert not list((tmp_path / store.SCORES_FOLDER).iterdir())
    with store.writing(tmp_path, resume=True) as writer:
        writer.add(SCORED)
    np.testing.assert_equal(store.read(tmp_path).trials[0].scores.read(), VALUES)


def test_a_damaged_file_is_named_and_a_deleted_one_costs_only_its_metrics(tmp_path):
    stored(tmp_path, SCORED)
    (file,) = (tmp_path / store.SCORES_FOLDER).iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        json_row(summarize(store.read(tmp_path))[0])
    file.unlink()
    row = json_row(summarize(store.read(tmp_path))[0])
    assert (row["accuracy"], row["roc_auc"]) == (pytest.approx(1 / 3), None)
    assert "cannot be read" in row["absent_metrics"]["roc_auc"]


@pytest.mark.parametrize("change", [{"file": "../other.npz"}, {"kind": "odds"}])
def test_a_line_that_names_no_file_of_scores_is_damaged(tmp_path, change):
    path = stored(tmp_path, SCORED)
    header, line = map(json.loads, path.read_text().splitlines())
    line["scores"] |= change
    path.write_text(f"{json.dumps(header)}\n{json.dumps(line)}\n")
    with pytest.raises(InputError, match="Line 2 "):
        store.read(tmp_path)
