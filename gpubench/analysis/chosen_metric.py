"""Which metric a run is ranked by: the one in its settings, unless the reader asks for another."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from gpubench.analysis.metrics import ACCURACY, Metric, metric_named
from gpubench.results.schema import METRIC_SETTING, Record

AnyRecord = TypeVar("AnyRecord", bound=Record)


def metric_of(settings: Mapping[str, Any]) -> Metric:
    """Raises InputError for an unknown name."""
    return metric_named(settings.get(METRIC_SETTING, ACCURACY.name))


def first_chosen(records: Iterable[Record]) -> str | None:
    """The metric of the first of these runs that was given one."""
    return next(filter(None, (run.info.settings.get(METRIC_SETTING) for run in records)), None)


def with_metric(record: AnyRecord, name: str | None) -> AnyRecord:
    """The run as if it had been given that metric; None keeps its own. No file changes."""
    if name is None:
        return record
    settings = {**record.info.settings, METRIC_SETTING: metric_named(name).name}
    return replace(record, info=replace(record.info, settings=settings))
