"""The answer of `choose`, in one screen."""

from rich.console import Console

from gpubench.analysis.choice import choose_among
from gpubench.analysis.summary import Row
from gpubench.report import answer, text
from gpubench.report.merge import Run
from gpubench.report.terminal.printing import print_line, print_notes, print_table


def print_choice(run: Run, console: Console) -> None:
    choice, data = choose_among(run.rows), run.record.info.data
    if choice:
        print_table(
            console,
            f"{data.name}: {len(data.y_test):,} rows in {len(data.fold_sizes)} folds",
            ["model", "run on", f"{choice.best.metric.in_words} (95%)", "fit", "1 row", "size"],
            map(_cells, choice.ranked),
            n_labels=2,
        )
    print_notes(console, answer.caveats(run.rows, choice))
    console.print()
    for sentence in answer.sentences(choice) if choice else ["No model has a score."]:
        print_line(console, sentence, "bold")


def _cells(row: Row) -> list[str]:
    score, fit = row.test_score, row.fit_seconds
    assert score is not None and fit is not None
    interval = f" ({score.low:.4f}-{score.high:.4f})" if score.interval else ""
    return [
        answer.model_name(row),
        row.engine,
        f"{score.value:.4f}{interval}",
        text.seconds(fit.value),
        text.seconds(row.latency_p50_seconds),
        text.size(row.model_bytes),
    ]
