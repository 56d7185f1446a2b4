"""Made-up runs whose right answers are known."""

from pathlib import Path

import numpy as np

from gpubench.results.schema import Case, DataInfo, Record, RunInfo, Trial

TRUTH = np.arange(10_000) % 10
MACHINE = {
    "cpu": "Test CPU",
    "cores": 2,
    "os": "Linux",
    "python": "3.11",
    "gpus": [],
    "versions": {},
}


def wrong_on(rows, truth=TRUTH):
    """Predictions that are right but for `rows`."""
    predictions = truth.copy()
    predictions[rows] = (truth[rows] + 1) % (truth.max() + 1)
    return predictions


def seeded_predictions(rng, seeds, error=0.03, seed_spread=0.0, n_rows=10_000):
    """A model's predictions by seed: two thirds of its errors are on rows that any seed misses."""
    hard = int(0.02 * n_rows)
    chances = np.full(n_rows, 0.0)
    answers = []
    for _ in range(seeds):
        chances[:] = (error + seed_spread * rng.standard_normal() - 0.02) / 0.98
        chances[:hard] = 1
        answers.append(wrong_on(rng.random(n_rows) < chances, TRUTH[:n_rows]))
    return answers


def case(model="rf", backend="native", device="cpu", **fields):
    family = model if model in ("svm", "rf", "bp", "cnn") else "custom"
    defaults = {"family": family, "dataset": "digits", "n_train": 500, "threads": 2, "seed": 0}
    return Case(model=model, backend=backend, device=device, **defaults | fields)


def trials(of, fits=(1.0, 1.01, 0.99), predicts=None, predictions=None, **fields):
    """One successful trial per fit time."""
    predicts = [fit / 10 for fit in fits] if predicts is None else predicts
    predictions = predictions or [wrong_on(slice(300))] * len(fits)
    return [
        Trial(of, i, "ok", fit_seconds=fit, predict_seconds=predict, predictions=labels, **fields)
        for i, (fit, predict, labels) in enumerate(zip(fits, predicts, predictions, strict=True))
    ]


def record(*cases, folder=Path("run"), truth=TRUTH, sha256="0" * 64, **machine):
    classes = [str(label) for label in range(truth.max() + 1)]
    data = DataInfo("digits", sha256, 500, 64, classes, truth, majority_class=0)
    info = RunInfo("2026-01-01T00:00:00+00:00", "gpubench run", {}, MACHINE | machine, data)
    return Record(folder, info, [trial for of_case in cases for trial in of_case])
