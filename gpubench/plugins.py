"""Named classes of one kind: our own, and those that other packages add as entry points."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from gpubench.errors import UnavailableError

Plugin = TypeVar("Plugin")


def targets(group: str, built_in: Mapping[str, str]) -> dict[str, str]:
    """`module:Class` by name, ours first."""
    # A plug-in cannot take over a built-in name, or a row would not name what really ran.
    added = {entry.name: entry.value for entry in entry_points(group=group)}
    return {**built_in, **{name: added[name] for name in sorted(added.keys() - built_in.keys())}}


def instance(kind: str, name: str, target: str, base: type[Plugin]) -> Plugin:
    about = f"{kind} {name!r} ({target})"
    try:
        made = EntryPoint(name, target, "").load()()
    except Exception as error:
        raise UnavailableError(f"{about} does not load: {type(error).__name__}: {error}") from error
    if not isinstance(made, base):
        raise UnavailableError(f"{about} must be a subclass of {base.__module__}.{base.__name__}.")
    return made
