"""Which models are tuned, on which back end, and with which settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpubench.backends import registry
from gpubench.data.dataset import Dataset
from gpubench.families import registry as families
from gpubench.plan import parameters
from gpubench.plan.jobs import Job
from gpubench.plan.spec import Variant
from gpubench.results.store import as_json

TUNED = "tuned"
"""Ends the `variant` of a tuned case, so that it is never taken for the plain recipe."""
_SPREAD_ROWS = 2000
_DRAWS_PER_CANDIDATE = 20


def marked(jobs: Sequence[Job], variants: Sequence[Variant], data: Dataset) -> list[Job]:
    """`jobs`, of which those that have a search space are marked for tuning."""
    fixed = {(v.model.recipe.name, parameters.label(v.changes)): list(v.changes) for v in variants}
    spread = spread_of(data)

    def mark(job: Job) -> Job:
        case = job.case
        if families.family(case.family).search_space(spread) is None:
            return job
        variant = ", ".join(filter(None, [case.variant, TUNED]))
        return replace(
            job, case=replace(case, variant=variant), fixed=fixed[case.model, case.variant]
        )

    return list(map(mark, jobs))


def spread_of(data: Dataset) -> float:
    """The sum of the features' variances, as a power of two: only its size matters."""
    x = data.x_train[:: 1 + len(data.x_train) // _SPREAD_ROWS]
    return float(2.0 ** round(math.log2(x.var(axis=0, dtype=np.float64).sum() or 1)))


def on_quickest(jobs: Sequence[Job]) -> Job:
    """The job that searches for a group: on its GPU if it has one, and whatever its back ends."""
    job = jobs[0]
    family = families.family(job.case.family)
    for device in sorted({each.case.device for each in jobs}, key=lambda name: name == "cpu"):
        for name in (*family.quickest, family.reference):
            backend = registry.get(name)
            if not registry.unavailable(backend, family.name, device):
                return replace(
                    job, backend=backend, case=replace(job.case, backend=name, device=device)
                )
    return job


def candidates(job: Job, count: int, spread: float, by_class: bool) -> list[Mapping[str, Any]]:
    """Up to `count` different settings, drawn by the job's seed. The family's usual one is first.

    `by_class` says that the metric counts each class the same, by the predicted labels.
    """
    from sklearn.model_selection import ParameterSampler

    space = families.family(job.case.family).search_space(spread)
    assert space is not None and job.fixed is not None
    start, ranges = dict(space.start), dict(space.ranges)
    if by_class and space.weighs_classes:
        start["class_weight"], ranges["class_weight"] = "balanced", ["balanced", None]
    for name in job.fixed:
        start.pop(name, None)
        ranges.pop(name, None)
    sizes = [
        len(values) if isinstance(values, Sequence) else math.inf for values in ranges.values()
    ]
    draws = int(min(_DRAWS_PER_CANDIDATE * count, math.prod(sizes)))
    found: dict[str, Mapping[str, Any]] = {}
    for drawn in (start, *ParameterSampler(ranges, draws, random_state=job.case.seed)):
        changes = as_json(start | drawn)
        found.setdefault(parameters.label({**job.case.params, **changes}), changes)
    return list(found.values())[:count]
