"""`choose`: a run with folds, tuning and every family that suits the data."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpubench.analysis.choice import CHOOSING
from gpubench.analysis.chosen_metric import metric_of
from gpubench.analysis.metrics import BALANCED_ACCURACY, ROC_AUC
from gpubench.api import saving
from gpubench.api.execution import Results, call_text, check_folder, execute
from gpubench.backends import registry
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.execute import site
from gpubench.families import registry as families
from gpubench.plan import cases, spec, suites
from gpubench.plan.spec import Variant
from gpubench.results.schema import METRIC_SETTING

FOLDS = 5
CANDIDATES = 12
BUDGET_SECONDS = 180


def read(asked: Mapping[str, Any]) -> spec.RunSpec:
    """Refuses bad usage before any data is read."""
    options = _of_the_run(asked)
    run = spec.read(options, _with_defaults(options))
    metric_of(run.settings)
    assert run.tuning is not None
    return replace(run, tuning=replace(run.tuning, budget=asked.get("budget", BUDGET_SECONDS)))


def _of_the_run(asked: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in asked.items() if name not in ("save", "budget")}


def choose_for_one(asked: Mapping[str, Any]) -> Results:
    """`asked` are the options that were given, for one data set."""
    options = _of_the_run(asked)
    target = Path(asked["save"]).expanduser() if "save" in asked else None
    check_folder(options)
    if target:
        saving.check_target(target)
    run = read(asked)
    data = site.loaded(run)
    usual = ROC_AUC if len(np.unique(data.y_train)) == 2 else BALANCED_ACCURACY
    variants = run.variants if "models" in options else _suited(run.variants, data)
    run = replace(
        run,
        variants=list(map(_with_rivals, variants)),
        source=data,
        data_options={},
        settings={METRIC_SETTING: usual.name, **run.settings, CHOOSING: True},
    )
    results = execute(run, options, lambda data: call_text("gpubench.choose", asked, data))
    if target and results.choice:
        saving.save(results.choice.best, run, data, target)
        if not asked.get("quiet"):
            print(f"The best model, fitted on all rows, is in {target}", file=sys.stderr)
    return results


def _with_defaults(options: Mapping[str, Any]) -> suites.Suite:
    """As a suite, which the options overrule."""
    defaults: dict[str, Any] = {"tune": CANDIDATES}
    if not isinstance(data := options.get("data"), Dataset):
        defaults["folds"] = FOLDS
    elif not data.other_folds:
        raise InputError(
            f"choose needs folds: give the data's source, or load(..., folds={FOLDS})."
        )
    known = families.catalogue().families.values()
    models = [next(iter(family.recipes)) for family in known if family.recipes]
    return suites.Suite(defaults, [{"models": models}])


def _suited(variants: Sequence[Variant], data: Dataset) -> list[Variant]:
    shape = cases.shape_of(data)
    return [v for v in variants if not v.model.recipe.family.unsuited(v.model.recipe.params, shape)]


def _with_rivals(variant: Variant) -> Variant:
    """Where we have no engine, which library is fastest depends on the data, so all are timed."""
    family = variant.model.recipe.family
    if (
        variant.axes.backends
        or variant.model.backend
        or registry.default_for(family).name == "native"
    ):
        return variant
    return replace(variant, axes=replace(variant.axes, backends=["all"]))
