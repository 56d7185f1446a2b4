"""From the options of a run to those of each of its data sets."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpubench.data.dataset import Dataset
from gpubench.data.readers.arrays import ARRAY_NAMES, label_vector
from gpubench.data.sources import Frame, NamedSource, public_name, source_name
from gpubench.errors import InputError
from gpubench.plan import suites

_WHOLE = (str, os.PathLike, Dataset)
"""Types that stand for a whole data set, and never for one of its arrays."""


@dataclass(frozen=True)
class DataRun:
    """One data set of a run."""

    name: str
    """What its results call it. No other data set of the run has the same."""
    options: Mapping[str, Any]
    """Those of a run on this data set alone."""


def each(options: Mapping[str, Any]) -> list[DataRun]:
    """In the order given. `options` win over the keys of a suite's `[[data]]` tables."""
    # Every data set reads the options again, which would find a generator exhausted.
    shared = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
    suite = suites.read(Path(options["suite"])) if "suite" in options else suites.Suite()
    if "data" in shared:
        tables = _tables(shared.pop("data"))
    else:
        tables = list(suite.data_tables) or [{"data": suite.options.get("data", "mnist")}]
    labels = _for_each("label", shared.pop("label", None), len(tables))
    tests = _for_each("test_data", shared.pop("test_data", None), len(tables))
    runs = []
    for table, name, label, test in zip(tables, _names(tables), labels, tests, strict=True):
        own = {key: value for key, value in table.items() if key != "name"}
        own |= {"data": _renamed(own["data"], name)} | shared | label | test
        runs.append(DataRun(name, own))
    return runs


def _tables(data: object) -> list[Mapping[str, Any]]:
    """`data` in the form of a suite's `[[data]]` tables."""
    if isinstance(data, list | tuple) and not data:
        raise InputError("The list of data sets is empty.")
    if isinstance(data, Mapping) and _names_data_sets(data):
        return [{"data": source, "name": str(name)} for name, source in data.items()]
    return [{"data": source} for source in _listed(data)]


def _listed(data: object) -> Sequence[object]:
    """A list may also be the arrays of one data set, as `[X, y]`, and then it stays whole."""
    if not isinstance(data, list | tuple):
        return [data]
    if any(isinstance(item, _WHOLE) for item in data):
        return data
    frames = [item for item in data if isinstance(item, Frame)]
    if not frames or len(frames) < len(data):
        return [data]
    # Each form of one data set has two or four items, and ends with labels.
    return [data] if len(frames) in (2, 4) and _holds_labels(frames[-1]) else frames


def _holds_labels(frame: Any) -> bool:
    try:
        # The first rows tell a table from one-hot labels, without a copy of all of it.
        label_vector(getattr(frame, "iloc", frame)[:100], "the data frame")
    except (ValueError, TypeError):
        return False
    return True


def _names_data_sets(data: Mapping[Any, object]) -> bool:
    """A mapping may also name the arrays of one data set, as `{"X": X, "y": y}`."""
    if data and all(isinstance(value, _WHOLE) for value in data.values()):
        return True
    are_sources = all(isinstance(v, (*_WHOLE, Frame, tuple)) for v in data.values())
    return bool(data) and are_sources and ARRAY_NAMES.isdisjoint(str(key).lower() for key in data)


def _for_each(name: str, given: Any, count: int) -> list[dict[str, Any]]:
    """An option that is given once, or once for each data set. There, None or "" leaves it out."""
    is_list = isinstance(given, list | tuple)
    values = given if is_list and name == "label" else _listed(given)
    if len(values) not in (1, count):
        raise InputError(
            f"--{name.replace('_', '-')} is given {len(values)} times for {count} data "
            f"{'set' if count == 1 else 'sets'}. Give it once, or once for each --data."
        )
    if len(values) == 1:
        return [{} if values[0] is None else {name: values[0]}] * count
    return [{} if v is None or (isinstance(v, str) and not v) else {name: v} for v in values]


def _names(tables: Sequence[Mapping[str, Any]]) -> list[str]:
    """Equal file names are told apart by their folders' names, and what is left by a number."""
    own = [table.get("name") or _own_name(table["data"]) for table in tables]
    counts = Counter(own)
    longer = [
        name if counts[name] == 1 or "name" in table else _with_folder(table["data"], name)
        for table, name in zip(tables, own, strict=True)
    ]
    names: list[str] = []
    for name, long in zip(own, longer, strict=True):
        chosen = stem = long if longer.count(long) < counts[name] else name
        number = 1
        while chosen in names:
            number += 1
            chosen = f"{stem} ({number})"
        names.append(chosen)
    return names


def _own_name(source: object) -> str:
    if isinstance(source, Dataset):
        return source.name
    try:
        return source_name(source)
    except (RuntimeError, OSError, ValueError):  # No valid path, which reading it will explain.
        return Path(str(source)).name


def _with_folder(source: object, name: str) -> str:
    if not isinstance(source, str | os.PathLike) or public_name(source):
        return name
    # Unlike Path's, these functions never raise.
    folder = Path(os.path.abspath(os.path.expanduser(source))).parent  # noqa: PTH100, PTH111
    is_home = folder == Path(os.path.expanduser("~"))  # noqa: PTH111 - Its name is the user's.
    return name if is_home else f"{folder.name}/{name}"


def _renamed(source: object, name: str) -> object:
    if name == _own_name(source):
        return source
    if not isinstance(source, Dataset):
        return NamedSource(name, source)
    old = f"{source.name}: "
    notes = [f"{name}: {n.removeprefix(old)}" if n.startswith(old) else n for n in source.notes]
    return replace(source, name=name, notes=tuple(notes))
