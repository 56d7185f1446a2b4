"""Runs the GPU tests and the GPU benchmarks within eight minutes, and saves all their results.

python benchmarks/gpu_check.py FOLDER
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from gpubench import devices

ROOT = Path(__file__).resolve().parent.parent
LIMIT_SECONDS = 470


def steps(out: Path) -> dict[str, list[str]]:
    """The arguments of `python -m`. The last step stores each trial as it finishes."""
    pytest = ["pytest", "-m", "gpu", "-ra"]
    return {
        "doctor": ["gpubench", "doctor"],
        "tests": [*pytest, str(ROOT / "tests"), f"--junitxml={out / 'tests.xml'}"],
        "benchmarks": [
            *pytest,
            str(ROOT / "benchmarks"),
            "--benchmark-min-rounds=3",
            f"--benchmark-json={out / 'benchmark.json'}",
        ],
        "paper": ["gpubench", "paper", "--device=cuda", f"--out={out / 'paper'}"],
    }


def run_step(arguments: list[str], log: Path, seconds: float) -> str:
    with log.open("wb") as file:
        try:
            command = [sys.executable, "-m", *arguments]
            ended = subprocess.run(command, stdout=file, stderr=file, timeout=seconds)
        except subprocess.TimeoutExpired:
            return "out of time"
    return "failed" if ended.returncode else "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder for the results")
    out = parser.parse_args().folder.resolve()
    # Without a card every test would skip, and the check would seem to pass.
    if reason := devices.unavailable("cuda"):
        parser.error(f"there is no GPU to check: {reason}")
    if out.exists():
        parser.error(f"{out} exists; name a new folder")
    out.mkdir(parents=True)

    deadline, outcomes = time.monotonic() + LIMIT_SECONDS, []
    for name, arguments in steps(out).items():
        started, log = time.monotonic(), out / f"{name}.log"
        outcomes.append(run_step(arguments, log, deadline - started))
        print(
            f"{name}: {outcomes[-1]} after {time.monotonic() - started:.0f} s; see {log}",
            flush=True,
        )
    return int(set(outcomes) != {"ok"})


if __name__ == "__main__":
    sys.exit(main())
