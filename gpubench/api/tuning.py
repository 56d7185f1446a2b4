"""Tunes a run's models: plans their searches, has them carried out, and picks the settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, cast

from gpubench.analysis.metrics import Metric
from gpubench.execute import session
from gpubench.execute.progress import SearchDisplay
from gpubench.execute.site import Planned, Site, ThisMachine
from gpubench.plan import budget, searches
from gpubench.plan.budget import Allowance, FitCost, Workload
from gpubench.plan.jobs import Attempt, Group, Job, Search, Task
from gpubench.results.schema import Trial

_FEW_ROWS = 2000
"""With no more training rows than this, every setting is scored on two fifths of them in turn."""
_FIFTHS_OF_FEW_ROWS = 2
_UNPROBED_ROWS, _UNPROBED_FEATURES = 5000, 100
_SLOWEST_CANDIDATE = 15
"""Within a budget, a fit is given up at this many times the time of the family's first setting."""
_LEAST_TIMEOUT_SECONDS = 10
_OVERRUN = 1.5
_FITTING_SHARE = 0.85
"""Of a budget. The rest goes on reading the data, on the small fits and on the report."""


@dataclass
class Tuner:
    planned: Planned
    site: Site
    metric: Metric
    quiet: bool
    stored: Sequence[Trial] = ()
    """The fits of an earlier attempt at this run, which are not made again."""
    keep: Callable[[Trial], None] = lambda trial: None

    def tuned_jobs(self) -> list[Job]:
        """The run's jobs with their settings. One that the budget has no room for is skipped."""
        tuning, jobs = self.planned.spec.tuning, self.planned.jobs
        if tuning is None:
            return list(jobs)
        groups: dict[str, list[Job]] = {}
        for job in jobs:
            if job.fixed is not None and not job.skip:
                groups.setdefault(job.case.group_key, []).append(job)
        searchers = self.site.call(partial(_searchers, groups))
        spread = searches.spread_of(self.planned.data)
        by_class = self.metric.needs == "labels" and self.metric.name != "accuracy"
        settings = {
            key: searches.candidates(job, tuning.candidates, spread, by_class)
            for key, job in searchers.items()
        }
        workloads, allowances = {}, {}
        equal_share = tuning.budget and tuning.budget / max(1, len(groups))
        if tuning.budget is not None:
            workloads = self._probed(searchers, settings, groups)
            allowances = budget.share_out(_FITTING_SHARE * tuning.budget, workloads)
        searchers = {
            key: self._searching(
                job, settings[key], workloads.get(key), allowances.get(key), equal_share
            )
            for key, job in searchers.items()
            if key not in allowances or not allowances[key].is_dropped
        }
        fits = self._carry_out(searchers)
        changed: dict[str, Job] = {}
        for key, group in groups.items():
            found = _found(searchers[key], fits[key], self.metric) if key in fits else None
            settled = [replace(job, tuned=found) for job in group]
            if key in allowances:
                is_cheapest = min(workloads, key=lambda name: workloads[name].wanted) == key
                settled = _within(settled, workloads[key], allowances[key], is_cheapest)
            changed |= {job.case.key: job for job in settled}
        return [changed.get(job.case.key, job) for job in jobs]

    def _probed(
        self,
        searchers: Mapping[str, Job],
        settings: Mapping[str, Sequence[Mapping[str, Any]]],
        groups: Mapping[str, Sequence[Job]],
    ) -> dict[str, Workload]:
        """What each model would cost. On a small table, asking would cost more than it saves."""
        small, large = budget.PROBED_ROWS
        probes = {}
        for key, job in searchers.items():
            rows, features = job.case.n_train, self.planned.data.x_train.shape[1]
            if rows > _FEW_ROWS and (rows > _UNPROBED_ROWS or features > _UNPROBED_FEATURES):
                # The very first fit also pays for first uses, so it is made twice.
                attempts = [Attempt(0, settings[key][0], 0, rows) for rows in (small, small, large)]
                probes[key] = self._job(job, "timing small fits", attempts)
        workloads, folds = {}, len(self.planned.data.folds)
        for key, fits in self._carry_out(probes).items():
            seconds, rows = (
                {fit.repeat: fit.fit_seconds for fit in fits},
                searchers[key].case.n_train,
            )
            if (first := seconds.get(1)) and (second := seconds.get(2)):
                cost = FitCost.through(first, second, min(large, rows * 4 // 5))
                timed = folds * self.planned.spec.method.repeats
                workloads[key] = Workload(
                    cost, rows, folds * len(settings[key]), timed, len(groups[key])
                )
        return workloads

    def _searching(
        self,
        job: Job,
        settings: Sequence[Mapping[str, Any]],
        workload: Workload | None,
        allowance: Allowance | None,
        equal_share: float | None,
    ) -> Job:
        rows, timeout = (
            allowance.search_rows if allowance else None,
            self.planned.spec.method.timeout,
        )
        if workload and timeout is None:
            usual = workload.cost.at(rows or workload.rows)
            timeout = max(_LEAST_TIMEOUT_SECONDS, _SLOWEST_CANDIDATE * usual)
        # Small fits can mislead, so a search may overrun its share only by so much.
        seconds = allowance.seconds if allowance else equal_share
        limit = seconds and _OVERRUN * seconds / len(self.planned.data.folds)
        fifths = _FIFTHS_OF_FEW_ROWS if job.case.n_train <= _FEW_ROWS else 1
        attempts = [
            Attempt(fold, changes, fifth, rows)
            for fold in range(len(self.planned.data.folds))
            for fifth in range(fifths)
            for changes in settings
        ]
        return self._job(job, "searching", attempts, timeout, limit)

    def _job(
        self,
        job: Job,
        doing: str,
        attempts: Sequence[Attempt],
        timeout: float | None = None,
        limit: float | None = None,
    ) -> Job:
        variant = job.case.variant.removesuffix(searches.TUNED) + doing
        rows = min(job.case.n_train, max(attempt.rows or job.case.n_train for attempt in attempts))
        # In its key, so that a resumed run can never take the fits of another plan for its own.
        variant += f" on up to {rows:,} rows" if rows < job.case.n_train else ""
        search = Search(attempts, self.metric.needs, self.metric.compute, timeout, limit)
        return replace(job, case=replace(job.case, variant=variant), search=search)

    def _carry_out(self, jobs: Mapping[str, Job]) -> dict[str, list[Trial]]:
        fits: dict[str, list[Trial]] = {job.case.key: [] for job in jobs.values()}
        for trial in self.stored:
            fits.get(trial.case.key, []).append(trial)
        is_spread = not isinstance(self.site, ThisMachine)
        groups = [g for job in jobs.values() for g in _pending(job, fits[job.case.key], is_spread)]

        def keep(trial: Trial) -> None:
            self.keep(trial)
            fits[trial.case.key].append(trial)

        session.carry_out(groups, self.planned, self.site, keep, SearchDisplay(groups, self.quiet))
        return {key: fits[job.case.key] for key, job in jobs.items()}


def _searchers(groups: Mapping[str, Sequence[Job]]) -> dict[str, Job]:
    return {key: searches.on_quickest(jobs) for key, jobs in groups.items()}


def _pending(job: Job, done: Iterable[Trial], by_fold: bool) -> list[Group]:
    """On a cluster each fold is a group, for another machine. Here one worker fits them all."""
    assert job.search is not None
    made, numbers = {trial.repeat for trial in done}, dict[int, list[int]]()
    for number, attempt in enumerate(job.search.attempts):
        if number not in made:
            numbers.setdefault(attempt.fold if by_fold else 0, []).append(number)
    return [(Task(job, tuple(repeats)),) for repeats in numbers.values()]


def _found(job: Job, fits: Sequence[Trial], metric: Metric) -> dict[str, Any]:
    """As `Trial.tuned`. Each fold's choice rests on that fold's training rows alone."""
    assert job.search is not None
    attempts, sign = job.search.attempts, metric.sign
    done = {fit.repeat: fit for fit in fits if fit.validation_score is not None}

    def best(numbers: Iterable[int]) -> list[int]:
        """The attempts of the best setting, among those that finished most often."""
        by_setting: dict[str, list[int]] = {}
        for number in numbers:
            by_setting.setdefault(repr(attempts[number].changes), []).append(number)
        return max(by_setting.values(), key=merit)

    def merit(numbers: Sequence[int]) -> tuple[int, float]:
        scores = [cast(float, done[n].validation_score) for n in numbers if n in done]
        return len(scores), sign * fmean(scores or [0])

    folds = range(attempts[-1].fold + 1)
    chosen = [best(n for n, a in enumerate(attempts) if a.fold == fold) for fold in folds]
    winners = [done[n].fit_seconds or 0.0 for numbers in chosen for n in numbers if n in done]
    usual = [
        fit.fit_seconds or 0.0
        for n, fit in done.items()
        if attempts[n].changes == attempts[0].changes
    ]
    failures = [fit.reason for fit in fits if fit.status != "ok"]
    return {
        "params": attempts[best(range(len(attempts)))[0]].changes,
        "by_fold": [attempts[numbers[0]].changes for numbers in chosen],
        "backend": job.case.backend,
        "device": job.case.device,
        "seconds": sum(fit.fit_seconds or 0.0 for fit in fits),
        "slowness": fmean(winners) / fmean(usual) if winners and any(usual) else 1.0,
        "rows": attempts[0].rows,
        "fits": len(done),
        "failed_fits": len(attempts) - len(done),
        "failure": failures[0] if failures else None,
    }


def _within(jobs: Sequence[Job], work: Workload, allowance: Allowance, must_run: bool) -> list[Job]:
    """Skip the timed fits for which there is no time: of the slower back ends, or of all."""
    found = jobs[0].tuned
    seconds = work.timing(found["slowness"] if found else 1.0)
    if found is None or not (must_run or allowance.bears(seconds)):
        reason = f"its fits are estimated at {seconds:.0f} s, too long for the --budget"
        return [replace(job, skip=reason) for job in jobs]
    if allowance.bears(len(jobs) * seconds * 2):
        return list(jobs)
    place = found["backend"], found["device"]
    kept = next((job for job in jobs if (job.case.backend, job.case.device) == place), jobs[0])
    reason = f"the --budget has room only for {kept.case.backend} on {kept.case.device}"
    return [job if job is kept else replace(job, skip=reason) for job in jobs]
