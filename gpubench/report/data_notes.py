"""What a run says of its data, with the rows that its models were really trained on."""

import re
from collections.abc import Sequence

from gpubench.report import text
from gpubench.results.schema import Record, RunInfo

_ROWS_AS_READ = re.compile(r"(?<=: )[\d,]+ training and [\d,]+ test rows")
"""In the summary that `load` writes, before anyone has chosen a training size."""


def training_sizes(record: Record) -> list[int]:
    """Of the cases that ran or, before any has, of those that are planned."""
    return [trial.case.n_train for trial in record.trials] or planned_sizes(record.info)


def planned_sizes(info: RunInfo) -> list[int]:
    return [case["n_train"] for case in info.settings.get("cases", ())] or [info.data.n_train]


def data_notes(info: RunInfo, sizes: Sequence[int]) -> list[str]:
    """The notes on what was read, with the rows that are used. One of them gives those."""
    data = info.data
    whole = f" (of {data.n_train:,})" if max(sizes) < data.n_train else ""
    tested = data.fold_sizes[0] if data.fold_sizes else len(data.y_test)
    rows = f"{text.span(sizes)}{whole} training and {tested:,} test rows"
    if any(map(_ROWS_AS_READ.search, data.notes)):
        return [_ROWS_AS_READ.sub(rows, note, count=1) for note in data.notes]
    # Data that was built by hand has no summary.
    shape = f"{data.n_features:,} features, {len(data.classes):,} classes"
    return [f"{data.name}: {rows}, {shape}.", *data.notes]
