"""Back ends by name. Each adapter's module is imported when it is first asked for.

Other packages add theirs through the entry point group `gpubench.backends`, as
`name = "module:BackendSubclass"`.
"""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from gpubench import devices
from gpubench.backends.base import Backend
from gpubench.errors import UnavailableError, unknown

ENTRY_POINT_GROUP = "gpubench.backends"

_BUILT_IN = {
    "native": "gpubench.backends.native:NativeBackend",
    "sklearn": "gpubench.backends.sklearn:SklearnBackend",
    "sklearnex": "gpubench.backends.sklearnex:SklearnexBackend",
    "torch": "gpubench.backends.torch:TorchBackend",
    "cuml": "gpubench.backends.cuml:CumlBackend",
}


def names() -> list[str]:
    """Every back end, installed or not: ours first."""
    return list(_targets())


@cache
def get(name: str) -> Backend:
    """The back end called `name`. This does not import its library."""
    if name not in _targets():
        raise unknown("back end", name, names())
    target = _targets()[name]
    try:
        backend = EntryPoint(name, target, ENTRY_POINT_GROUP).load()()
    except Exception as error:
        raise UnavailableError(
            f"Back end {name!r} ({target}) does not load: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(backend, Backend):
        raise UnavailableError(
            f"Back end {name!r} ({target}) must be a subclass of gpubench.backends.base.Backend."
        )
    backend.name = name
    return backend


def unavailable(backend: Backend, family: str, device: str) -> str | None:
    """Why `backend` cannot run a model of `family` on `device` here, or None where it can."""
    if family not in backend.devices:
        return f"{backend.name} has no {family} model; it has {', '.join(backend.devices)}"
    if device not in backend.devices[family]:
        supported = " and ".join(backend.devices[family])
        return f"{backend.name} runs {family} on {supported}, not on {device}"
    return devices.unavailable(device) or backend.unavailable(family, device)


@cache
def _targets() -> dict[str, str]:
    # A plug-in cannot take over a built-in name, or a row would not name what really ran.
    added = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return _BUILT_IN | {name: added[name] for name in sorted(added.keys() - _BUILT_IN.keys())}
