"""The one description of a run, whether it came from the command, from keywords or from a suite."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, unknown
from gpubench.plan import models, parameters, suites
from gpubench.plan.jobs import Method, check_seed_and_threads, require_integer
from gpubench.plan.models import ChosenModel
from gpubench.plan.options import of_part
from gpubench.protocol import Estimator
from gpubench.results.schema import METRIC_SETTING

DEFAULT_MODELS = ("svm", "rf", "bp", "cnn")
MAX_CANDIDATES = 1000
MAX_GROUPS = 10_000
"""Combinations of model, parameters, training size, threads and seed."""


@dataclass(frozen=True)
class Axes:
    """The values of each option that a model is run with. Its cases are their product."""

    backends: Sequence[str] | None = None
    """Names, or `all`. None leaves the choice to the model's family and the devices."""
    device: Sequence[str] = ("auto",)
    train_sizes: Sequence[int | None] = (None,)
    threads: Sequence[int | None] = (None,)
    seed: Sequence[int] = (0,)
    only_by_name: Sequence[str] = ()
    """Back ends that `all` leaves out."""


@dataclass(frozen=True)
class Variant:
    """A model with one choice of its parameters."""

    model: ChosenModel
    changes: Mapping[str, Any]
    axes: Axes


@dataclass(frozen=True)
class Tuning:
    candidates: int
    """Settings to try for each model, in each fold."""
    budget: float | None = None
    """Seconds for the whole run. To keep to them, it may search on fewer rows or drop a model."""

    def __post_init__(self) -> None:
        require_integer("tune", self.candidates, 1, MAX_CANDIDATES)
        if self.budget is not None and not self.budget > 0:
            raise InputError(f"The budget must be seconds above 0, not {self.budget!r}.")


@dataclass(frozen=True)
class RunSpec:
    variants: Sequence[Variant]
    method: Method
    source: object
    """A data set, or what `load` reads with the `data_options`."""
    data_options: Mapping[str, Any]
    thumbnails: bool
    tuning: Tuning | None = None
    warn_untuned: bool = True
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Stored with the results, by a caller whose report needs them."""


def read(options: Mapping[str, Any], suite: suites.Suite | None = None) -> RunSpec:
    """`options` are those that were given. They win over the suite's."""
    if suite is None:
        suite = suites.read(Path(options["suite"])) if "suite" in options else suites.Suite()
    merged = {**suite.options, **options}
    source, data_options = merged.get("data", "mnist"), of_part("data", merged)
    if isinstance(source, Dataset) and data_options:
        raise InputError(f"The data is loaded already: give {min(data_options)} to gpubench.load.")
    has_folds = "folds" in merged or (isinstance(source, Dataset) and source.other_folds)
    # Folds give several fits to time, and an interval that covers the luck of the seed.
    method = Method(**({"repeats": 1} if has_folds else {}) | of_part("method", merged))
    tuning = Tuning(merged["tune"]) if "tune" in merged else None
    axes = {name: _listed(name, value) for name, value in of_part("grid", options).items()}
    variants = _variants(suite.grids, axes, options.get("params", {}))
    settings = {METRIC_SETTING: merged["metric"]} if "metric" in merged else {}
    thumbnails = merged.get("thumbnails", False)
    return RunSpec(variants, method, source, data_options, thumbnails, tuning, settings=settings)


def _listed(name: str, given: Any) -> Any:
    if isinstance(given, str):
        return [item.strip() for item in given.split(",")]
    # A pipeline and a torch Sequential are one model, though they can be iterated.
    if isinstance(given, Estimator) or callable(given) or not isinstance(given, Iterable):
        return [given]
    values = given if isinstance(given, Mapping) else list(given)
    if not values:
        raise InputError(f"The list of {name.replace('_', ' ')} is empty.")
    return values


def _variants(
    grids: Sequence[suites.SuiteGrid], given: Mapping[str, Any], params: Mapping[str, Any]
) -> list[Variant]:
    """Every point of every grid. The axes `given`, and `params`, replace the suite's own."""
    merged = [{"models": DEFAULT_MODELS, "params": {}, **grid, **given} for grid in grids]
    fixed = {key: [value] for key, value in params.items()}
    sweeps = []
    for grid, own in zip(merged, _models_of(merged), strict=True):
        swept, recipes = {**grid["params"], **fixed}, [model.recipe for model in own]
        axes = Axes(**{name: grid[name] for name in grid.keys() - {"models", "params"}})
        for seed, threads in product(axes.seed, axes.threads):
            check_seed_and_threads(seed, threads)
        sweeps += [(m, parameters.meant_for(m.recipe, recipes, swept), axes) for m in own]

    names = list(dict.fromkeys(model.recipe.name for model, _, _ in sweeps))
    used = {key for _, swept, _ in sweeps for key in swept}
    for key in params.keys() - used:
        raise parameters.for_no_model(key, names)
    # With other models on the command line, the suite's parameters may have no model left.
    promised = {key for grid in merged for key in grid["params"] if "models" not in given}
    for key in sorted(promised - used):
        if (owner := key.rpartition(".")[0]) in names:
            raise InputError(f"params.{key} stands in a grid whose models lack {owner!r}.")
        raise InputError(f"params.{key}: {unknown('model', owner, names)}")
    _check_size(sweeps)
    return [variant for sweep in sweeps for variant in _points(*sweep)]


def _models_of(grids: Sequence[suites.SuiteGrid]) -> list[list[ChosenModel]]:
    """Resolved together, so that two models of one name are told apart across grids."""
    if isinstance(grids[0]["models"], Mapping):
        return [models.resolve(grids[0]["models"])] * len(grids)

    def identity(model: object) -> object:
        return model if isinstance(model, str) else id(model)

    asked = {identity(model): model for grid in grids for model in grid["models"]}
    loaded = dict(zip(asked, models.resolve(list(asked.values())), strict=True))
    return [[loaded[identity(model)] for model in grid["models"]] for grid in grids]


def _points(
    model: ChosenModel, swept: Mapping[str, Sequence[Any]], axes: Axes
) -> Iterator[Variant]:
    for values in product(*swept.values()):
        changes = parameters.by_name(dict(zip(swept, values, strict=True)))
        yield Variant(
            replace(model, recipe=parameters.changed(model.recipe, changes)), changes, axes
        )


def _check_size(sweeps: Sequence[tuple[ChosenModel, Mapping[str, Sequence[Any]], Axes]]) -> None:
    groups = sum(
        math.prod(map(len, [axes.train_sizes, axes.threads, axes.seed, *swept.values()]))
        for _, swept, axes in sweeps
    )
    if groups > MAX_GROUPS:
        raise InputError(
            f"The grid has {groups:,} combinations of model, parameters, training size, threads "
            f"and seed; the limit is {MAX_GROUPS:,}. Split the suite."
        )
