"""From the arguments of a run, and its suite if it has one, to data and jobs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from gpubench import devices
from gpubench.data.dataset import Dataset
from gpubench.data.loading import load
from gpubench.errors import InputError, UnavailableError
from gpubench.harness import environment, own_models, plan, suitability, suites
from gpubench.harness.jobs import Group, Job, Method, case_key
from gpubench.harness.scheduler import Listener, run_locally
from gpubench.protocol import Estimator
from gpubench.results.schema import Trial

UNTUNED = "The recipes are the paper's, chosen for MNIST and untuned for other data; see --set."
_DATA_OPTIONS = ("test_data", "label", "drop", "group", "image_shape", "scale")
_METHOD_OPTIONS = ("repeats", "timeout", "target_accuracy")
# The argument that sets each axis of a grid.
_AXES = {
    "models": "models",
    "backends": "backends",
    "devices": "device",
    "train_sizes": "train_sizes",
    "threads": "threads",
    "seeds": "seed",
}


class Site(Protocol):
    """Where a run is planned and carried out: this machine or a cluster."""

    cores: int

    def call(self, function: Callable[..., Any], data: Dataset | None = None) -> Any:
        """`function(data)`, or without data `function()`, on a machine that will run cases."""

    def run(
        self, groups: Sequence[Group], data: Dataset, method: Method, listener: Listener
    ) -> Iterator[Trial]: ...


class _Here:
    run = staticmethod(run_locally)

    def __init__(self) -> None:
        self.cores = devices.usable_cores()

    def call(self, function: Callable[..., Any], data: Dataset | None = None) -> Any:
        return function() if data is None else function(data)


def site(cluster: str | None) -> AbstractContextManager[Site]:
    if cluster is None:
        return nullcontext(_Here())
    if find_spec("distributed") is None:
        raise UnavailableError("--cluster needs Dask: pip install 'gpubench[cluster]'.")
    from gpubench.harness.cluster import connect

    return connect(cluster)


@dataclass(frozen=True)
class Request:
    selections: Sequence[plan.Selection]
    method: Method
    source: object
    data_options: Mapping[str, Any]
    thumbnails: bool


@dataclass(frozen=True)
class Planned:
    jobs: Sequence[Job]
    data: Dataset
    notices: Sequence[str | None]
    environment: Mapping[str, Any]
    """Of the machine that the jobs were planned for."""


def read(arguments: Mapping[str, Any]) -> Request:
    """`arguments` are those of `gpubench.run` that were given. They win over the suite's."""
    suite = suites.read(Path(arguments["suite"])) if "suite" in arguments else suites.Suite()
    settings = {**suite.settings, **arguments}
    source = settings.get("data", "mnist")
    options = {name: settings[name] for name in _DATA_OPTIONS if name in settings}
    if isinstance(source, Dataset) and options:
        raise InputError(f"The data is loaded already: give {min(options)} to gpubench.load.")
    method = Method(**{name: settings[name] for name in _METHOD_OPTIONS if name in settings})
    axes = {axis: listed(arguments[name]) for axis, name in _AXES.items() if name in arguments}
    selections = suites.selections(suite, axes, arguments.get("params", {}))
    return Request(selections, method, source, options, settings.get("thumbnails", False))


def prepare(request: Request, where: Site) -> Planned:
    """Refuse what can be refused before the data is read, then read it and plan."""
    selections = [
        replace(s, threads=where.cores) if s.threads is None else s for s in request.selections
    ]
    where.call(partial(_check, selections))
    data = request.source
    if isinstance(data, Dataset):
        suitability.check_data(data)
    else:
        data = load(data, seed=selections[0].seed, **request.data_options)
    if request.thumbnails:
        data = data.as_showable()
    if any(isinstance(model, str) for selection in selections for model in selection.models):
        data = replace(data, notes=(*data.notes, UNTUNED))
    bound = [own_models.bind(selection, data) for selection in selections]
    jobs, notice, machine = where.call(partial(_plan, bound), data)
    return Planned(jobs, data, [notice], machine)


def _check(selections: Sequence[plan.Selection]) -> None:
    for selection in selections:
        plan.check(selection)


def _plan(
    selections: Sequence[plan.Selection], data: Dataset
) -> tuple[list[Job], str | None, dict[str, Any]]:
    jobs = {case_key(job.case): job for s in selections for job in plan.plan(s, data)}
    asked = list({device for selection in selections for device in selection.devices})
    return list(jobs.values()), plan.fallback_notice(asked), environment.of_run(jobs.values())


def listed(given: Any) -> Any:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",")]
    if isinstance(given, Mapping):
        return given
    # A pipeline and a torch Sequential are one model, though they can be iterated.
    single = isinstance(given, Estimator) or callable(given) or not isinstance(given, Iterable)
    return [given] if single else list(given)


def shown(arguments: Mapping[str, Any], data: Dataset) -> dict[str, Any]:
    """The arguments as a stored command gives them: paths as text, and never the rows."""
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in arguments.items()}
    stand_ins = {"data": data.name, "test_data": "<test data>"}
    return plain | {k: v for k, v in stand_ins.items() if not isinstance(plain.get(k, ""), str)}
