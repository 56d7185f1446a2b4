import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from gpubench.errors import InputError
from gpubench.results import store
from gpubench.results.schema import Case, DataInfo, RunInfo, Trial

DATA = DataInfo("数字\n", "0" * 64, 9, 4, ["é", "b"], np.array([0, 1, 1]), 1, (2, 2, 1), ["a note"])
INFO = RunInfo("2027-01-01T00:00:00+00:00", "gpubench run", {"repeats": 2}, {"cpu": "x"}, DATA)
CASE = Case("bp", "bp", "native", "cpu", DATA.name, 9, 1, 0, {"hidden_layer_sizes": [3]})
TRIAL = Trial(CASE, 0, "ok", fit_seconds=0.1 + 0.2, predictions=np.array([1, 1, 0]), noise=["x"])


def stored(folder, *trials):
    with store.writing(folder) as writer:
        writer.start(INFO)
        for trial in trials:
            writer.add(trial)
    return folder / store.TRIALS_FILE


def test_a_record_comes_back_as_it_was_written(tmp_path):
    stored(tmp_path, TRIAL)
    record = store.read(tmp_path)
    np.testing.assert_equal(asdict(record.info), asdict(INFO))
    np.testing.assert_equal([asdict(trial) for trial in record.trials], [asdict(TRIAL)])


def test_lines_are_strict_json_and_leave_out_what_was_not_measured(tmp_path):
    path = stored(tmp_path, replace(TRIAL, history={"loss": [np.float32(1), math.inf]}))
    header, line = (json.loads(text, parse_constant=pytest.fail) for text in path.open())
    assert header["format"] == 1
    assert "energy_joules" not in line
    np.testing.assert_equal(store.read(tmp_path).trials[0].history, {"loss": [1, math.nan]})


def test_a_file_cut_at_any_byte_keeps_its_whole_lines_and_takes_more(tmp_path):
    path = stored(tmp_path, TRIAL, replace(TRIAL, repeat=1))
    whole = path.read_bytes()
    for size in sorted({*range(0, len(whole), 23), len(whole) - 1, whole.index(b"\n") + 1}):
        path.write_bytes(whole[:size])
        lines = whole[: size + 1].count(b"\n")  # A line that lacks only its newline is whole.
        assert store.has_record(tmp_path) == (lines > 0)
        if lines:
            assert len(store.read(tmp_path).trials) == lines - 1
        with store.writing(tmp_path, resume=True) as writer:
            if not lines:
                writer.start(INFO)
            writer.add(replace(TRIAL, repeat=9))
        assert [trial.repeat for trial in store.read(tmp_path).trials] == [*range(lines - 1), 9]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":1', '"format":2', "has format 2"),
        ('"format":1', '"other":1', "Line 1 "),
        ('"status":"ok"', '"status":"fine"', "Line 2 "),
        ('"predictions":[1,1,0]', '"predictions":[1]', "Line 2 "),
        ('"predictions":[1,1,0]', '"predictions":[1,1,2]', "Line 2 "),
        ("0.30000000000000004", '"0.3"', "Line 2 .*fit_seconds is '0.3'"),
        ("0.30000000000000004", "NaN", "Line 2 .*fit_seconds is nan"),
        ('"repeat":0', '"repeat', "Line 2 "),
    ],
)
def test_damage_is_named_and_not_passed_over(tmp_path, old, new, message):
    path = stored(tmp_path, TRIAL)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        store.read(tmp_path)


@pytest.mark.parametrize(
    "edit", [bytes.rstrip, lambda text: text.replace(b"\n", b"\r\n \r\n")], ids=["end", "blanks"]
)
def test_a_file_that_went_through_an_editor_loses_no_trial(tmp_path, edit):
    path = stored(tmp_path, TRIAL)
    path.write_bytes(edit(path.read_bytes()))
    assert len(store.read(tmp_path).trials) == 1


def test_fields_from_a_later_release_are_passed_over(tmp_path):
    path = stored(tmp_path, TRIAL)
    path.write_text(path.read_text().replace('"repeat":0', '"repeat":0,"novel":1'))
    assert store.read(tmp_path).trials[0].fit_seconds == TRIAL.fit_seconds


def test_a_folder_without_results_says_so(tmp_path):
    with pytest.raises(InputError, match="not a results folder"):
        store.read(tmp_path / "absent")


@pytest.mark.parametrize("name", [store.TRIALS_FILE, store.BENCHMARK_FILE, store.REPORT_FILE])
def test_results_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match=f"already holds {name}"):
        stored(tmp_path)
    assert (tmp_path / name).read_text() == "precious"


def test_resuming_does_not_cut_a_file_that_is_not_a_record(tmp_path):
    (tmp_path / store.TRIALS_FILE).write_text("precious")
    with pytest.raises(InputError, match="already holds"), store.writing(tmp_path, resume=True):
        pass
    assert (tmp_path / store.TRIALS_FILE).read_text() == "precious"
