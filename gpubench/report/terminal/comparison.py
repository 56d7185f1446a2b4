"""A comparison of two runs, for the terminal and as Markdown for a pull request."""

from collections import Counter
from collections.abc import Callable

from rich.console import Console

from gpubench.analysis.compare import REGRESSIONS, Change, Comparison
from gpubench.analysis.gate import TimeChange
from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.analysis.summary import Row
from gpubench.analysis.time_intervals import MIN_REPEATS
from gpubench.report import text
from gpubench.report.exports.plain import markdown_text, to_markdown
from gpubench.report.table import Column, Table
from gpubench.report.terminal.printing import print_line, print_notes, print_table


def print_comparison(comparison: Comparison, console: Console) -> None:
    names = ["model", "back end"]
    changes, metric = comparison.changes, comparison.metric
    print_table(
        console,
        "Time: the new median, and its change",
        [*names, "fit", "change", "predict", "change", "verdict"],
        ([*_names(change), *_times(change), _verdict(change)] for change in changes),
        n_labels=2,
    )
    print_table(
        console,
        f"{text.capitalized(metric.in_words)} and peak memory",
        [*names, "test", _change_title(metric), "host", "change", "GPU", "change"],
        ([*_names(change), *_score_and_memory(change)] for change in changes if _ran(change.new)),
        n_labels=2,
    )
    print_notes(console, _notes(comparison))
    console.print()
    print_line(console, headline(comparison), "bold")


def comparison_markdown(comparison: Comparison) -> str:
    metric = comparison.metric
    figures = ["fit", "change", "predict", "change"]
    figures += [f"test {metric.in_words}", _change_title(metric)]
    figures += ["host memory", "change", "GPU memory", "change"]
    columns = [*map(Column, ("model", "back end", "verdict")), *(Column(f, str) for f in figures)]
    lines = [
        [*_names(change), _verdict(change), *_times(change), *_score_and_memory(change)]
        for change in comparison.changes
    ]
    cells = [[None if cell == text.ABSENT else cell for cell in line] for line in lines]
    table = (
        to_markdown(Table("comparison", columns, cells).without_empty_columns()) if cells else ""
    )
    notes = "".join(f"- {markdown_text(note)}\n" for note in _notes(comparison))
    return "\n".join(filter(None, [f"**{markdown_text(headline(comparison))}**\n", table, notes]))


def headline(comparison: Comparison) -> str:
    """The outcome in a sentence."""
    verdicts = Counter(change.verdict for change in comparison.changes)
    if comparison.regressions:
        found = ", ".join(f"{verdicts[kind]} {kind}" for kind in REGRESSIONS if verdicts[kind])
        return f"The gate tripped: {found}."
    if verdicts["too few"]:
        return f"Too few trials to judge: run both with --repeats {MIN_REPEATS} or more."
    if comparison.exit_status:
        return "Nothing to judge: no case was measured in both runs."
    if verdicts["undecided"]:
        return f"No regression is proven, but {verdicts['undecided']} undecided: see the notes."
    threshold = 100 * comparison.limits.threshold
    metric = comparison.metric
    loss = "loss of accuracy" if metric is ACCURACY else f"worsening of {metric.in_words}"
    return f"No significant slowdown past {threshold:g}%, and no significant {loss}."


def _change_title(metric: Metric) -> str:
    return "points" if metric.is_hit_rate else "change"


def _names(change: Change) -> list[str]:
    return [change.row.label, change.row.engine]


def _verdict(change: Change) -> str:
    return change.verdict.upper() if change.verdict in REGRESSIONS else change.verdict


def _ran(row: Row | None) -> Row | None:
    return row if row and row.status == "ok" else None


def _times(change: Change) -> list[str]:
    new = _ran(change.new)
    if not new or not new.fit_seconds or not new.predict_seconds:
        return [text.ABSENT] * 4
    return [
        text.seconds(new.fit_seconds.value),
        _time_change(change.fit),
        text.seconds(new.predict_seconds.value),
        _time_change(change.predict),
    ]


def _time_change(change: TimeChange | None) -> str:
    return f"{change.ratio.value - 1:+z.1%}" if change else text.ABSENT


def _score_and_memory(change: Change) -> list[str]:
    def both(read: Callable[[Row], float | None]) -> list[float | None]:
        return [read(row) if row else None for row in (_ran(change.old), _ran(change.new))]

    old, new = both(lambda row: row.test_score.value if row.test_score else None)
    metric, difference = change.row.metric, None if old is None or new is None else new - old
    cells = [text.score(new, metric), text.score_change(difference, metric)]
    for old, new in (both(lambda row: row.peak_host_bytes), both(lambda row: row.peak_gpu_bytes)):
        cells += [text.size(new), f"{new / old - 1:+z.0%}" if old and new else text.ABSENT]
    return cells


def _notes(comparison: Comparison) -> list[str]:
    findings = [
        f"{change.row.name}: {'; '.join(change.findings).rstrip('.')}."
        for change in comparison.changes
        if change.findings
    ]
    return [*findings, *comparison.notices]
