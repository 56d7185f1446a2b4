"""How often `gpubench compare` trips between separate real runs in which nothing changed.

python benchmarks/gate_real_runs.py [--seconds 150] [--keep DIR] [options of gpubench run]

It makes runs at the default repeats until the time is up, and compares every ordered pair at the
default limits. Pairs share runs, so they are not independent: one odd run is in many of them.
Runs that are already in DIR count too, so a sample can be gathered over a day.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import permutations
from math import log
from pathlib import Path

from gpubench.analysis.compare import compare
from gpubench.analysis.gate import Limits
from gpubench.analysis.summary import summarize
from gpubench.results import store

SMALL_RUN = ["--model", "svm,rf,bp", "--train-size", "1000"]


def make_runs(root, seconds, options):
    records = [store.read(file.parent) for file in root.glob(f"*/{store.TRIALS_FILE}")]
    deadline, last = time.monotonic() + seconds, 0.0
    while len(records) < 2 or time.monotonic() + last < deadline:
        folder, start = root / str(len(records)), time.monotonic()
        command = [sys.executable, "-m", "gpubench", "run", *options, "--out", str(folder)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stdout + result.stderr)
        last = time.monotonic() - start
        records.append(store.read(folder))
    return records


def slowed(record, case, factor):
    """`record` with the fits of one case `factor` times as long."""
    trials = [
        replace(trial, fit_seconds=factor * trial.fit_seconds) if trial.case == case else trial
        for trial in record.trials
    ]
    return replace(record, trials=trials)


def print_rates(records):
    pairs = list(permutations(records, 2))
    comparisons = [compare(old, new, Limits()) for old, new in pairs]
    trips = sum(comparison.exit_status != 0 for comparison in comparisons)
    print(f"Nothing changed: tripped in {trips} of {len(pairs)} pairs ({trips / len(pairs):.1%})")
    doubts = sum(any(c.verdict == "undecided" for c in each.changes) for each in comparisons)
    print(f"  (some case was undecided in {doubts / len(pairs):.1%})")
    causes = Counter(
        f"{change.row.name} {change.verdict}"
        for comparison in comparisons
        for change in comparison.regressions
    )
    for cause, count in causes.most_common():
        print(f"  {cause}: {count}")
    for index, row in enumerate(summarize(records[0])):
        for factor in (1.25, 2) if row.status == "ok" else ():
            altered = (compare(a, slowed(b, row.case, factor), Limits()) for a, b in pairs)
            verdicts = Counter(comparison.changes[index].fit.verdict for comparison in altered)
            shares = ", ".join(f"{n / len(pairs):.0%} {kind}" for kind, n in verdicts.most_common())
            print(f"Fits of {row.name} scaled by {factor}: {shares}")


def print_drift(records):
    medians = defaultdict(list)
    for record in records:
        for row in summarize(record):
            if row.status == "ok":
                medians[f"{row.name} fit"].append(row.fit_seconds.value)
                medians[f"{row.name} predict"].append(row.predict_seconds.value)
    print("The median time, and its standard deviation from run to run (compare's --drift):")
    for name, values in medians.items():
        drift = statistics.stdev(map(log, values))
        print(f"  {name}: {1000 * statistics.median(values):,.1f} ms, {drift:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seconds", type=float, default=150, help="the time for making runs")
    parser.add_argument("--keep", type=Path, help="a folder in which to gather the runs")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        records = make_runs(
            arguments.keep or Path(scratch), arguments.seconds, options or SMALL_RUN
        )
    machine = records[0].info.environment
    print(f"{len(records)} runs of: {records[0].info.command}")
    print(f"On {machine['cores']} cores of {machine['cpu']}")
    print_rates(records)
    print_drift(records)


if __name__ == "__main__":
    main()
