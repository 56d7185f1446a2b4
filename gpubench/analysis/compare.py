"""Two runs, case by case: what changed, and whether the gate trips."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from gpubench.analysis.chosen_metric import first_chosen, metric_of, with_metric
from gpubench.analysis.gate import Limits, TimeChange, judge_scores, judge_times, timings
from gpubench.analysis.metrics import ACCURACY, Metric
from gpubench.analysis.summary import Row, summarize
from gpubench.analysis.time_intervals import MIN_REPEATS
from gpubench.errors import InputError
from gpubench.families.registry import catalogue
from gpubench.results.schema import Record

ChangeVerdict = Literal[
    "less accurate", "fails", "vanished", "slower",
    "too few", "undecided", "faster", "same", "new", "not run",
]  # fmt: skip
"""A case gets the first that applies."""

REGRESSIONS: tuple[ChangeVerdict, ...] = ("less accurate", "fails", "vanished", "slower")

_MACHINE = ("cpu", "cores", "gpus", "os")


@dataclass(frozen=True)
class Change:
    row: Row
    """Names the case: `new`, or `old` for a case that only the old run has."""
    old: Row | None
    new: Row | None
    verdict: ChangeVerdict
    findings: Sequence[str] = ()
    """The evidence for any verdict that needs the reader's attention."""
    fit: TimeChange | None = None
    predict: TimeChange | None = None


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[Change]
    notices: Sequence[str]
    """What else differs between the runs."""
    limits: Limits
    metric: Metric

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.verdict in REGRESSIONS]

    @property
    def exit_status(self) -> int:
        """1 for a regression. Without one, 2 where a case, or every case, cannot be judged."""
        if self.regressions:
            return 1
        verdicts = {change.verdict for change in self.changes}
        return 2 if "too few" in verdicts or verdicts <= {"new", "not run"} else 0


def compare(old: Record, new: Record, limits: Limits, metric: str | None = None) -> Comparison:
    """Compare two runs, by default in the metric that the new one was given, or else the old.

    Raises InputError where they were made on different data.
    """
    metric = first_chosen([new, old]) if metric is None else metric
    old, new = with_metric(old, metric), with_metric(new, metric)
    old_rows, new_rows = summarize(old), summarize(new)
    _require_same_data(old, new)
    matches = _match(old_rows, new_rows)
    _require_same_subsets(matches, new.info.data.n_train)
    n_cases = sum(before.status == after.status == "ok" for before, after in matches.items())
    changes = []
    for before in old_rows:
        after = matches.get(before)
        if after and before.status == after.status == "ok":
            changes.append(_measured_change(before, after, limits, n_cases))
        else:
            changes.append(_change_of_status(after or before, before, after))
    matched = set(matches.values())
    changes += [_change_of_status(row, None, row) for row in new_rows if row not in matched]
    notices = [*_machine_notices(old, new), *_case_notices(matches)]
    return Comparison(changes, notices, limits, metric_of(new.info.settings))


def _require_same_data(old: Record, new: Record) -> None:
    before, after = old.info.data, new.info.data
    if before.sha256 != after.sha256 or not np.array_equal(before.y_test, after.y_test):
        raise InputError(
            f"The data differ: {old.folder} has {before.name} (hash {before.sha256[:12]}) and "
            f"{new.folder} has {after.name} (hash {after.sha256[:12]}). Run both with the same "
            "data options and --seed."
        )
    models = {trial.case.model for trial in old.trials} & {t.case.model for t in new.trials}
    old_sizes, new_sizes = (
        {trial.case.n_train for trial in run.trials if trial.case.model in models}
        for run in (old, new)
    )
    if models and old_sizes.isdisjoint(new_sizes):
        raise InputError(
            f"The data differ: {old.folder} trained on {sorted(old_sizes)} rows and {new.folder} "
            f"on {sorted(new_sizes)}. Run both with the same --train-size."
        )


def _require_same_subsets(matches: dict[Row, Row], n_rows: int) -> None:
    for old, new in matches.items():
        recipe = catalogue().recipes.get(new.case.model)
        whole = round(n_rows * (recipe.train_fraction if recipe else 1))
        if old.case.seed != new.case.seed and new.case.n_train < whole:
            raise InputError(
                f"The data differ: the seeds {old.case.seed} and {new.case.seed} draw different "
                f"subsets of {new.case.n_train:,} training rows. Run both with the same --seed."
            )


def _match(old: Sequence[Row], new: Sequence[Row]) -> dict[Row, Row]:
    """Pair cases by all their settings, then by fewer wherever that leaves no doubt.

    The threads follow the machine's cores, and a changed parameter is what many a comparison is
    about, so neither should make a case vanish.
    """
    matches: dict[Row, Row] = {}
    ignored = ["params", "family", "dataset"]
    for also in [], ["threads"], ["seed"], ["variant"]:
        ignored += also
        taken = {*matches, *matches.values()}
        alike: dict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate((old, new)):
            for row in rows:
                if row not in taken:
                    alike[row.case.key_without(*ignored)][side].append(row)
        matches |= {
            olds[0]: news[0] for olds, news in alike.values() if len(olds) == len(news) == 1
        }
    return matches


def _change_of_status(row: Row, old: Row | None, new: Row | None) -> Change:
    """The change in a case that at least one of the runs did not measure."""
    was, now = old.status if old else "skipped", new.status if new else "skipped"
    reason = f": {new.reason}" if new and new.reason else ""
    if was == "ok" and now == "skipped":
        finding = f"was skipped{reason}" if new else "is not in the new run"
        return Change(row, old, new, "vanished", [finding])
    if now not in ("ok", "skipped") and was in ("ok", "skipped"):
        return Change(row, old, new, "fails", [f"now ends as {now.replace('_', ' ')}{reason}"])
    if new and (findings := _lost_parity(old, new)):
        return Change(row, old, new, "fails", findings)
    return Change(row, old, new, "new" if now == "ok" else "not run")


def _lost_parity(old: Row | None, new: Row) -> list[str]:
    failed_before = old and old.parity and old.parity.verdict == "fail"
    if failed_before or not new.parity or new.parity.verdict != "fail":
        return []
    return [f"now fails parity with {new.parity.reference}: {new.parity.evidence}"]


def _measured_change(old: Row, new: Row, limits: Limits, n_cases: int) -> Change:
    before, after = timings(old), timings(new)
    fit, predict = (judge_times(before[step], after[step], limits, n_cases) for step in before)
    found: list[tuple[ChangeVerdict, str]] = [
        ("fails", finding) for finding in _lost_parity(old, new)
    ]
    if old.test_score and not new.test_score:
        found.append(("fails", f"no longer gives {new.metric.in_words}: {new.why_no_score}"))
    if min(len(old.trials), len(new.trials)) < MIN_REPEATS:
        found.append(("too few", ""))
    else:
        metric = new.metric if old.test_score and new.test_score else ACCURACY
        scores = judge_scores(partial(new.gain_over, old), metric, n_cases)
        fell = scores.loss_in_words
        if scores.verdict == "undecided":
            fell += ", but chance could explain that: run both again with more repeats"
        found += [
            (scores.verdict, fell),
            (fit.verdict, f"fit takes {_longer(fit)}"),
            (predict.verdict, f"predict takes {_longer(predict)}"),
        ]
    findings = [finding for verdict, finding in found if verdict in (*REGRESSIONS, "undecided")]
    verdict = min((verdict for verdict, _ in found), key=get_args(ChangeVerdict).index)
    return Change(new, old, new, verdict, findings, fit, predict)


def _longer(change: TimeChange) -> str:
    longer = f"{change.ratio.value - 1:.0%} longer"
    if change.doubt:
        return f"{longer}, but {change.doubt}"
    bounds = " to ".join(f"{bound - 1:+.0%}" for bound in change.ratio.interval or ())
    return f"{longer} ({bounds})"


def _machine_notices(old: Record, new: Record) -> Iterator[str]:
    before, after = old.info.environment, new.info.environment
    differences = [
        f"{key} {before.get(key)} -> {after.get(key)}"
        for key in _MACHINE
        if before.get(key) != after.get(key)
    ]
    if differences:
        yield f"The machines differ, so times may too: {'; '.join(differences)}."
    old_versions, new_versions = (
        {"python": machine.get("python"), **machine.get("versions", {})}
        for machine in (before, after)
    )
    upgrades = [
        f"{name} {version} -> {new_versions[name]}"
        for name, version in old_versions.items()
        if new_versions.get(name, version) != version
    ]
    if upgrades:
        yield f"Versions differ: {', '.join(upgrades)}."


def _case_notices(matches: dict[Row, Row]) -> Iterator[str]:
    affected: dict[str, list[str]] = defaultdict(list)
    for old, new in matches.items():
        before, after = (
            {"threads": row.case.threads, "seed": row.case.seed, **row.case.params}
            for row in (old, new)
        )
        for key in before | after:
            if before.get(key) != after.get(key):
                affected[f"{key} went from {before.get(key)} to {after.get(key)}"].append(new.name)
        for side, row in (("old", old), ("new", new)):
            if row.noise:
                affected[f"The {side} run was noisy"].append(new.name)
        if old.status == new.status == "ok" and not old.test_score:
            lack = f"The old run has no {old.metric.in_words} ({old.why_no_score})"
            affected[f"{lack}, so accuracy is judged"].append(new.name)
    for notice, names in affected.items():
        everywhere = len(names) == len(matches) > 1
        yield f"{notice} in {'every case' if everywhere else ', '.join(names)}."
