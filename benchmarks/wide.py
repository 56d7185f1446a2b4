"""Our CPU engines beside the fastest peer, on many kinds of input, each ratio beside its target.

    python benchmarks/wide.py OUT [--inputs mnist,narrow] [--models svm,rf] [--threads 1]

Every figure comes from the harness, so the back ends interleave. A run that is cut short goes on
from what OUT holds.

A line is about one peer: its time, its accuracy and our parity with it. Each ratio stands in the
line of the peer that is fastest at that measure, among those whose accuracy ours matches. A faster
peer that ours does not match gets a line with no ratio, and leaves the target undecided.
"""

import argparse
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from peers import fastest, fastest_match, pairs
from rich import box
from rich.console import Console
from rich.table import Table
from wide_inputs import INPUTS

import gpubench

# Each is a recipe and its changes. Ratios hardly depend on the epochs, so the nets run few.
MODELS = {
    "svm": ("svm", {}),
    "rf": ("rf", {}),
    "bp-0": ("bp", {"hidden_layer_sizes": (), "max_iter": 20}),
    "bp-128": ("bp", {"max_iter": 10}),
    "cnn": ("cnn", {"max_iter": 2}),
}
# (fit, predict) on MNIST and Fashion-MNIST, and on other inputs of 5,000 rows or more.
TARGETS = {
    "svm": ((6, 4), (2, 1)),
    "rf": ((5, 2), (2, 2)),
    "bp-0": ((10, None), (3, None)),
    "bp-128": ((3, None), (2, None)),
    "cnn": ((2.5, None), (1.5, None)),
}
SVM_FIT_TARGETS = {"mnist": 12, "standardised": 3}
FIT = attrgetter("fit_seconds.value")
MEASURES = (FIT, attrgetter("predict_seconds.value"), attrgetter("latency_p50_seconds"))


def targets(model, name, rows):
    if rows < 5000:
        return 1, 1
    fit, predict = TARGETS[model][name not in ("mnist", "fashion")]
    return SVM_FIT_TARGETS.get(name, fit) if model == "svm" else fit, predict


def peer_backends(family, data, every_peer):
    """scikit-learn's SVM and forest take minutes on large inputs, far behind sklearnex's."""
    if family in ("bp", "cnn"):
        return ["torch", "torch-compile", "jax", *(["sklearn"] if family == "bp" else [])]
    slow = len(data.y_train) >= 5000 if family == "svm" else len(data.y_train) > 100_000
    return ["sklearnex"] if slow and not every_peer else ["sklearnex", "sklearn"]


def comparison(name, data, model, every_peer=False):
    """The arguments of `gpubench.run` that set ours beside its peers."""
    family, changes = MODELS[model]
    changes = INPUTS[name].svm if family == "svm" else changes
    return {
        "models": family,
        "backends": ["native", *peer_backends(family, data, every_peer)],
        "device": "cpu",
        "params": {f"{family}.{key}": value for key, value in changes.items()},
    }


def measure(name, data, model, arguments):
    slow = name != "mnist" and (model == "svm" or len(data.y_train) > 100_000)
    out = arguments.out / f"{name}-{model}"
    return gpubench.run(
        **comparison(name, data, model, arguments.every_peer),
        data=data,
        repeats=arguments.repeats or (1 if slow else 3),
        threads=arguments.threads,
        out=out,
        resume=out.exists(),
        quiet=True,
    ).rows


def ratio(pair, candidates, seconds, target):
    """The cell of one measure in the line of `pair`."""
    overall = fastest(candidates, seconds)
    if pair is not fastest_match(candidates, seconds):
        return "no match" if pair is overall else ""
    value = seconds(pair.peer) / seconds(pair.ours)
    if target is None:
        return f"{value:.1f}x"
    # A target is a lead over the fastest peer, so a lead over a slower one does not meet it.
    verdict = ", missed" if value < target else "" if pair is overall else ", undecided"
    return f"{value:.1f}x ({target}{verdict})"


def lines(name, model, rows):
    candidates = pairs(rows)
    ours = next(row for row in rows if row.case.backend == "native")
    if not candidates:
        return [[name, model, ours.reason or "no peer ran"]]
    goals = (*targets(model, name, ours.case.n_train), None)
    found = []
    for pair in sorted(candidates, key=lambda pair: FIT(pair.peer)):
        ratios = [ratio(pair, candidates, *goal) for goal in zip(MEASURES, goals, strict=True)]
        if any(ratios):
            times = [f"{FIT(ours):.3g}", f"{FIT(pair.peer):.3g} {pair.peer.case.backend}"]
            found.append([name, model, *times, *ratios, pair.accuracies, pair.parity])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--inputs", default=",".join(INPUTS))
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--repeats", type=int, help="by default 3, or 1 where peers take long")
    parser.add_argument("--threads", type=int)
    parser.add_argument(
        "--every-peer", action="store_true", help="scikit-learn on large inputs too"
    )
    arguments = parser.parse_args()

    headers = "input|model|fit, s|peer, s|fit|predict|one row|accuracy, ours / peer|parity"
    table, progress = Table(*headers.split("|"), box=box.MARKDOWN), Console(stderr=True)
    legend = Table("input", "what it is", box=box.MARKDOWN)
    for name in arguments.inputs.split(","):
        legend.add_row(name + " (held out)" * INPUTS[name].held_out, INPUTS[name].about)
        data = replace(INPUTS[name].make(), name=name)
        for model in arguments.models.split(","):
            if model != "cnn" or data.image_shape:
                for line in lines(name, model, measure(name, data, model, arguments)):
                    progress.print(*line, sep=" | ", soft_wrap=True)
                    table.add_row(*line)
    Console(width=200).print(table, legend)


if __name__ == "__main__":
    main()
