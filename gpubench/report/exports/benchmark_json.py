"""A run in pytest-benchmark's file format."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_benchmark import __version__ as pytest_benchmark_version
from pytest_benchmark.stats import Stats

from gpubench.analysis.summary import Row, json_row, summarize
from gpubench.results.schema import Record
from gpubench.results.store import BENCHMARK_FILE

_PARAMS = ("model", "variant", "backend", "device", "dataset", "n_train", "threads", "seed")


def write_benchmark_json(record: Record) -> Path:
    """Write benchmark.json into the run's folder: a fit and a predict entry per finished case."""
    finished = [row for row in summarize(record) if row.status == "ok"]
    document = {
        "machine_info": dict(record.info.environment),
        "commit_info": {},
        "benchmarks": [
            _entry(row, step, seconds)
            for row in finished
            for step, seconds in (("fit", row.fit_times), ("predict", row.predict_times))
        ],
        "datetime": record.info.started,
        "version": pytest_benchmark_version,
    }
    path = record.folder / BENCHMARK_FILE
    path.write_text(json.dumps(document, indent=1), encoding="utf-8")
    return path


def entry_fields(row: Row, step: str) -> dict[str, Any]:
    """What describes the `fit` or `predict` of a case, here and in the pytest plug-in."""
    case, fields = row.case, json_row(row)
    return {
        "group": f"{step} {row.label} {case.dataset}-{case.n_train}",
        "param": f"{row.label}-{case.backend}-{case.device}-{case.dataset}-{case.n_train}",
        "params": {name: fields.pop(name) for name in _PARAMS},
        "extra_info": {name: value for name, value in fields.items() if value is not None},
    }


def _entry(row: Row, step: str, seconds: Sequence[float]) -> dict[str, Any]:
    stats = Stats()
    for duration in seconds:
        stats.update(duration)
    fields = entry_fields(row, step)
    name = f"{step}[{fields['param']}]"
    return {
        "name": name,
        "fullname": f"gpubench::{name}",
        **fields,
        "options": {"timer": "perf_counter", "min_rounds": len(seconds), "warmup": True},
        "stats": {**stats.as_dict(), "data": list(seconds), "iterations": 1},
    }
