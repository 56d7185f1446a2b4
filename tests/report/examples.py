"""Made-up runs that fill every section of a report, or strain it."""

from dataclasses import replace

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.results import store
from gpubench.results.schema import Trial
from tests.analysis import synthetic
from tests.paper.studies import ORDINARY, model_trials, reproduction, six

AWKWARD = "=1+1 <b id=x>[red]$\\frac{$ _50% & \u732b\x1b"
"""Would be a formula, a tag, a style, broken mathematics or a control code, if it were not text."""


def images(record, shape=(8, 8, 1)):
    truth = record.info.data.y_test
    pixels = np.random.default_rng(0).random((len(truth), np.prod(shape)), dtype=np.float32)
    return Dataset("digits", pixels, truth, pixels, truth, shape).as_showable()


def stored(record):
    with store.writing(record.folder) as writer:
        writer.start(record.info)
        for trial in record.trials:
            writer.add(trial)
    return record


def whole_study(folder):
    common = {"repeats": 3, "peak_host_bytes": 600_000_000, "model_bytes": 2_000_000}
    target = {"target_accuracy": 0.99}
    ours = {
        "svm": {"fit": 4.0, "errors": 250},
        "rf": {"fit": 3.0},
        "bp": {"errors": 246, **target},
        "cnn": {"fit": 30.0, "seconds_to_target": 12.0, **target},
    }
    theirs = {model: {"errors": ours[model]["errors"]} for model in ("svm", "bp")}
    return reproduction(
        *six(changes=ours, **common),
        *six(ORDINARY, changes=theirs, **common),
        model_trials("rf", "cuml", "cuda", status="out_of_memory"),
        model_trials("rf", "native", "cuda", fit=0.5, peak_gpu_bytes=900_000_000, **common),
        *six(size=125, errors=1000, fit=1.0, **common),
        *six(size=30, errors=2000, fit=0.2, **common),
        folder=folder,
    )


def large_sweep(folder):
    """200 cases on 100 classes."""
    rng = np.random.default_rng(0)
    truth = np.arange(2000) % 100
    cases = []
    for number in range(100):
        family = ("svm", "rf", "bp", "cnn")[number % 4]
        error, seconds = rng.uniform(0.05, 0.4), rng.lognormal(1, 1.5)
        predicted = np.where(rng.random(2000) < error, rng.integers(100, size=2000), truth)
        history = {"loss": list(error + 0.7 ** np.arange(20))} if family in ("bp", "cnn") else {}
        for backend, factor in (("native", 1), (ORDINARY[family], rng.uniform(1, 20))):
            case = synthetic.case(family, backend, variant=f"learning_rate_init=0.00{number}")
            fits = list(seconds * factor * rng.uniform(0.95, 1.05, 3))
            details = {"history": history, "peak_host_bytes": 500_000_000}
            cases.append(synthetic.trials(case, fits, predictions=[predicted] * 3, **details))
    record = synthetic.record(*cases, folder=folder, truth=truth)
    return with_data(record, classes=[f"class number {index}" for index in range(100)])


def awkward_names(folder):
    case = synthetic.case(AWKWARD, variant=AWKWARD)
    record = synthetic.record(
        synthetic.trials(case, history={"loss": [2.0, 1.0]}),
        synthetic.trials(replace(case, backend=AWKWARD), fits=(2.0, 2.1, 1.9)),
        [Trial(replace(case, backend="other"), 0, "failed", reason=AWKWARD)],
        folder=folder,
        cpu=AWKWARD,
    )
    record = replace(record, info=replace(record.info, command=AWKWARD))
    return with_data(record, name=AWKWARD, classes=[f"{AWKWARD}{index}" for index in range(10)])


def with_data(record, **changes):
    return replace(record, info=replace(record.info, data=replace(record.info.data, **changes)))


def long_names(folder):
    """A paper's worth of parameters, and names with and without places to break them."""
    params = {f"pipeline__step_{number}__learning_rate_init": 0.001 for number in range(150)}
    names = ("GradientBoostingWithEarlyStoppingAndCalibration" * 2, "W" * 90, "my_model_" * 9)
    costs = {
        "peak_host_bytes": 6e8,
        "peak_gpu_bytes": 9e9,
        "model_bytes": 2e6,
        "energy_joules": 1e5,
    }
    costs |= dict.fromkeys(("startup_seconds", "warmup_seconds", "transfer_seconds"), 0.123)
    costs |= dict.fromkeys(("latency_p50_seconds", "latency_p99_seconds"), 1e-4)
    cases = [
        synthetic.trials(
            synthetic.case(name, backend, device, params=params, variant="max_features=sqrt"),
            fits=[seconds, 1.5 * seconds, 1.2 * seconds],
            target_accuracy=0.9,
            **costs,
        )
        for name in names
        for backend, device, seconds in (("a_third_party_library", "cpu", 2e4), ("b", "cuda", 0.1))
    ]
    record = synthetic.record(*cases, folder=folder)
    return with_data(record, classes=[f"{'Pneumonoultramicroscopic' * 8}{n}" for n in range(10)])
