"""Made-up reproductions, in which every claim holds unless a test changes something."""

from dataclasses import replace

import numpy as np

from gpubench.analysis.summary import summarize
from gpubench.families.registry import recipe
from gpubench.paper.published import ENTRIES
from gpubench.paper.study import assess
from gpubench.results.schema import Trial
from tests.analysis import synthetic

N_TRAIN = 500
EPOCHS = np.arange(1, 11)
SETTLING = {"loss": list(0.4 * 0.3**EPOCHS + 0.02), "accuracy": list(0.995 - 0.3 * 0.3**EPOCHS)}
ORDINARY = {"svm": "sklearn", "rf": "sklearn", "bp": "torch", "cnn": "torch"}

_AS_PUBLISHED = {
    "svm": {"errors": 554, "train_accuracy": 0.9471, "fit": 300.0, "predict": 90.0},
    "rf": {"errors": 309, "train_accuracy": 1.0, "fit": 30.0, "predict": 0.4},
    "bp": {"errors": 773, "train_accuracy": 0.9234, "fit": 10.0, "predict": 0.02},
    "cnn": {"errors": 89, "train_accuracy": 0.9948, "fit": 90.0, "predict": 0.8},
}


def model_trials(model, backend="native", device="cpu", size=N_TRAIN, repeats=1, **changes):
    family = ENTRIES[model].family
    figures = _AS_PUBLISHED[family] | ({"history": SETTLING} if family == "cnn" else {}) | changes
    n_train = round(size * recipe(model).train_fraction)
    case = synthetic.case(model, backend, device, family=family, n_train=n_train)
    if status := figures.pop("status", None):
        return [Trial(case, 0, status, reason="made up")]
    drift = 1 + 0.02 * np.arange(repeats)
    fits, predicts = figures.pop("fit") * drift, figures.pop("predict") * drift
    predictions = [synthetic.wrong_on(slice(figures.pop("errors")))] * repeats
    return synthetic.trials(case, list(fits), list(predicts), predictions, **figures)


def six(backends="native", device="cpu", changes=None, **common):
    """The six recipes. `changes` go by recipe, so `svm` leaves the reconstructed SVM alone."""
    return [
        model_trials(
            model,
            backends if isinstance(backends, str) else backends[entry.family],
            device,
            **common | (changes or {}).get(model, {}),
        )
        for model, entry in ENTRIES.items()
    ]


def reproduction(*cases, quick=False, **details):
    record = synthetic.record(*cases, **details)
    settings = {"paper": {"quick": quick, "full": False}}
    return replace(record, info=replace(record.info, settings=settings))


def study_of(*cases, quick=False):
    record = reproduction(*cases, quick=quick)
    return assess(record, summarize(record))
