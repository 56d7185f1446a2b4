"""Storing: describes a run, finds what a folder still lacks, and appends trials as they come."""

import hashlib
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.execute import environment
from gpubench.execute.progress import Display
from gpubench.execute.redaction import without_row_values
from gpubench.execute.site import Planned, Site
from gpubench.execute.staging import encode_labels
from gpubench.plan.jobs import Group
from gpubench.results import store
from gpubench.results.schema import METRIC_SETTING, DataInfo, RunInfo, Trial

_RESULTS_ROOT = Path("gpubench-results")


def new_folder() -> Path:
    """An empty folder named for this moment. Making it settles a race between two runs."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    for number in count(1):
        folder = _RESULTS_ROOT / (stamp if number == 1 else f"{stamp}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot make {folder}: {error.strerror}. Give --out.") from None
    return folder


def data_info(data: Dataset) -> DataInfo:
    classes, y_train, _ = encode_labels(data)
    digest, tested = hashlib.sha256(), []
    for fold in data.folds:
        _, trained, y_test = encode_labels(fold)
        digest.update(repr((fold.x_train.shape, fold.x_test.shape)).encode())
        for array in (fold.x_train, trained.astype(np.int64), fold.x_test, y_test.astype(np.int64)):
            digest.update(np.ascontiguousarray(array).data)
        tested.append(y_test)
    return DataInfo(
        name=data.name,
        sha256=digest.hexdigest(),
        n_train=len(y_train),
        n_features=data.x_train.shape[1],
        classes=[str(label) for label in classes.tolist()],
        y_test=np.concatenate(tested),
        majority_class=int(np.bincount(y_train).argmax()),
        image_shape=data.image_shape,
        notes=[environment.without_home(note) for note in data.notes],
        fold_sizes=list(map(len, tested)) if data.other_folds else (),
    )


def describe(planned: Planned, command: str) -> RunInfo:
    spec, cases = planned.spec, [asdict(job.case) for job in planned.jobs]
    settings = {**spec.settings, **asdict(spec.method)}
    if spec.tuning:  # With the metric, since a search's trials do depend on it.
        settings["tuning"] = {**asdict(spec.tuning), "metric": spec.settings.get(METRIC_SETTING)}
    return RunInfo(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=environment.without_home(command),
        settings=store.as_json({**settings, "cases": cases}),
        environment=planned.environment,
        data=data_info(planned.data),
    )


def begin(writer: store.Writer, info: RunInfo) -> Sequence[Trial]:
    """Start the record, or take up the one that is there. Returns the trials that it has."""
    if not store.has_record(writer.folder):
        writer.start(info)
        return []
    record = store.read(writer.folder)
    if difference := _difference(record.info, info):
        raise InputError(
            f"Cannot resume {writer.folder}: {difference}. It was made by: {record.info.command}"
        )
    return record.trials


def carry_out(
    groups: Sequence[Group],
    planned: Planned,
    site: Site,
    keep: Callable[[Trial], None],
    display: Display,
) -> None:
    """Run `groups`, and hand each trial to `keep` without any private row that it quotes."""
    data = planned.data
    showable = data.is_showable
    with display:
        trials = cast(Generator[Trial], site.run(groups, data, planned.spec.method, display))
        with closing(trials):
            for trial in trials:
                keep(trial if showable else without_row_values(trial, data))
                display.finished(trial)


def _difference(old: RunInfo, new: RunInfo) -> str | None:
    """The first thing that would make trials of `new` incomparable with those of `old`."""
    if old.data.sha256 != new.data.sha256:
        return "its data were different"
    before, after = _identity(old), _identity(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            return f"its {name} was {before.get(name)}, and now is {after.get(name)}"
    return None


def _identity(info: RunInfo) -> dict[str, Any]:
    settings, machine = dict(info.settings), info.environment
    cases = settings.pop("cases", ())
    settings.pop(METRIC_SETTING, None)
    found = {f"setting `{name}`": value for name, value in settings.items()}
    found["number of cases"] = len(cases)
    for number, case in enumerate(cases, start=1):
        found |= {f"{name} in case {number}": value for name, value in case.items()}
    found |= {"CPU": machine["cpu"], "list of GPUs": machine["gpus"]}
    return found | {f"version of {name}": value for name, value in machine["versions"].items()}
