"""Tests and times everything that needs an NVIDIA GPU, and saves all the results.

    python benchmarks/gpu_check.py FOLDER [STEP ...]

It runs from a checkout, installed or not. Each step is given up after nine minutes.
"""

import argparse
import os
import subprocess
import sys
import time
from importlib.metadata import entry_points
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from gpubench import devices  # noqa: E402

LIMIT_SECONDS = 540
SHOWN_LINES = 30
PLUGIN = "gpubench.pytest_plugin"


def steps(out: Path, rehearse: bool, fashion: Path | None) -> dict[str, list]:
    """The arguments of `python`."""
    installed = any(point.value == PLUGIN for point in entry_points(group="pytest11"))
    pytest = ["-m", "pytest", "-m", "gpu", "-ra", "--tb=short", "--continue-on-collection-errors"]
    pytest += [] if installed else ["-p", PLUGIN]
    paper = ["--device=cpu", "--quick"] if rehearse else ["--device=cuda"]
    options = [*(["--rehearse"] if rehearse else []), *(["--fashion", fashion] if fashion else [])]
    return {
        "doctor": ["-m", "gpubench", "doctor"],
        "tests": [*pytest, ROOT / "tests", f"--junitxml={out / 'tests.xml'}"],
        **{
            name: [ROOT / "benchmarks/gpu_figures.py", name, out / name, *options]
            for name in ("clock", "targets", "compiled", "fashion", "float", "capped", "libraries")
        },
        "paper": ["-m", "gpubench", "paper", *paper, f"--out={out / 'paper'}"],
        "benchmarks": [
            *pytest,
            ROOT / "benchmarks",
            "--benchmark-min-rounds=3",
            f"--benchmark-json={out / 'benchmark.json'}",
        ],
    }


def run_step(arguments: list, log: Path) -> str:
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    # Unbuffered, so that a step that runs out of time leaves what it had found.
    variables = {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "COLUMNS": "120"}
    with log.open("wb") as file:
        try:
            ended = subprocess.run(
                [sys.executable, *arguments],
                stdout=file,
                stderr=file,
                env=os.environ | variables,
                timeout=LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return "failed" if ended.returncode else "ok"


def main() -> int:
    names = list(steps(Path(), False, None))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the results go")
    parser.add_argument("steps", nargs="*", help=f"by default all: {', '.join(names)}")
    parser.add_argument("--fashion", type=Path, help="a folder with Fashion-MNIST's four files")
    parser.add_argument(
        "--rehearse", action="store_true", help="try the steps on the CPU, on a few rows"
    )
    options = parser.parse_intermixed_args()
    out, chosen = options.folder.resolve(), list(dict.fromkeys(options.steps or names))
    for name in chosen:
        if name not in names:
            parser.error(f"there is no step {name!r}; choose from {', '.join(names)}")
        if (out / f"{name}.log").exists():
            parser.error(f"{out} holds the step {name} already; name a new folder")
    # Without a card every test would skip, and the check would seem to pass.
    if not options.rehearse and (reason := devices.unavailable("cuda")):
        parser.error(f"there is no GPU to check: {reason}")
    out.mkdir(parents=True, exist_ok=True)

    commands, outcomes = steps(out, options.rehearse, options.fashion), []
    for name in chosen:
        started, log = time.monotonic(), out / f"{name}.log"
        outcomes.append(run_step(commands[name], log))
        print(*log.read_text("utf-8", "replace").splitlines()[-SHOWN_LINES:], sep="\n")
        seconds = time.monotonic() - started
        print(f"== {name}: {outcomes[-1]} after {seconds:.0f} s; see {log}\n", flush=True)
    if options.rehearse:
        print("This was a rehearsal on the CPU. It shows nothing about a GPU.")
    return int(set(outcomes) != {"ok"})


if __name__ == "__main__":
    sys.exit(main())
