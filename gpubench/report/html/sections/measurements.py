"""What was measured of every case: times, speed-ups, costs and faults."""

from collections.abc import Sequence
from operator import attrgetter

from gpubench.analysis.metrics import ACCURACY, BALANCED_ACCURACY
from gpubench.analysis.summary import Speedup
from gpubench.analysis.target import time_to_target
from gpubench.analysis.time_intervals import MIN_REPEATS
from gpubench.report import text
from gpubench.report.html.charts import Chart, Ratio, RatioChart
from gpubench.report.html.document import Block, Facts, Figures, Text
from gpubench.report.html.sections import columns
from gpubench.report.merge import Finished, Run, at_full_size, finished, results
from gpubench.report.remarks import one_seed, remarks
from gpubench.report.table import Cell, Column

_SHORT_TABLE = 20
_MAX_RATIOS = 12
_SPEEDUPS = {
    "fit_speedup": "Fit",
    "predict_speedup": "Predict",
    "gpu_fit_speedup": "GPU fit",
    "gpu_predict_speedup": "GPU predict",
}


def all_cases(runs: Sequence[Run]) -> list[Block]:
    metric = runs[0].metric
    header = [
        columns.CASE,
        columns.score(f"Test {metric.in_words}", metric),
        columns.duration("Fit"),
        columns.duration("Predict"),
        columns.score("Test interval", metric),
        columns.duration("Fit interval"),
        columns.duration("Predict interval"),
        columns.accuracy("Test accuracy"),
        columns.accuracy("Balanced accuracy"),
        columns.accuracy("Train accuracy"),
        columns.count("Trials"),
        columns.count("Training rows"),
    ]
    cases = finished(runs)
    note = (
        "Times are warm medians, from host arrays to host results. Intervals are at 95%; those "
        f"of times need {MIN_REPEATS} trials."
    )
    if any(len(case.row.fit_times) == 1 for case in cases):
        note += f" {one_seed(metric)}"
    if len(cases) > _SHORT_TABLE:
        cases.sort(key=lambda case: (-case.merit, case.fit_seconds))
        best = "most accurate" if metric is ACCURACY else "best"
        note += f" {len(cases):,} cases, the {best} first; the table scrolls."
    rows: list[list[Cell]] = [
        [
            case.name,
            "absent" if case.score is None else case.score,
            case.fit_seconds,
            case.predict_seconds,
            columns.interval(case.row.test_score),
            columns.interval(case.row.fit_seconds),
            columns.interval(case.row.predict_seconds),
            None if metric is ACCURACY else case.accuracy,  # An empty column is left out.
            None if metric is BALANCED_ACCURACY else case.row.balanced_accuracy,
            case.row.train_accuracy,
            len(case.row.trials),
            case.row.case.n_train,
        ]
        for case in cases
    ]
    return [Text(note), *columns.listing("cases", header, rows)] if rows else []


def speedups(runs: Sequence[Run]) -> list[Block]:
    cases = finished(runs)
    rows: list[list[Cell]] = [
        [
            case.name,
            step,
            speedup.baseline,
            speedup.ratio.value,
            speedup.ratio.interval,
            "equal" if speedup.checked else "unchecked",
        ]
        for field, step in _SPEEDUPS.items()
        for case, speedup in _with_speedup(cases, field)
    ]
    if not rows:
        return []
    header = [
        columns.CASE,
        Column("Step"),
        Column("Over"),
        Column("Speed-up", text.times),
        Column("Interval", text.times),
        Column("Accuracy"),
    ]
    charts = [chart for field in _SPEEDUPS for chart in _speedup_chart(at_full_size(cases), field)]
    note = (
        f"A black line is a 95% interval, which needs {MIN_REPEATS} trials. A hollow point is "
        "unchecked: a loss of accuracy is not ruled out. A case that is less accurate gets no "
        "speed-up. Cases are compared within their own run only. GPU figures are over the "
        "fastest CPU case of equal accuracy."
    )
    folded = f"All {len(rows):,} speed-ups, with their baselines"
    return [Text(note), Figures(charts), *columns.listing("speed-ups", header, rows, folded)]


def _with_speedup(cases: Sequence[Finished], field: str) -> list[tuple[Finished, Speedup]]:
    get = attrgetter(field)
    return [(case, get(case.row)) for case in cases if get(case.row)]


def _speedup_chart(cases: Sequence[Finished], field: str) -> list[Chart]:
    pairs = _with_speedup(cases, field)
    baselines = " or ".join(dict.fromkeys(of.baseline for _, of in pairs))
    ratios = [
        Ratio(case.name, of.ratio.value, of.ratio.interval, text.times(of.ratio.value), of.checked)
        for case, of in pairs
    ]
    title = f"{_SPEEDUPS[field]} speed-up"
    if len(ratios) > _MAX_RATIOS:
        half = _MAX_RATIOS // 2
        title += f": top and bottom {half} of {len(ratios):,}"
        ratios.sort(key=lambda ratio: -ratio.value)
        del ratios[half:-half]
    return [RatioChart(field, title, f"Times as fast as {baselines}", ratios)] if ratios else []


def time_to_accuracy(runs: Sequence[Run]) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            case.name,
            target.accuracy,
            text.NOT_REACHED if target.seconds is None else target.seconds,
            f"{target.reached} of {target.repeats}",
        ]
        for case in finished(runs)
        if (target := time_to_target(case.row.trials))
    ]
    header = [
        columns.CASE,
        columns.accuracy("Target"),
        columns.duration("Time"),
        Column("Trials that reached it"),
    ]
    note = (
        "The median training time until the test accuracy first reaches the target. Scoring is "
        "off the clock."
    )
    return [Text(note), *columns.listing("time-to-accuracy", header, rows)] if rows else []


_COSTS = {
    "peak_host_bytes": Column("Peak host memory", text.size, "bytes"),
    "peak_gpu_bytes": Column("Peak GPU memory", text.size, "bytes"),
    "model_bytes": Column("Model size", text.size, "bytes"),
    "energy_joules": Column("Energy", lambda joules: f"{text.significant(joules)} J", "J"),
    "cold_seconds": columns.duration("Cold fit"),
    "transfer_seconds": columns.duration("Transfers"),
    "latency_p50_seconds": columns.duration("One row, p50"),
    "latency_p99_seconds": columns.duration("One row, p99"),
}


def costs(runs: Sequence[Run]) -> list[Block]:
    figures = [(case.name, attrgetter(*_COSTS)(case.row)) for case in finished(runs)]
    rows = [[name, *cells] for name, cells in figures if any(cells)]
    note = (
        "Peak memory is the worker's whole process. A cold fit adds start-up and warm-up to a "
        "warm one. What could not be measured is left blank."
    )
    header = [columns.CASE, *_COSTS.values()]
    return [Text(note), *columns.listing("costs", header, rows)] if rows else []


def failures(runs: Sequence[Run]) -> list[Block]:
    cases = sorted(results(runs), key=lambda case: case.row.status in ("ok", "skipped"))
    facts = [
        (case.name, remark.removeprefix(case.row.name).lstrip(": "))
        for case in cases
        for remark in remarks(case.row)
    ]
    return [Facts(facts)] if facts else []
