import csv
import json
import subprocess
import sys

from gpubench.report.exports.benchmark_json import write_benchmark_json
from gpubench.results.schema import Trial
from tests.analysis.synthetic import case, record, trials


def test_pytest_benchmark_compare_reads_the_files_of_two_runs(tmp_path):
    for name, fits in [("old", [1.0, 2.0, 6.0]), ("new", [3.0])]:
        (tmp_path / name).mkdir()
        failed = [Trial(case("svm"), 0, "failed", "boom")]
        write_benchmark_json(record(trials(case(), fits), failed, folder=tmp_path / name))
    files = ["old/benchmark.json", "new/benchmark.json"]
    command = [sys.executable, "-m", "pytest_benchmark", "compare", *files, "--csv", "table"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert "benchmark 'fit rf digits-500': 2 tests" in result.stdout
    with (tmp_path / "table.csv").open() as file:
        read = {(row["name"], float(row["median"])) for row in csv.DictReader(file)}
    fit, predict = (f"gpubench::{step}[rf-native-cpu-digits-500]" for step in ("fit", "predict"))
    assert read == {(fit, 2.0), (fit, 3.0), (predict, 0.2), (predict, 0.3)}


def test_a_sweeps_entries_have_names_of_their_own_and_carry_the_accuracy(tmp_path):
    cases = [case(), case(threads=1), case(seed=7), case(variant="max_depth=3"), case(n_train=9)]
    path = write_benchmark_json(record(*map(trials, cases), folder=tmp_path))
    entries = json.loads(path.read_text())["benchmarks"]
    assert len({entry["fullname"] for entry in entries}) == 10
    assert {entry["extra_info"]["test_accuracy"] for entry in entries} == {0.97}
