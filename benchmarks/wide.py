"""Our CPU engines beside the fastest peer, on many kinds of input, each ratio beside its target.

    python benchmarks/wide.py OUT [--inputs mnist,narrow] [--models svm,rf] [--threads 1]

Every figure comes from the harness, so the back ends interleave and pass the parity gate. A run
that is cut short goes on from what OUT holds.
"""

import argparse
from dataclasses import replace
from pathlib import Path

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


def targets(model, name, rows):
    if rows < 5000:
        return 1, 1
    fit, predict = TARGETS[model][name not in ("mnist", "fashion")]
    return SVM_FIT_TARGETS.get(name, fit) if model == "svm" else fit, predict


def peers(family, data, every_peer):
    """scikit-learn's SVM and forest take minutes on large inputs, far behind sklearnex's."""
    if family in ("bp", "cnn"):
        return ["torch", "sklearn"] if family == "bp" else ["torch"]
    slow = len(data.y_train) >= 5000 if family == "svm" else len(data.y_train) > 100_000
    return ["sklearnex"] if slow and not every_peer else ["sklearnex", "sklearn"]


def comparison(name, data, model, every_peer=False):
    """The arguments of `gpubench.run` that set ours beside its peers."""
    family, changes = MODELS[model]
    changes = INPUTS[name].svm if family == "svm" else changes
    return {
        "models": family,
        "backends": ["native", *peers(family, data, every_peer)],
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
    ).to_dicts()


def ratio(ours, others, measure, target=None):
    timed = [row for row in others if row[measure]]
    if not timed or not ours[measure]:
        return ""
    value = min(row[measure] for row in timed) / ours[measure]
    verdict = "" if target is None else f" ({target}{', missed' if value < target else ''})"
    return f"{value:.1f}x{verdict}"


def cells(name, model, rows):
    ours, *others = sorted(rows, key=lambda row: row["backend"] != "native")
    others = [row for row in others if row["status"] == "ok"]
    if ours["status"] != "ok" or not others:
        return [name, model, ours["reason"] or "no peer ran"]
    best = min(others, key=lambda row: row["fit_seconds"])
    fit, predict = targets(model, name, ours["n_train"])
    return [
        name,
        model,
        f"{ours['fit_seconds']:.3g}",
        f"{best['fit_seconds']:.3g} {best['backend']}",
        ratio(ours, others, "fit_seconds", fit),
        ratio(ours, others, "predict_seconds", predict),
        ratio(ours, others, "latency_p50_seconds"),
        f"{100 * ours['test_accuracy']:.2f} / {100 * best['test_accuracy']:.2f}",
        ours["parity"],
    ]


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

    headers = "input|model|fit, s|best peer, s|fit|predict|one row|accuracy, ours / peer|parity"
    table, progress = Table(*headers.split("|"), box=box.MARKDOWN), Console(stderr=True)
    legend = Table("input", "what it is", box=box.MARKDOWN)
    for name in arguments.inputs.split(","):
        legend.add_row(name + " (held out)" * INPUTS[name].held_out, INPUTS[name].about)
        data = replace(INPUTS[name].make(), name=name)
        for model in arguments.models.split(","):
            if model != "cnn" or data.image_shape:
                row = cells(name, model, measure(name, data, model, arguments))
                progress.print(*row, sep=" | ", soft_wrap=True)
                table.add_row(*row)
    Console(width=200).print(table, legend)


if __name__ == "__main__":
    main()
