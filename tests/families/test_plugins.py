"""The manual's family, installed as another package would install it."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpubench.families.registry import catalogue

ROOT = Path(__file__).parents[2]
ENTRY_POINTS = """
[gpubench.families]
knn = neighbours:Neighbours
broken = no_such_module:Family
again = gpubench.families.svm:Svm
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a module where that package is installed."""
    folder = tmp_path_factory.mktemp("site")
    manual = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    (folder / "neighbours.py").write_text(re.search(r"(# neighbours\.py\n.*?)```", manual, re.S)[1])
    (info := folder / "neighbours-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: neighbours\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}

    def run(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

    return run


def test_the_contract_tests_cover_it(python):
    found = python("pytest", "-v", "tests/backends/test_contract.py", "-k", "knn")
    assert found.returncode == 0
    assert "[sklearn-knn-cpu] PASSED" in found.stdout


def test_it_runs_on_its_reference_and_its_results_open_without_it(python, tmp_path):
    import gpubench

    options = "--data synthetic:200x4x2 --device cpu --repeats 1 --set knn.n_neighbors=1 --json"
    found = python("gpubench", "run", "--model", "knn", *options.split(), "--out", tmp_path)
    (row,) = json.loads(found.stdout)
    assert (row["backend"], row["status"], row["train_accuracy"]) == ("sklearn", "ok", 1)
    assert gpubench.data_frame(tmp_path)["test_accuracy"].tolist() == [row["test_accuracy"]]


def test_its_parameters_are_checked_and_faulty_families_are_named(python):
    slip = python("gpubench", "run", "--model", "knn", "--set", "knn.n_neighbours=1")
    assert "Did you mean 'n_neighbors'" in slip.stderr
    missing = python("gpubench", "run", "--model", "broken").stderr
    assert "No module named 'no_such_module'" in missing
    assert "Family 'again' has a recipe 'svm', which is taken" in missing


def test_no_code_tests_for_a_familys_name():
    names = set(catalogue().families)
    tests = [
        f"{path.name}, line {node.lineno}"
        for path in (ROOT / "gpubench").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Compare | ast.MatchValue)
        and any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
    ]
    assert not tests
