"""Where each run took place, and how to repeat it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gpubench.analysis.summary import has_failures
from gpubench.report import text
from gpubench.report.html.document import Block, Facts, Text
from gpubench.report.html.sections import columns
from gpubench.report.merge import Run, finished
from gpubench.report.table import Cell, Column

_ACRONYMS = {word.lower(): word for word in ("BLAS", "CPU", "CUDA", "GPU", "GPUs", "OS", "UUID")}


def hardware(run: Run) -> str:
    """What the trials ran on, which on a cluster is not what started the run."""
    places = [trial.environment for trial in run.record.trials if trial.environment]
    places = places or [run.record.info.environment]
    names = dict.fromkeys(
        name
        for place in places
        for name in (f"{place['cpu']}, {place['cores']} cores", place.get("gpu"))
        if name
    )
    threads = {row.case.threads for row in run.rows}
    if threads - {place["cores"] for place in places}:
        names[f"threads used: {text.span(threads)}"] = None
    return ": ".join(filter(None, [run.tag, "; ".join(names)]))


def warnings(run: Run) -> list[str]:
    """What a reader must know before any figure."""
    found = [run.study.warning] if run.study and run.study.warning else []
    if faults := sum(has_failures([row]) for row in run.rows):
        cases = run.tagged(f"{faults:,} of {len(run.rows):,} cases")
        found.append(f"{cases} failed or were less accurate than their reference.")
    settings = run.record.info.settings
    if "cases" in settings:
        ended = sum(
            row.status != "ok" or len(row.trials) >= settings["repeats"] for row in run.rows
        )
        planned = len({json.dumps(case) for case in settings["cases"]})
        if ended < planned:
            cases = run.tagged(f"{ended:,} of {planned:,} cases")
            found.append(f"Unfinished: {cases} are complete. --resume runs the rest.")
    return found


def environment(runs: Sequence[Run]) -> list[Block]:
    return [block for run in runs for block in _describe(run)]


def _describe(run: Run) -> list[Block]:
    info = run.record.info
    # Workers know their own libraries, and on a cluster their own machines.
    seen: dict[str, dict[str, None]] = {}
    for facts in (info.environment, *(trial.environment for trial in run.record.trials)):
        for name, value in facts.items():
            seen.setdefault(name, {}).update(dict.fromkeys(_items(name, value)))
    facts_shown = [
        ("started", info.started),
        *((_title(name), "; ".join(values) or "none") for name, values in seen.items()),
        ("data SHA-256", info.data.sha256),
    ]
    parameters: dict[str, list[Cell]] = {
        case.row.label: [case.row.label, case.row.case.seed, _words(case.row.case.params)]
        for case in finished([run])
    }
    header = [Column("Model"), Column("First seed", str), Column("Parameters")]
    return [
        *([Text(run.tag, "heading")] if run.tag else []),
        Text("To repeat this run:"),
        Text(info.command, "command"),
        Facts(facts_shown),
        *columns.listing("parameters", header, parameters.values(), "Each model's parameters"),
    ]


def _title(name: str) -> str:
    words = name.removesuffix("_bytes").split("_")
    return " ".join(_ACRONYMS.get(word, word) for word in words)


def _items(name: str, value: Any) -> list[str]:
    if name.endswith("_bytes"):
        return [text.size(value)]
    if isinstance(value, Mapping):
        return [f"{key} {_words(item)}" for key, item in value.items()]
    return [_words(item) for item in (value if isinstance(value, list) else [value]) if item]


def _words(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_words(item)}" for name, item in value.items())
    return str(value)
