"""A run on several data sets: a results folder for each, and datasets.json, which lists them."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from gpubench.errors import InputError, StorageError
from gpubench.results import store
from gpubench.results.disk import write_whole
from gpubench.results.schema import FORMAT_VERSION, Record

NOT_STARTED = "The run stopped before it began."
_EXTENSIONS = re.compile(r"(\.[a-z]\w*){1,2}(?=( \(\d+\))?$)")
_FOLDER_NAME = re.compile(r"[\w-]+")
_MAX_NAME = 50


@dataclass(frozen=True)
class Member:
    name: str
    folder: str
    """The name of its results folder, inside the run's."""
    error: str | None = None
    """Why it could not be run."""


def members_named(names: Iterable[str]) -> list[Member]:
    """With folder names that are safe anywhere, and distinct even where case is ignored."""
    found: dict[str, Member] = {}
    for name in names:
        words = _FOLDER_NAME.findall(_EXTENSIONS.sub("", name.lower()))
        folder = stem = "-".join(words)[:_MAX_NAME].strip("-") or "data"
        number = 1
        while folder in found:
            number += 1
            folder = f"{stem}-{number}"
        found[folder] = Member(name, folder)
    return list(found.values())


def is_collection(folder: Path) -> bool:
    return os.path.isfile(folder / store.DATASETS_FILE)  # noqa: PTH113 - This one never raises.


def write(folder: Path, members: Sequence[Member]) -> None:
    content = {"format": FORMAT_VERSION, "datasets": [asdict(member) for member in members]}
    try:
        write_whole(folder / store.DATASETS_FILE, json.dumps(content, indent=1).encode("ascii"))
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}.") from error


def read(folder: Path) -> list[Member]:
    path = folder / store.DATASETS_FILE
    try:
        listed = json.loads(path.read_bytes())["datasets"]
        members = [Member(str(item["name"]), item["folder"], item["error"]) for item in listed]
        # A report writes a page into each, so none may lead out of `folder`.
        if not members or not all(_FOLDER_NAME.fullmatch(member.folder) for member in members):
            raise ValueError("it does not list plain folder names")
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Cannot read {path}: {error!r}.") from None
    return members


def gather(folders: Iterable[Path]) -> tuple[list[Record], dict[str, str]]:
    """The results in folders of either kind; and by name, why a data set has none."""
    records, errors = [], {}
    for folder in folders:
        if not is_collection(folder):
            records.append(store.read(folder))
            continue
        for member in read(folder):
            if member.error or not store.has_record(folder / member.folder):
                errors[member.name] = member.error or NOT_STARTED
                continue
            try:
                records.append(store.read(folder / member.folder))
            except InputError as error:
                errors[member.name] = str(error)
    return records, errors
