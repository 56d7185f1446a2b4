"""The same comparisons through Python, the command and pytest: do they give the same figures?

    python benchmarks/interfaces.py [--inputs small-images,blurred] [--models svm,rf]

A cell holds our fit's time, its ratio to the peer's, and how long the whole call took. The peer is
the fastest whose accuracy ours matches in the run through Python; all three use the same seeds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import fastest_match, pairs
from rich import box
from rich.console import Console
from rich.table import Table
from wide import FIT, MODELS, comparison
from wide_inputs import INPUTS

import gpubench
from gpubench.analysis.summary import summarize
from gpubench.results import store

REPEATS = 3
_TEST = """
import json, os

def test_case(estimator_benchmark):
    estimator_benchmark(**json.loads(os.environ["CASE"]))
"""


def through_python(case, folder):
    rows = gpubench.run(**case, out=folder / "python", quiet=True).to_dicts()
    return {row["backend"]: row["fit_seconds"] for row in rows}


def through_command(case, folder):
    command = [sys.executable, "-m", "gpubench", "run", "--json", f"--out={folder / 'command'}"]
    command += [f"--model={case['models']}", f"--backend={','.join(case['backends'])}"]
    command += [f"--{option}={case[option]}" for option in ("data", "device", "repeats")]
    command += [f"--set={key}={json.dumps(value)}" for key, value in case["params"].items()]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {row["backend"]: row["fit_seconds"] for row in rows}


def through_pytest(case, folder):
    (folder / "test_case.py").write_text(_TEST)
    command = [sys.executable, "-m", "pytest", "--benchmark-json=times.json"]
    environment = os.environ | {"CASE": json.dumps(case)}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    entries = json.loads((folder / "times.json").read_text())["benchmarks"]
    fits = [entry for entry in entries if entry["name"].startswith("test_case[fit-")]
    return {entry["params"]["backend"]: entry["stats"]["median"] for entry in fits}


INTERFACES = {"Python": through_python, "command": through_command, "pytest": through_pytest}


def cells(case):
    """The peer, the accuracies and the parity, then a cell for each interface."""
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        for interface in INTERFACES.values():
            start = time.perf_counter()
            timings.append((interface(case, Path(folder)), time.perf_counter() - start))
        pair = fastest_match(pairs(summarize(store.read(Path(folder, "python")))), FIT)
    if pair is None:
        times = (f"{seconds['native']:.3g} s, in {whole:.0f} s" for seconds, whole in timings)
        return ["no match", "", "", *times]
    peer = pair.peer.case.backend
    times = (
        f"{seconds['native']:.3g} s, {seconds[peer] / seconds['native']:.1f}x, in {whole:.0f} s"
        for seconds, whole in timings
    )
    return [peer, pair.accuracies, pair.parity, *times]


def save(data, path):
    shape = (-1, *(data.image_shape or data.x_train.shape[1:]))
    x_train, x_test = data.x_train.reshape(shape), data.x_test.reshape(shape)
    np.savez(path, x_train=x_train, y_train=data.y_train, x_test=x_test, y_test=data.y_test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inputs", default="small-images,blurred")
    parser.add_argument("--models", default=",".join(MODELS))
    arguments = parser.parse_args()

    headers = ("input", "model", "peer", "accuracy, ours / peer", "parity")
    table = Table(*headers, *INTERFACES, box=box.MARKDOWN)
    for name in arguments.inputs.split(","):
        with tempfile.TemporaryDirectory() as folder:
            data, path = INPUTS[name].make(), Path(folder, f"{name}.npz")
            save(data, path)
            for model in arguments.models.split(","):
                if model != "cnn" or data.image_shape:
                    case = comparison(name, data, model) | {"data": str(path), "repeats": REPEATS}
                    table.add_row(name, model, *cells(case))
    Console(width=200).print(table)


if __name__ == "__main__":
    main()
