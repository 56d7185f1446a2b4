"""On which back ends and devices a model runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpubench import devices
from gpubench.backends import registry
from gpubench.backends.base import Backend
from gpubench.errors import UnavailableError, unknown
from gpubench.families.base import Family
from gpubench.plan.spec import Variant


@dataclass(frozen=True)
class Placement:
    backend: Backend
    device: str
    skip: str | None


def placements(variant: Variant) -> list[Placement]:
    """Where it can run. If that is nowhere, one placement stays to say so in a row."""
    family, chosen = variant.model.recipe.family, _devices(variant.axes.device)
    names = variant.axes.backends
    named = None if names is None else _named(names, variant.axes.only_by_name, chosen)
    backends = [variant.model.backend] if variant.model.backend else named
    candidates = [(b, d) for b in backends for d in chosen] if backends else _usual(family, chosen)
    offered = [pair for pair in candidates if pair[1] in pair[0].devices.get(family.name, ())]
    return [
        Placement(backend, device, registry.unavailable(backend, family.name, device))
        for backend, device in offered or candidates[:1]
    ]


def fallback_notice(asked: Sequence[str]) -> str | None:
    """The one line that says why `auto` came to mean the CPU alone."""
    if "auto" not in asked or _devices(asked) != ["cpu"]:
        return None
    return f"No GPU, so running on the CPU: {devices.unavailable('cuda')}."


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


def _usual(family: Family, chosen: Sequence[str]) -> list[tuple[Backend, str]]:
    """The family's default back end on each device, and on a GPU also the usual peers."""
    default, gpus = registry.default_for(family), [name for name in chosen if name != "cpu"]
    peers = [peer for peer in registry.built_in() if peer.is_gpu_peer and peer is not default]
    return [(default, device) for device in chosen] + [(p, gpu) for p in peers for gpu in gpus]


def _named(
    names: Sequence[str], only_by_name: Sequence[str], chosen: Sequence[str]
) -> list[Backend]:
    for name in names:
        if name not in (valid := ["all", *registry.names()]):
            raise unknown("back end", name, valid)
        if name != "all":
            _require_usable(registry.get(name), chosen)
    every = [name for name in registry.names() if name in names or name not in only_by_name]
    return list(map(registry.get, every if "all" in names else dict.fromkeys(names)))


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
