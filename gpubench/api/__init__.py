"""What the commands do, from Python: wires data, planning and execution together."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from gpubench import devices
from gpubench.api import choosing
from gpubench.api.execution import Results, call_text, execute
from gpubench.api.several import SeveralResults, run_each
from gpubench.backends import registry
from gpubench.backends.base import ModelSpec
from gpubench.data.loading import load
from gpubench.data.subsets import subset
from gpubench.errors import InputError, UnavailableError
from gpubench.families import registry as families
from gpubench.paper import study
from gpubench.paper.published import ENTRIES
from gpubench.plan import datasets, parameters, spec
from gpubench.plan.jobs import check_seed_and_threads
from gpubench.plan.options import CHOOSE_OPTIONS, OPTIONS, PAPER_OPTIONS, Folder, RunOptions, given
from gpubench.plan.suites import Suite
from gpubench.protocol import Estimator

__all__ = ["Results", "SeveralResults", "choose", "load", "make", "paper", "run"]

Function = TypeVar("Function", bound=Callable[..., Any])


def make(
    model: str,
    backend: str | None = None,
    device: str = "cpu",
    *,
    seed: int = 0,
    threads: int | None = None,
    image_shape: tuple[int, ...] | None = None,
    **params: Any,
) -> Estimator:
    """An unfitted estimator for a recipe, from any back end. `params` change the recipe.

    The default back end is `native`, or the family's reference where we have no engine. With
    `device="auto"` it is on the GPU if this back end can use one here, or else on the CPU.
    """
    recipe = parameters.changed(families.recipe(model), params)
    family = recipe.family
    library = registry.default_for(family) if backend is None else registry.get(backend)
    check_seed_and_threads(seed, threads)
    if device == "auto":
        usable = (d for d in ("cuda", "mps") if not registry.unavailable(library, family.name, d))
        device = next(usable, "cpu")
    devices.require(device)
    if reason := registry.unavailable(library, family.name, device):
        raise UnavailableError(f"Cannot make {model!r}: {reason}.")
    settings = family.with_images(recipe.params, image_shape)
    threads = threads or devices.usable_cores()
    return library.make(ModelSpec(family.name, settings, device, seed, threads))


def _listing(names: Collection[str]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring, for `help`."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        rest = [name for name in names if name not in signature.parameters]
        own += [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None) for n in rest]
        function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {OPTIONS[name].about}" for name in rest)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:{lines}"
        return function

    return spell_out


@_listing(OPTIONS)
def run(models: object = None, **options: Unpack[RunOptions]) -> Results | SeveralResults[Results]:
    """Measure each model on each back end and device, as `gpubench run` does.

    `models` are names of recipes, by default svm, rf, bp and cnn; and your own estimators, torch
    modules and factories, as objects or as `file.py:factory`. A mapping names them. `data` may be
    what `load` returned, or anything that it reads; or several of those, in a list or by name in a
    mapping. `params` is as `{"svm.C": 10}`.
    """
    return run_each(given("run", {**options, "models": models}), _run_one)


def _run_one(asked: Mapping[str, Any]) -> Results:
    return execute(spec.read(asked), asked, lambda data: call_text("gpubench.run", asked, data))


@_listing(CHOOSE_OPTIONS)
def choose(
    data: object,
    models: object = None,
    *,
    save: Folder | None = None,
    budget: float | None = None,
    **options: Any,
) -> Results | SeveralResults[Results]:
    """Name the best model, library and device for `data`, as `gpubench choose` does.

    The result's `choice` is the answer. `save` is a file for the best model, fitted on all rows.
    `budget` is about how many seconds a data set may take. By default there are five folds, twelve
    settings of every family that suits the data, and `roc_auc` or `balanced_accuracy`.
    """
    asked = given("choose", {**options, "models": models}, CHOOSE_OPTIONS) | {"data": data}
    asked |= {name: v for name, v in (("save", save), ("budget", budget)) if v is not None}
    if save is not None and len(datasets.each(asked)) > 1:
        raise InputError("--save takes the model of one data set. Choose for each on its own.")
    return run_each(asked, choosing.choose_for_one, choosing.read)


@_listing(PAPER_OPTIONS)
def paper(*, quick: bool = False, full: bool = False, **options: Unpack[RunOptions]) -> Results:
    """Run the paper's six recipes on MNIST, as `gpubench paper` does.

    `quick` uses a small subset. `full` adds seeds, learning curves and, unless `backends` are
    given, all back ends. There is one repeat by default, and three with `full`.
    """
    asked, design = given("paper", options, PAPER_OPTIONS), {"quick": quick, "full": full}
    defaults = {"backends": "all", "repeats": study.FULL_REPEATS} if full else {"repeats": 1}
    chosen = {**defaults, **asked, "models": list(ENTRIES)}
    data = load("mnist")
    if quick:
        check_seed_and_threads(seed := asked.get("seed", 0), None)
        data = subset(data, study.QUICK_TRAIN_SIZE, study.QUICK_TEST_SIZE, seed)
        data = replace(data, notes=(study.subset_warning(len(data.y_train), len(data.y_test)),))
    # A grid for each size, so that all models finish the largest before any starts the next.
    sizes = study.curve_sizes(len(data.y_train)) if full else [len(data.y_train)]
    grids = [{"train_sizes": [n], "only_by_name": study.ONLY_BY_NAME} for n in sizes]
    run = spec.read({**chosen, "data": data}, Suite(grids=grids))
    run = replace(
        run,
        method=replace(run.method, scored_rows=None),
        settings={study.SETTINGS_KEY: design},
        warn_untuned=False,
    )
    return execute(run, asked, lambda data: call_text("gpubench.api.paper", design | asked, data))
