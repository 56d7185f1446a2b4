import subprocess
import sys

import pytest

from gpubench.results import store
from tests.analysis.synthetic import case, record, trials

HEAVY = "{'torch', 'numba', 'cupy', 'sklearn'}"
COMMAND = f"""
import atexit, sys
from gpubench.cli import main
atexit.register(lambda: print(*{HEAVY} & set(sys.modules), end="", file=sys.stderr))
main()
"""


@pytest.fixture(scope="module")
def gpubench_compare(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    model = case("a|<b>@é")
    runs = {
        "old": record(trials(model, peak_host_bytes=10**8)),
        "slow": record(trials(model, (2.0, 2.01, 1.99), peak_host_bytes=2 * 10**8), cpu="Other"),
        "spell": record(trials(model, (1.5, 1.51, 1.49))),
        "once": record(trials(model, [1.0])),
        "other": record(trials(model), sha256="1" * 64),
    }
    for name, run in runs.items():
        with store.writing(root / name) as writer:
            writer.start(run.info)
            for trial in run.trials:
                writer.add(trial)

    def run(*arguments):
        command = [sys.executable, "-c", COMMAND, "compare", *arguments]
        return subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["old", "slow"], 1, "The gate tripped: 1 slower."),
        (["old", "slow", "--threshold", "110"], 0, "The machines differ"),
        (["old", "spell"], 0, "1 undecided"),
        (["old", "once"], 2, "Too few trials to judge"),
    ],
)
def test_the_outcome_is_the_exit_status_and_loads_no_engine(
    gpubench_compare, arguments, status, message
):
    result = gpubench_compare(*arguments)
    assert (result.returncode, result.stderr) == (status, "")
    assert message in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old", "other"], "The data differ"),
        (["old", "nowhere"], "nowhere is not a results folder"),
        (["old", "old", "--threshold", "0.1"], "write 10% or 0.1%"),
        (["old", "old", "--drift", "lots"], "--drift takes a percentage"),
    ],
)
def test_bad_input_exits_2_with_its_cause(gpubench_compare, arguments, message):
    result = gpubench_compare(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_markdown_has_the_outcome_the_changes_and_names_as_text(gpubench_compare):
    result = gpubench_compare("old", "slow", "--markdown")
    headline, _, _, _, row, *_ = result.stdout.splitlines()
    assert (result.returncode, headline) == (1, "**The gate tripped: 1 slower.**")
    assert row == (
        r"| a\|\<b\>\@é | native/cpu | SLOWER | 2.00 s | +100.0% | 200 ms | +100.0% "
        "| 97.00% | +0.00 | 200 MB | +100% |"
    )
