"""The paper's table and claims, for the runs that reproduce it."""

from collections.abc import Sequence

from gpubench.paper.published import CITATION, ENTRIES, RECONSTRUCTION_NOTE
from gpubench.report import text
from gpubench.report.html.document import Block, Text, Verdicts
from gpubench.report.html.sections import columns
from gpubench.report.merge import Run, grouped
from gpubench.report.table import Column, Table

_TABLE_1 = (
    Column("Model"),
    Column("Back end"),
    columns.accuracy("Test, paper"),
    columns.accuracy("Test, ours"),
    Column("Test difference", text.points),
    columns.accuracy("Train, paper"),
    columns.accuracy("Train, ours"),
    Column("Train difference", text.points),
    columns.duration("Fit"),
    columns.duration("Predict"),
)
_VERDICTS = [
    Column(title) for title in ("Claim", "Judged on", "Verdict", "Part", "Outcome", "Evidence")
]


def table_1(runs: Sequence[Run]) -> list[Block]:
    lines = [(run, run.study, line) for run in runs if run.study for line in run.study.lines]
    if not lines:
        return []
    rows = [
        [
            entry.label,
            # An exported table travels without the page's warning.
            run.tagged(line.row.engine) + (" on a subset" if study.warning else ""),
            entry.test_accuracy,
            line.test_accuracy if line.row.status == "ok" else text.status(line.row.status),
            line.test_difference,
            entry.train_accuracy,
            line.row.train_accuracy,
            line.train_difference,
            columns.value(line.row.fit_seconds),
            columns.value(line.row.predict_seconds),
        ]
        for entry in ENTRIES.values()
        for run, study, line in lines
        if line.entry is entry
    ]
    return [
        Text(f"{CITATION}. Differences are ours minus the paper's, in points."),
        *columns.listing("table-1", _TABLE_1, rows),
        Text(RECONSTRUCTION_NOTE),
    ]


def claims(runs: Sequence[Run]) -> list[Block]:
    blocks: list[Block] = []
    for run in runs:
        if not run.study or not run.study.verdicts:
            continue
        verdicts = run.study.verdicts
        rows = [
            [str(v.claim.number), v.scope, v.outcome, part, a.outcome, a.evidence]
            for v in verdicts
            for part, a in v.findings.items()
        ]
        blocks += [Text(run.tag, "heading")] if run.tag else []
        by_claim = grouped(verdicts, lambda verdict: verdict.claim.number)
        blocks.append(Verdicts(by_claim, Table("verdicts", _VERDICTS, rows, n_headings=3)))
        blocks += map(Text, run.study.notes)
    return blocks
