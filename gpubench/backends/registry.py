"""Back ends by name. Each adapter's module is imported when it is first asked for.

Other packages add theirs through the entry point group `gpubench.backends`, as
`name = "module:BackendSubclass"`.
"""

from functools import cache

from gpubench import devices, plugins
from gpubench.backends.base import Backend
from gpubench.errors import unknown
from gpubench.families.base import Family
from gpubench.families.registry import catalogue

_BUILT_IN = {
    "native": "gpubench.backends.native:NativeBackend",
    "sklearn": "gpubench.backends.sklearn:SklearnBackend",
    "sklearnex": "gpubench.backends.sklearnex:SklearnexBackend",
    "torch": "gpubench.backends.torch:TorchBackend",
    "torch-compile": "gpubench.backends.torch_compile:TorchCompileBackend",
    "jax": "gpubench.backends.jax:JaxBackend",
    "cuml": "gpubench.backends.cuml:CumlBackend",
    "lightgbm": "gpubench.backends.lightgbm:LightgbmBackend",
    "xgboost": "gpubench.backends.xgboost:XgboostBackend",
}


def names() -> list[str]:
    """Every back end, installed or not: ours first."""
    return list(_targets())


@cache
def get(name: str) -> Backend:
    """The back end called `name`. This does not import its library."""
    if name not in _targets():
        raise unknown("back end", name, names())
    backend = plugins.instance("Back end", name, _targets()[name], Backend)
    backend.name = name
    if backend.adapters:
        families = catalogue().families.values()
        brought = {f.name: f.adapters[name] for f in families if name in f.adapters}
        backend.adapters = {**backend.adapters, **brought}
    return backend


def built_in() -> list[Backend]:
    return [get(name) for name in _BUILT_IN]


def default_for(family: Family) -> Backend:
    """Our own engine if there is one, and else the family's reference."""
    return get("native" if family.name in get("native").devices else family.reference)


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
    return plugins.targets("gpubench.backends", _BUILT_IN)
