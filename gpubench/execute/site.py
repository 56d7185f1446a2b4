"""Where a run is planned and carried out: this machine or a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, Protocol

from gpubench import devices
from gpubench.data.checks import check_data
from gpubench.data.dataset import Dataset, InputForm
from gpubench.data.loading import load
from gpubench.errors import UnavailableError
from gpubench.execute import environment
from gpubench.execute.hosts import OWN_PROCESSES, Hosting
from gpubench.execute.listener import Listener
from gpubench.execute.runner import run_group
from gpubench.plan import cases, searches
from gpubench.plan.jobs import Group, Job, Method
from gpubench.plan.placements import fallback_notice
from gpubench.plan.spec import RunSpec, Tuning, Variant
from gpubench.results.schema import Trial

UNTUNED = "The recipes have fixed settings, untuned for the data at hand; see --set and --tune."


class Site(Protocol):
    cores: int

    def call(self, function: Callable[..., Any], data: Dataset | None = None) -> Any:
        """`function(data)`, or without data `function()`, on a machine that will run cases."""

    def run(
        self, groups: Sequence[Group], data: Dataset, method: Method, listener: Listener
    ) -> Iterator[Trial]:
        """Yields each trial as it finishes. Closing the iterator stops the work."""


class ThisMachine:
    def __init__(self, hosting: Hosting = OWN_PROCESSES) -> None:
        self.cores, self._hosting = devices.usable_cores(), hosting

    def call(self, function: Callable[..., Any], data: Dataset | None = None) -> Any:
        return function() if data is None else function(data)

    def run(
        self, groups: Sequence[Group], data: Dataset, method: Method, listener: Listener
    ) -> Iterator[Trial]:
        for group in groups:
            yield from run_group(group, data, method, listener, self._hosting)


def connect(cluster: str | None) -> AbstractContextManager[Site]:
    if cluster is None:
        return nullcontext(ThisMachine())
    if find_spec("distributed") is None:
        raise UnavailableError("--cluster needs Dask: pip install 'gpubench[cluster]'.")
    from gpubench.execute.cluster import connect

    return connect(cluster)


@dataclass(frozen=True)
class Planned:
    spec: RunSpec
    jobs: Sequence[Job]
    data: Dataset
    notice: str | None
    environment: Mapping[str, Any]
    """Of the machine that the jobs were planned for. On a cluster that is not the client."""


def loaded(spec: RunSpec) -> Dataset:
    if not isinstance(spec.source, Dataset):
        return load(spec.source, seed=spec.variants[0].axes.seed[0], **spec.data_options)
    check_data(spec.source)
    return spec.source


def prepare(spec: RunSpec, site: Site) -> Planned:
    """Refuse what can be refused before the data is read, then read it and plan."""
    site.call(partial(cases.check, spec.variants))
    data = loaded(spec)
    if spec.thumbnails:
        data = data.as_showable()
    if (
        spec.warn_untuned
        and not spec.tuning
        and any(variant.model.backend is None for variant in spec.variants)
    ):
        data = replace(data, notes=(*data.notes, UNTUNED))
    variants = cases.for_data(spec.variants, data)
    backends = [variant.model.backend for variant in variants]
    data = data.for_models(keep_raw=any(b and b.form is InputForm.FRAME for b in backends))
    jobs, notice, machine = site.call(partial(_plan, variants, site.cores, spec.tuning), data)
    cases.require_work(jobs)
    return Planned(spec, jobs, data, notice, machine)


def _plan(
    variants: Sequence[Variant], cores: int, tuning: Tuning | None, data: Dataset
) -> tuple[list[Job], str | None, dict[str, Any]]:
    jobs = cases.jobs(variants, cores, data)
    if tuning:
        jobs = searches.marked(jobs, variants, data)
    asked = list({device for variant in variants for device in variant.axes.device})
    return jobs, fallback_notice(asked), environment.of_run(jobs)
