"""One row per case: its measures, its parity verdict and its speed-ups."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import median
from typing import Any

from gpubench.analysis.chosen_metric import metric_of
from gpubench.analysis.estimates import Estimate
from gpubench.analysis.evaluation import Evaluation, evaluate
from gpubench.analysis.measures import Measures, measure
from gpubench.analysis.metrics import ACCURACY, ROC_AUC, Metric
from gpubench.analysis.parity import Parity, judge
from gpubench.analysis.target import time_to_target
from gpubench.analysis.time_intervals import time_ratio
from gpubench.errors import UnavailableError
from gpubench.families import registry as families
from gpubench.results.schema import Case, Record, Trial


@dataclass(frozen=True)
class Speedup:
    ratio: Estimate
    """The baseline's median time over this case's."""
    baseline: str
    """As `sklearn/cpu`."""
    checked: bool
    """False where parity with the baseline is undecided. Label such a figure `unchecked`."""


@dataclass(frozen=True, eq=False)
class Row(Measures):
    """A case among its group. One that failed, or failed parity, has no speed-ups."""

    label: str
    """Names the group, uniquely within the run: the model, and what the run varies."""
    metric: Metric = ACCURACY
    """What its run is ranked by."""
    parity: Parity | None = None
    """None for a case that did not finish or has nothing to be compared with."""
    fit_speedup: Speedup | None = None
    """Over the group's reference."""
    predict_speedup: Speedup | None = None
    gpu_fit_speedup: Speedup | None = None
    """For a GPU case, over the fastest CPU case of its group that is of equal accuracy."""
    gpu_predict_speedup: Speedup | None = None

    @property
    def name(self) -> str:
        """Names the case, uniquely within the run."""
        return f"{self.label} {self.engine}"

    @property
    def fails_parity(self) -> bool:
        return self.parity is not None and self.parity.verdict == "fail"

    @cached_property
    def metrics(self) -> Evaluation:
        """Worked out on first use, since it reads every trial's scores."""
        return evaluate(self.trials, self.truth, self.fold_sizes)

    @cached_property
    def test_score(self) -> Estimate | None:
        """In its run's metric."""
        try:
            return self.score(self.metric)
        except UnavailableError:
            return None

    @property
    def why_no_score(self) -> str | None:
        """For a case that finished, why it cannot give its run's metric."""
        return None if self.test_score else self.metrics.reasons.get(self.metric.name)

    @cached_property
    def ranks_rows(self) -> bool:
        """Whether its run is judged on scores, and its own order the rows better than chance.

        Where a class is rare, a good model may never give it the highest score on any row.
        """
        try:
            return self.metric.needs != "labels" and self.score(ROC_AUC).low > 0.5
        except UnavailableError:
            return False


def summarize(record: Record) -> list[Row]:
    """The rows of a run, group by group, in the order in which they first ran."""
    groups: dict[str, dict[tuple[str, str], list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in record.trials:
        groups[trial.case.group_key][trial.case.backend, trial.case.device].append(trial)
    data, metric = record.info.data, metric_of(record.info.settings)
    measured = [[measure(trials, data) for trials in group.values()] for group in groups.values()]
    labels = _labels([group[0].case for group in measured])
    return [
        row
        for group, label in zip(measured, labels, strict=True)
        for row in _compare_group(group, label, metric)
    ]


def has_failures(rows: Sequence[Row]) -> bool:
    """Whether a case failed or the parity gate tripped. A skipped case is no failure."""
    return any(row.status not in ("ok", "skipped") or row.fails_parity for row in rows)


def json_row(row: Row) -> dict[str, Any]:
    """The row as flat JSON values. What was not measured is null."""
    case, parity, tuned = row.case, row.parity, row.tuned or {}
    target = time_to_target(row.trials)
    return {
        "model": case.model,
        "backend": case.backend,
        "device": case.device,
        "dataset": case.dataset,
        "n_train": case.n_train,
        "n_test": row.n_test,
        "variant": case.variant,
        "threads": case.threads,
        "seed": case.seed,
        "params": dict(case.params),
        "folds": len(row.fold_sizes) or None,
        "tuned_params": tuned.get("params"),
        "tuned_params_by_fold": tuned.get("by_fold"),
        "tune_seconds": tuned.get("seconds"),
        "status": row.status,
        "reason": row.reason,
        "trials": len(row.trials),
        "metric": row.metric.name,
        **_estimate_fields("score", row.test_score),
        "train_accuracy": row.train_accuracy,
        **_estimate_fields("test_accuracy", row.test_accuracy),
        **row.metrics.values,
        "absent_metrics": dict(row.metrics.reasons),
        "majority_accuracy": row.majority_accuracy,
        **_estimate_fields("fit_seconds", row.fit_seconds),
        **_estimate_fields("predict_seconds", row.predict_seconds),
        "parity": parity.verdict if parity else None,
        "parity_reference": parity.reference if parity else None,
        "parity_evidence": parity.evidence if parity else None,
        **_speedup_fields("fit_speedup", row.fit_speedup),
        **_speedup_fields("predict_speedup", row.predict_speedup),
        **_speedup_fields("gpu_fit_speedup", row.gpu_fit_speedup),
        **_speedup_fields("gpu_predict_speedup", row.gpu_predict_speedup),
        "transfer_seconds": row.transfer_seconds,
        "startup_seconds": row.startup_seconds,
        "warmup_seconds": row.warmup_seconds,
        "cold_seconds": row.cold_seconds,
        "throughput": row.throughput,
        "latency_p50_seconds": row.latency_p50_seconds,
        "latency_p99_seconds": row.latency_p99_seconds,
        "peak_host_bytes": row.peak_host_bytes,
        "peak_gpu_bytes": row.peak_gpu_bytes,
        "model_bytes": row.model_bytes,
        "energy_joules": row.energy_joules,
        "epochs": row.epochs,
        "target_accuracy": target.accuracy if target else None,
        "seconds_to_target": target.seconds if target else None,
        "trials_reaching_target": target.reached if target else None,
        "fallback": row.fallback,
        "noise": list(row.noise),
    }


def _estimate_fields(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    low, high = estimate.interval if estimate and estimate.interval else (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def _speedup_fields(name: str, speedup: Speedup | None) -> dict[str, Any]:
    return {
        **_estimate_fields(name, speedup.ratio if speedup else None),
        f"{name}_baseline": speedup.baseline if speedup else None,
        f"{name}_checked": speedup.checked if speedup else None,
    }


def _labels(groups: Sequence[Case]) -> list[str]:
    """Name each group by its model and variant, and by whatever else varies among those."""
    seen: dict[tuple[str, str, str], set[int]] = defaultdict(set)
    settings = [{"n": case.n_train, "threads": case.threads, "seed": case.seed} for case in groups]
    for case, setting in zip(groups, settings, strict=True):
        for name, value in setting.items():
            seen[case.model, case.variant, name].add(value)
    labels = []
    for case, setting in zip(groups, settings, strict=True):
        varied = [
            f"{k}={v}" for k, v in setting.items() if len(seen[case.model, case.variant, k]) > 1
        ]
        labels.append(" ".join(filter(None, [case.model, case.variant, *varied])))
    return labels


def _compare_group(group: Sequence[Measures], label: str, metric: Metric) -> list[Row]:
    finished = [case for case in group if case.status == "ok"]
    if len(finished) < 2:
        return [Row(**vars(case), label=label, metric=metric) for case in group]
    reference = min(finished, key=_rank_as_reference)
    parity_with = cache(judge)
    parities = {case: parity_with(case, reference) for case in finished if case is not reference}
    parities[reference] = Parity("reference", reference.engine, "the others are checked against it")
    accurate = [case for case in finished if parities[case].verdict != "fail"]
    on_cpu = [case for case in accurate if case.case.device == "cpu"]

    def speedup(
        case: Measures, rivals: Sequence[Measures], times: Callable[[Measures], list[float]]
    ) -> Speedup | None:
        if case not in accurate or case in rivals:
            return None
        # A rival may be more accurate than the reference, so parity must be with the rival itself.
        matched = [rival for rival in rivals if parity_with(case, rival).verdict != "fail"]
        if not matched:
            return None
        baseline = min(matched, key=lambda rival: median(times(rival)))
        checked = parity_with(case, baseline).verdict == "pass"
        ratio = time_ratio(times(baseline), times(case), paired=True)
        return Speedup(ratio, baseline.engine, checked)

    return [
        Row(
            **vars(case),
            label=label,
            metric=metric,
            parity=parities.get(case),
            fit_speedup=speedup(case, [reference], lambda of: of.fit_times),
            predict_speedup=speedup(case, [reference], lambda of: of.predict_times),
            gpu_fit_speedup=speedup(case, on_cpu, lambda of: of.fit_times),
            gpu_predict_speedup=speedup(case, on_cpu, lambda of: of.predict_times),
        )
        for case in group
    ]


def _rank_as_reference(measures: Measures) -> tuple[bool, ...]:
    """Lowest first: the CPU, then the family's reference, then any peer before our own engines."""
    case = measures.case
    return (
        case.device != "cpu",
        case.backend != families.family(case.family).reference,
        case.backend == "native",
    )
