"""What the commands do, from Python: wires data, planning and execution together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpubench import devices
from gpubench.api.execution import Folder, Results, check_folder, execute, list_cases
from gpubench.backends import registry
from gpubench.backends.base import ModelSpec
from gpubench.data.loading import load
from gpubench.data.subsets import subset
from gpubench.errors import UnavailableError
from gpubench.harness import parameters, plan, request
from gpubench.harness.jobs import Method
from gpubench.paper import study
from gpubench.paper.published import ENTRIES
from gpubench.protocol import Estimator
from gpubench.results.store import as_json

__all__ = ["Results", "execute", "load", "make", "paper", "run"]

_NOT_REPEATED = ("dry_run", "out", "resume", "quiet", "command")


def make(
    model: str,
    backend: str = "native",
    device: str = "cpu",
    *,
    seed: int = 0,
    threads: int | None = None,
    image_shape: tuple[int, ...] | None = None,
    **params: Any,
) -> Estimator:
    """An unfitted estimator for a recipe, from any back end. `params` change the recipe.

    With `device="auto"` it is on the GPU if this back end can use one here, or else on the CPU.
    """
    recipe, adapter = parameters.changed(plan.recipe_named(model), params), registry.get(backend)
    plan.check_seed_and_threads(seed, threads)
    if device == "auto":
        usable = (d for d in ("cuda", "mps") if not registry.unavailable(adapter, recipe.family, d))
        device = next(usable, "cpu")
    devices.require(device)
    if reason := registry.unavailable(adapter, recipe.family, device):
        raise UnavailableError(f"Cannot make {model!r}: {reason}.")
    shape = {"image_shape": image_shape} if recipe.family == "cnn" else {}
    threads = threads or devices.usable_cores()
    return adapter.make(ModelSpec(recipe.family, {**recipe.params, **shape}, device, seed, threads))


def run(
    models: object = None,
    *,
    suite: Folder | None = None,
    data: object = None,
    test_data: object = None,
    label: str | int | None = None,
    drop: str | Sequence[str] | None = None,
    group: str | None = None,
    image_shape: str | Sequence[int] | None = None,
    scale: str | None = None,
    thumbnails: bool | None = None,
    backends: str | Sequence[str] | None = None,
    device: str | None = None,
    train_sizes: int | Sequence[int] | None = None,
    params: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    target_accuracy: float | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    out: Folder | None = None,
    resume: bool = False,
    quiet: bool = False,
    command: str | None = None,
) -> Results:
    """Measure each model on each back end and device, as `gpubench run` does.

    Args:
        models: Names of recipes, by default svm, rf, bp and cnn; and your own estimators, torch
            modules and factories, as objects or as `file.py:factory`. A mapping names them.
        suite: A TOML file of grids. The other arguments replace its keys.
        data: What `load` returned, or anything that it reads. By default MNIST.
        test_data, label, drop, group, image_shape, scale, thumbnails: As for `load`.
        backends: Names, or `all`. By default `native`, and on a GPU cuml and torch too.
        device: `auto` (the default: the GPU, if there is one, and the CPU), `cpu`, `cuda` or `mps`.
        train_sizes: Fit on seeded, stratified, nested subsets of these sizes.
        params: Changes to the recipes, as `{"svm.C": 10}`.
        repeats: Trials of each case, by default 5. Repeat i uses the seed `seed + i`.
        threads: CPU threads of each case. By default all usable cores.
        timeout: Seconds after which a trial is given up, and its case with it.
        target_accuracy: Also record when each network first reaches this test accuracy.
        cluster: The address of a Dask scheduler, whose workers then run the cases.
        dry_run: Run and write nothing, and return each case as skipped.
        out: The results folder. By default a new one under gpubench-results.
        resume: Run only the trials that `out` still lacks.
        quiet: Print no progress.
        command: Stored as the way to repeat the run. By default this call.
    """
    arguments = {
        name: value
        for name, value in locals().items()
        if value is not None and name not in _NOT_REPEATED
    }
    asked = request.read(arguments)
    if not dry_run:
        check_folder(out, resume)
    with request.site(cluster) as site:
        planned = request.prepare(asked, site)
        command = command or _call_text("gpubench.run", request.shown(arguments, planned.data))
        if dry_run:
            return list_cases(planned, asked.method, command, quiet)
        return execute(
            planned.jobs,
            planned.data,
            asked.method,
            out=out,
            resume=resume,
            quiet=quiet,
            command=command,
            notices=planned.notices,
            executor=site.run,
            machine=planned.environment,
        )


def paper(
    *,
    quick: bool = False,
    full: bool = False,
    backends: str | Sequence[str] | None = None,
    device: str = "auto",
    repeats: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    timeout: float | None = None,
    target_accuracy: float | None = None,
    out: Folder | None = None,
    resume: bool = False,
    quiet: bool = False,
    command: str | None = None,
) -> Results:
    """Run the paper's six recipes on MNIST, as `gpubench paper` does.

    `quick` uses a small subset. `full` adds seeds, learning curves and, unless `backends` are
    given, all back ends. The other arguments are those of `run`.
    """
    given = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    if repeats is None:
        repeats = study.FULL_REPEATS if full else 1
    if backends is None and full:
        backends = "all"
    method = Method(repeats, timeout, scored_rows=None, target_accuracy=target_accuracy)
    chosen = None if backends is None else request.listed(backends)
    selection = plan.Selection(
        list(ENTRIES), chosen, request.listed(device), threads=threads, seed=seed
    )
    plan.check(selection)
    check_folder(out, resume)
    data = load("mnist")
    if quick:
        data = subset(data, study.QUICK_TRAIN_SIZE, study.QUICK_TEST_SIZE, seed)
        data = replace(data, notes=(study.subset_warning(len(data.y_train), len(data.y_test)),))
    if full:
        selection = replace(selection, train_sizes=study.curve_sizes(len(data.y_train)))
    return execute(
        plan.plan(selection, data),
        data,
        method,
        out=out,
        resume=resume,
        quiet=quiet,
        command=command or _call_text("gpubench.api.paper", given),
        notices=[plan.fallback_notice(selection.devices)],
        settings={study.SETTINGS_KEY: {"quick": quick, "full": full}},
    )


def _call_text(function: str, arguments: Mapping[str, Any]) -> str:
    given = (f"{name}={as_json(v)!r}" for name, v in arguments.items() if v is not None)
    return f"{function}({', '.join(given)})"
