"""From the description of a run and its data to a job for each case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.errors import UnavailableError
from gpubench.families.base import DataShape
from gpubench.plan import models, parameters
from gpubench.plan.jobs import Job, require_integer
from gpubench.plan.placements import placements
from gpubench.plan.spec import Variant
from gpubench.results.schema import Case
from gpubench.results.store import as_json


def check(variants: Sequence[Variant]) -> None:
    """Refuse what can be refused without the data, which may take long to read."""
    for variant in variants:
        placements(variant)


def for_data(variants: Sequence[Variant], data: Dataset) -> list[Variant]:
    shape, classes = shape_of(data), np.unique(data.y_train).tolist()
    return [
        replace(v, model=models.for_data(v.model, v.changes, shape, classes, data.is_encoded))
        for v in variants
    ]


def jobs(variants: Sequence[Variant], cores: int, data: Dataset) -> list[Job]:
    """In the order that they run, and each case once. One that cannot run says why."""
    shape = shape_of(data)
    found = (job for variant in variants for job in _jobs_of(variant, cores, data, shape))
    return list({job.case.key: job for job in found}.values())


def require_work(planned: Sequence[Job]) -> None:
    if all(job.skip for job in planned):
        reasons = dict.fromkeys(f"{job.case.model}: {job.skip}" for job in planned)
        raise UnavailableError(f"Nothing can run. {'; '.join(reasons)}.")


def shape_of(data: Dataset) -> DataShape:
    return DataShape(data.x_train.shape[1], len(np.unique(data.y_train)), data.image_shape)


def _jobs_of(variant: Variant, cores: int, data: Dataset, shape: DataShape) -> Iterator[Job]:
    recipe, axes, rows = variant.model.recipe, variant.axes, len(data.y_train)
    fewest = min(len(fold.y_train) for fold in data.folds)
    for size in axes.train_sizes:
        if size is not None:
            require_integer(f"A training size for {data.name}", size, shape.n_classes, fewest)
    unsuited = recipe.family.unsuited(recipe.params, shape)
    for threads, seed, size, place in product(
        axes.threads, axes.seed, axes.train_sizes, placements(variant)
    ):
        case = Case(
            model=recipe.name,
            family=recipe.family.name,
            backend=place.backend.name,
            device=place.device,
            dataset=data.name,
            n_train=round((size or rows) * recipe.train_fraction),
            threads=int(threads or cores),
            seed=int(seed),
            params=as_json(recipe.params),
            variant=parameters.label(variant.changes),
        )
        form = place.backend.form or recipe.family.form
        subset = None if size is None or (size == rows and not data.other_folds) else int(size)
        categorical = [fold.categorical(form) for fold in data.folds]
        job = Job(case, place.backend, subset, form=form, categorical=categorical)
        yield replace(job, skip=unsuited or _lost_class(job, data) or place.skip)


def _lost_class(job: Job, data: Dataset) -> str | None:
    """A recipe that trains on a leading share of the rows may miss a class."""
    if job.case.n_train < (job.train_size or len(data.y_train)):
        seen = data.y_train[job.training_rows(data.y_train)]
        if len(lost := np.setdiff1d(data.y_train, seen)):
            return f"it trains on the first {len(seen):,} rows, which lack the class {lost[0]}"
    return None
