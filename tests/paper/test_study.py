import io

import pytest
from rich.console import Console

from gpubench.analysis.summary import summarize
from gpubench.paper.study import assess
from gpubench.report.merge import json_rows, merge
from gpubench.report.terminal.study import print_run
from tests.analysis import synthetic
from tests.paper.studies import ORDINARY, reproduction, six, study_of


def printed(record):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_run(merge([record])[0], Console(file=stream, width=80))
    stream.seek(0)
    return stream.read()


def test_differences_are_ours_minus_the_papers():
    study = study_of(*six(changes={"svm": {"errors": 250, "train_accuracy": 1.0}}))
    stated, *others = study.lines
    assert stated.test_difference == pytest.approx(0.9750 - 0.9446)
    assert stated.train_difference == pytest.approx(1 - 0.9471)
    assert [line.test_difference for line in others] == pytest.approx([0] * 5)


def test_an_ordinary_run_of_the_same_recipes_is_no_reproduction():
    record = synthetic.record(*six())
    assert assess(record, summarize(record)) is None


def test_without_the_ordinary_libraries_it_names_the_command_that_adds_them():
    assert "run: gpubench paper --backend all" in study_of(*six()).notes[-1]
    assert not any("--backend" in note for note in study_of(*six(ORDINARY)).notes)


def test_json_rows_name_their_setting_and_whether_they_compare_with_the_paper():
    rows = json_rows(merge([reproduction(*six(), *six(size=100))]))
    assert [row["setting"] for row in rows[:6]] == ["stated", "reconstructed", "both"] * 2
    assert [row["comparable"] for row in rows] == [True] * 6 + [False] * 6
    assert not any(
        row["comparable"] for row in json_rows(merge([reproduction(*six(), quick=True)]))
    )


def test_the_table_fits_an_ascii_terminal_of_80_columns():
    output = printed(reproduction(*six(changes={"svm": {"errors": 250}}), *six(ORDINARY)))
    cells = [" ".join(line.split()) for line in output.splitlines()]
    assert "SVM stated native/cpu 94.71 94.71 +0.00 94.46 97.50 +3.04" in cells
    assert "DOES NOT HOLD: stated, native/cpu" in cells
    assert "Not comparable" not in output


def test_a_quick_run_ends_by_saying_that_it_is_not_comparable():
    assert "Not comparable to the paper" in printed(reproduction(*six(), quick=True))[-200:]


def test_a_gpu_run_shows_the_gpus_speed_up_for_each_model():
    output = printed(reproduction(*six(fit=50.0), *six(device="cuda", fit=2.0)))
    table = output.split("The GPU over")[1].split("Claim 1")[0]
    assert table.count("25.0x") == 6


def test_a_failed_case_keeps_its_line_and_gives_its_reason():
    output = printed(reproduction(*six(changes={"rf": {"status": "timeout"}})))
    assert "RF native/cpu 100.00 - - 96.91 timeout -" in " ".join(output.split())
    assert "rf native/cpu: timeout: made up" in output
