"""A run as tables for the terminal. They fit 80 columns and need only ASCII."""

import math
from collections.abc import Sequence

from rich.console import Console

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.analysis.parity import Parity
from gpubench.analysis.summary import Row, Speedup
from gpubench.analysis.target import time_to_target
from gpubench.analysis.time_intervals import MIN_REPEATS
from gpubench.report import text
from gpubench.report.merge import Run
from gpubench.report.remarks import majority_baseline, one_seed, remarks
from gpubench.report.standings import contenders, lead
from gpubench.report.terminal.printing import print_line, print_notes, print_table


def print_summary(run: Run, console: Console) -> None:
    """Print the results of a run, its speed-ups and its costs, then what the reader must know."""
    rows = run.rows
    if not rows:
        print_line(console, "No trial has finished.")
        return
    _print_results(run, console)
    print_speedups(rows, console)
    print_targets(rows, console)
    _print_costs(rows, console)
    print_notes(console, [note for row in rows for note in remarks(row)])


def _print_results(run: Run, console: Console) -> None:
    rows, first = run.rows, run.rows[0]
    span = text.span([row.case.n_train for row in rows])
    print_table(
        console,
        f"{first.case.dataset}: {span} training rows, {first.n_test:,} test rows",
        ["model", "back end", *_score_titles(run.metric), "fit", "+/-", "predict", "+/-"],
        _named(rows, [_result_cells(row) for row in rows]),
        n_labels=2,
    )
    print_line(console, majority_baseline(first))
    if sentence := lead(contenders([run])):
        print_line(console, sentence)
    counts = {len(row.fit_times) for row in rows if row.status == "ok"}
    if counts and max(counts) >= MIN_REPEATS:
        print_line(console, "Times are warm medians; +/- reaches the far end of the 95% interval.")
    if counts and min(counts) < MIN_REPEATS:
        print_line(console, f"Too few repeats for intervals on times: they need {MIN_REPEATS}.")
    if 1 in counts:
        print_line(console, one_seed(run.metric))


def _score_titles(metric: Metric) -> list[str]:
    if metric is ACCURACY:
        return ["train %", "test % (95%)"]
    return ["accuracy %", f"{metric.in_words}{' %' if metric.is_hit_rate else ''} (95%)"]


def _result_cells(row: Row) -> list[str]:
    if row.status != "ok" or not row.test_accuracy:
        return ["", text.status(row.status), "", "", "", ""]
    beside = row.train_accuracy if row.metric is ACCURACY else row.test_accuracy.value
    return [
        text.bare_percent(beside),
        _score_cell(row.test_score, row.metric) if row.test_score else "absent",
        *time_cells(row.fit_seconds),
        *time_cells(row.predict_seconds),
    ]


def _score_cell(score: Estimate, metric: Metric) -> str:
    value = text.score(score.value, metric).removesuffix("%")
    if not score.interval:
        return value
    # The bounds get one digit less. Rounded inwards, a narrow interval would lose its own value.
    ends = math.floor(1000 * score.low), math.ceil(1000 * score.high)
    low, high = (f"{end / 10:.1f}" if metric.is_hit_rate else f"{end / 1000:.3f}" for end in ends)
    return f"{value} ({low}-{high})"


def time_cells(time: Estimate | None) -> list[str]:
    if not time or not time.interval:
        return [text.seconds(time.value if time else None), ""]
    reach = max(abs(bound / time.value - 1) for bound in time.interval)
    return [text.seconds(time.value), f"{reach:.0%}"]


def print_speedups(rows: Sequence[Row], console: Console) -> None:
    header = ["model", "back end", "over", "fit", "predict", "parity"]
    over_reference = [
        [row.label, row.engine, *_speedup_cells(row.parity, row.fit_speedup, row.predict_speedup)]
        for row in rows
        if row.parity and row.parity.verdict != "reference"
    ]
    print_table(console, "Speed-up at equal accuracy", header, over_reference, n_labels=3)
    over_cpu = [
        [row.label, row.engine, *_speedup_cells(row.parity, fit, row.gpu_predict_speedup)]
        for row in rows
        if row.parity and (fit := row.gpu_fit_speedup)
    ]
    print_table(console, "The GPU over the fastest CPU case", header, over_cpu, n_labels=3)


def _speedup_cells(parity: Parity, fit: Speedup | None, predict: Speedup | None) -> list[str]:
    if not fit or not predict:
        return [parity.reference, text.ABSENT, text.ABSENT, "FAIL"]
    over = ", ".join(dict.fromkeys([fit.baseline, predict.baseline]))
    verdict = "pass" if fit.checked and predict.checked else "unchecked"
    return [over, _ratio_cell(fit.ratio), _ratio_cell(predict.ratio), verdict]


def _ratio_cell(ratio: Estimate) -> str:
    if not ratio.interval:
        return text.times(ratio.value)
    return f"{text.times(ratio.value)} ({'-'.join(map(text.significant, ratio.interval))})"


def print_targets(rows: Sequence[Row], console: Console) -> None:
    lines = [
        [
            row.label,
            row.engine,
            text.percent(target.accuracy),
            text.NOT_REACHED if target.seconds is None else text.seconds(target.seconds),
            f"{target.reached} of {target.repeats}",
        ]
        for row in rows
        if (target := time_to_target(row.trials))
    ]
    header = ["model", "back end", "target", "median time", "reached in"]
    print_table(console, "Training time to a test accuracy", header, lines, n_labels=2)


def _print_costs(rows: Sequence[Row], console: Console) -> None:
    finished = [row for row in rows if row.status == "ok"]
    delays = [
        [
            text.seconds(row.cold_seconds),
            text.seconds(row.transfer_seconds),
            f"{row.throughput:,.0f}" if row.throughput else text.ABSENT,
            text.seconds(row.latency_p50_seconds),
            text.seconds(row.latency_p99_seconds),
        ]
        for row in finished
    ]
    header = ["model", "back end", "cold fit", "transfers", "rows/s", "1 row p50", "1 row p99"]
    print_table(console, "First use and prediction", header, _named(finished, delays), n_labels=2)
    resources = [
        [
            text.size(row.peak_host_bytes),
            text.size(row.peak_gpu_bytes),
            text.size(row.model_bytes),
            f"{text.significant(row.energy_joules)} J" if row.energy_joules else text.ABSENT,
        ]
        for row in finished
    ]
    if any(cell != text.ABSENT for line in resources for cell in line):
        header = ["model", "back end", "peak host", "peak GPU", "model size", "energy"]
        print_table(console, "Resources", header, _named(finished, resources), n_labels=2)


def _named(rows: Sequence[Row], cells: Sequence[Sequence[str]]) -> list[list[str]]:
    return [[row.label, row.engine, *figures] for row, figures in zip(rows, cells, strict=True)]
