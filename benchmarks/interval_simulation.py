"""How often each 95% interval holds the true value, in simulation. From the repository's root:

python -m benchmarks.interval_simulation [--runs 2000] [--seeds 2,5] [--repeats 3,10]
    [--metrics | --scores]
"""

import argparse
from itertools import product
from statistics import median

from gpubench.analysis.metrics import METRICS
from tests.analysis.known_truths import (
    NOISES,
    Models,
    accuracy_coverage,
    metric_coverage,
    score_coverage,
    time_coverage,
)

SEED_EFFECTS = (0, 0.3, 1)
ROWS = (30, 200, 2000)
ACCURACIES = ((0.9, 0.88), (0.997, 0.98))
SECOND_MODELS = ("independent", "shared", "fixed")


def print_line(labels, settings):
    """For each interval, its lowest coverage over the settings and its median relative width."""
    cells = [
        f"{name} {min(found[name].share for found in settings):.1%} "
        f"({median(found[name].width for found in settings):.1f}x)"
        for name in settings[0]
    ]
    print(*labels, *cells, sep=" | ", flush=True)


def print_metrics(seed_counts, runs):
    metrics = [metric for metric in METRICS if not metric.is_hit_rate]
    for seeds, (rows, rare) in product(seed_counts, [(300, 0.3), (300, 0.05)]):
        found = {m.name: metric_coverage(m, runs, seeds, rows, rare) for m in metrics}
        print_line([f"{seeds} seeds", f"{rare:.0%} of {rows} rows"], [found])


def print_scores(seed_counts, runs):
    for seeds, (rare, signal) in product(seed_counts, [(0.3, 1), (0.05, 1), (0.3, 2)]):
        found = {m.name: score_coverage(m, runs, seeds, 300, rare, signal) for m in METRICS[1:]}
        print_line([f"{seeds} seeds", f"{rare:.0%} of 300 rows", f"signal {signal}"], [found])


def numbers(text):
    return [int(number) for number in text.split(",") if number]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000, help="of each setting")
    parser.add_argument("--seeds", type=numbers, default="1,2,3,5,10")
    parser.add_argument("--repeats", type=numbers, default="3,4,5,10,30")
    parser.add_argument("--metrics", action="store_true", help="the jackknife's metrics instead")
    parser.add_argument("--scores", action="store_true", help="one model's score in each instead")
    options = parser.parse_args()
    if options.metrics or options.scores:
        (print_metrics if options.metrics else print_scores)(options.seeds, options.runs)
        return
    for seeds, effect in product(options.seeds, SEED_EFFECTS):
        if seeds > 1 or not effect:  # One seed's interval is about the models as fitted.
            settings = [
                accuracy_coverage(Models(seeds, effect, *setting), options.runs)
                for setting in product(ROWS, ACCURACIES, SECOND_MODELS)
            ]
            print_line([f"{seeds} seeds", f"seed effect {effect}"], settings)
    for repeats, noise in product(options.repeats, NOISES):
        print_line([f"{repeats} repeats", noise], [time_coverage(noise, repeats, options.runs)])


if __name__ == "__main__":
    main()
