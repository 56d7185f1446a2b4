import subprocess
import sys

import pytest

from gpubench.cli import main, options


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("10", 10),
        ("1e-3", 0.001),
        (" rbf", "rbf"),
        ("'rbf'", "rbf"),
        ("None", None),
        ("false", False),
        ("128,50", [128, 50]),
        ("(128,)", [128]),
        ("[]", []),
        ("{a = 1}", {"a": 1}),
    ],
)
def test_set_reads_values_as_people_write_them(text, value):
    (parsed,) = options.assignments([f"m.p={text}"]).values()
    assert (parsed, type(parsed)) == (value, type(value))


def test_lists_take_commas_or_repeats():
    assert options.names(["svm, rf", "bp,"]) == ["svm", "rf", "bp"]


@pytest.mark.parametrize("out", [["--out", "here"], ["--out=here"]])
def test_the_stored_command_repeats_the_run_into_a_new_folder(monkeypatch, out):
    monkeypatch.setattr(sys, "argv", ["/bin/gpubench", "run", *out, "--resume", "--seed", "1"])
    assert options.command_line() == "gpubench run --seed 1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model svn", "Did you mean 'svm'"),
        ("--set svm.C", "MODEL.PARAMETER=VALUE"),
        ("--train-size 1k", "whole numbers"),
        ("--train-size 10,000", "whole numbers"),
        ("--model svm rf", "as --model svm,rf"),
        ("--repeats 0", "repeats must be"),
        ("--resume", "needs --out"),
        ("--out taken", "is a file"),
    ],
)
def test_bad_input_is_one_line_and_status_2_and_leaves_nothing(
    monkeypatch, tmp_path, capsys, arguments, message
):
    (tmp_path / "taken").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["gpubench", "run", *arguments.split()])
    with pytest.raises(SystemExit) as stop:
        main()
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert message in printed.err
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["-m", "gpubench", "--help"], {"numpy", "torch", "numba", "cupy"}),
        (
            ["-c", "import gpubench.api as a; [a.registry.get(n) for n in a.registry.names()]"],
            {"sklearn", "torch", "jax", "numba", "cupy"},
        ),
    ],
)
def test_no_heavy_library_is_loaded_before_it_is_needed(arguments, heavy):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "gpubench" in loaded
    assert not loaded & heavy
