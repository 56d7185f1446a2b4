"""Planning: from what was asked for to a list of jobs. All bad input is refused here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpubench import devices
from gpubench.backends import registry
from gpubench.backends.base import Backend
from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, UnavailableError, unknown
from gpubench.harness import parameters, suitability
from gpubench.harness.jobs import MAX_REPEATS, Job, require_integer
from gpubench.recipes import RECIPES, Recipe
from gpubench.results.schema import Case
from gpubench.results.store import as_json

DEFAULT_MODELS = ("svm", "rf", "bp", "cnn")
MAX_THREADS = 1024
_MAX_SEED = 2**31 - 1 - MAX_REPEATS
_GPU_PEERS = ("torch", "cuml")


@dataclass(frozen=True)
class OwnModel:
    """A model that comes with the one back end that runs it, whichever others are chosen."""

    recipe: Recipe
    backend: Backend


@dataclass(frozen=True)
class Selection:
    """Models x back ends x devices x training sizes."""

    models: Sequence[str | OwnModel] = DEFAULT_MODELS
    backends: Sequence[str] | None = None
    """Names, or `all`. None is `native`, and on a GPU also the peers that run there."""
    devices: Sequence[str] = ("auto",)
    train_sizes: Sequence[int] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    """As {"svm.C": 10}."""
    threads: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class _Placement:
    backend: Backend
    device: str
    skip: str | None


@dataclass(frozen=True)
class _Choice:
    recipe: Recipe
    variant: str
    placements: Sequence[_Placement]


def check(selection: Selection) -> None:
    """Refuse what can be refused without the data, which may take long to read."""
    _choices(selection)


def plan(selection: Selection, data: Dataset) -> list[Job]:
    """A job for each case, in the order that they run. One that cannot run says why."""
    choices = _choices(selection)
    threads = int(selection.threads or devices.usable_cores())
    jobs = []
    for size in _train_sizes(selection, data):
        for choice in choices:
            recipe, params = choice.recipe, dict(choice.recipe.params)
            if recipe.family == "cnn":
                params["image_shape"] = data.image_shape
            for place in choice.placements:
                case = Case(
                    model=recipe.name,
                    family=recipe.family,
                    backend=place.backend.name,
                    device=place.device,
                    dataset=data.name,
                    n_train=round((size or len(data.y_train)) * recipe.train_fraction),
                    threads=threads,
                    seed=int(selection.seed),
                    params=as_json(params),
                    variant=choice.variant,
                )
                job = Job(case, place.backend, size)
                jobs.append(replace(job, skip=suitability.unsuited(job, data) or place.skip))
    return jobs


def require_work(jobs: Sequence[Job]) -> None:
    if all(job.skip for job in jobs):
        reasons = dict.fromkeys(f"{job.case.model}: {job.skip}" for job in jobs)
        raise UnavailableError(f"Nothing can run. {'; '.join(reasons)}.")


def fallback_notice(asked: Sequence[str]) -> str | None:
    """The one line that says why `auto` came to mean the CPU alone."""
    if "auto" not in asked or _devices(asked) != ["cpu"]:
        return None
    return f"No GPU, so running on the CPU: {devices.unavailable('cuda')}."


def recipe_named(name: str) -> Recipe:
    if not isinstance(name, str) or name not in RECIPES:
        raise unknown("model", str(name), RECIPES)
    return RECIPES[name]


def check_seed_and_threads(seed: int, threads: int | None) -> None:
    require_integer("seed", seed, 0, _MAX_SEED)
    if threads is not None:
        require_integer("threads", threads, 1, MAX_THREADS)


def _choices(selection: Selection) -> list[_Choice]:
    check_seed_and_threads(selection.seed, selection.threads)
    for kind in ("models", "backends", "devices", "train_sizes"):
        if (given := getattr(selection, kind)) is not None and not len(given):
            raise InputError(f"The list of {kind.replace('_', ' ')} is empty.")
    models = selection.models
    recipes = [m.recipe if isinstance(m, OwnModel) else recipe_named(m) for m in models]
    chosen = _devices(selection.devices)
    candidates = list(_candidates(selection, chosen))
    changes = parameters.changes_by_model(recipes, selection.params)
    return [
        _Choice(
            parameters.changed(recipe, changes[recipe.name]),
            parameters.variant(changes[recipe.name]),
            _placements(
                recipe.family,
                [(model.backend, d) for d in chosen] if isinstance(model, OwnModel) else candidates,
            ),
        )
        for model, recipe in zip(models, recipes, strict=True)
    ]


def _devices(asked: Sequence[str]) -> list[str]:
    chosen = []
    for device in asked:
        if device == "auto":
            chosen += [name for name in devices.DEVICES if not devices.unavailable(name)]
        elif device in devices.DEVICES:
            devices.require(device)
            chosen.append(device)
        else:
            raise unknown("device", device, ("auto", *devices.DEVICES))
    return list(dict.fromkeys(chosen))


def _candidates(selection: Selection, chosen: Sequence[str]) -> Iterator[tuple[Backend, str]]:
    if selection.backends is None:
        yield from ((registry.get("native"), device) for device in chosen)
        yield from ((registry.get(n), d) for n in _GPU_PEERS for d in chosen if d != "cpu")
        return
    for name in selection.backends:
        if name not in (valid := ["all", *registry.names()]):
            raise unknown("back end", name, valid)
        if name != "all":
            _require_usable(registry.get(name), chosen)
    names = registry.names() if "all" in selection.backends else dict.fromkeys(selection.backends)
    yield from ((registry.get(name), device) for name in names for device in chosen)


def _require_usable(backend: Backend, chosen: Sequence[str]) -> None:
    """A back end that was asked for by name must be able to run something."""
    offers = [(family, device) for family, offered in backend.devices.items() for device in offered]
    wanted = [offer for offer in offers if offer[1] in chosen]
    reasons = [registry.unavailable(backend, *offer) for offer in wanted or offers]
    if reasons and all(reasons):
        raise UnavailableError(f"Back end {backend.name!r} is not available: {reasons[0]}.")
    if not wanted:
        offered = " and ".join(dict.fromkeys(device for _, device in offers))
        raise UnavailableError(
            f"Back end {backend.name!r} runs on {offered}, not on {' or '.join(chosen)}. "
            "Leave it out, or use --device auto."
        )


def _placements(family: str, candidates: Sequence[tuple[Backend, str]]) -> list[_Placement]:
    """Where a family can run. If that is nowhere, one placement stays to say so in a row."""
    offered = [pair for pair in candidates if pair[1] in pair[0].devices.get(family, ())]
    return [
        _Placement(backend, device, registry.unavailable(backend, family, device))
        for backend, device in offered or candidates[:1]
    ]


def _train_sizes(selection: Selection, data: Dataset) -> list[int | None]:
    if selection.train_sizes is None:
        return [None]
    rows, classes = len(data.y_train), len(np.unique(data.y_train))
    for size in selection.train_sizes:
        require_integer(f"A training size for {data.name}", size, classes, rows)
    return [None if size == rows else int(size) for size in dict.fromkeys(selection.train_sizes)]
