"""Reads and appends to a run's record: trials.jsonl, and the files of scores that it names."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from enum import Enum
from pathlib import Path
from typing import Any, get_args

import numpy as np

from gpubench.errors import InputError
from gpubench.results.disk import write_whole
from gpubench.results.schema import (
    FORMAT_VERSION,
    Case,
    DataInfo,
    Record,
    RunInfo,
    Status,
    Trial,
)
from gpubench.results.scores import Scores

TRIALS_FILE = "trials.jsonl"
SCORES_FOLDER = "scores"
SEARCH_FOLDER = "search"
BENCHMARK_FILE = "benchmark.json"
REPORT_FILE = "report.html"
MISTAKES_FILE = "mistakes.npz"
DATASETS_FILE = "datasets.json"
_LOCK_FILE = ".lock"
_OPENING = b'{"format":'
_AMOUNTS = {"repeat", "fit_seconds", "predict_seconds"}


def read(folder: str | os.PathLike[str]) -> Record:
    """The results in `folder`. A last line that a crash left unfinished is not among them."""
    folder = Path(folder)
    path = folder / TRIALS_FILE
    info, trials = None, []
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if not line.strip() or not _is_finished(line):
                    continue
                with _reading(path, number):
                    if info is None:
                        info = _decode_info(json.loads(line), path)
                    else:
                        trials.append(_decode_trial(json.loads(line), info.data, folder))
    except (FileNotFoundError, NotADirectoryError):
        if (folder / DATASETS_FILE).exists():
            raise InputError(f"{folder} holds several data sets. Name one folder in it.") from None
        raise InputError(f"{folder} is not a results folder: it has no {TRIALS_FILE}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if info is None:
        raise InputError(f"{path} holds no results.")
    return Record(folder, info, trials)


def has_record(folder: Path) -> bool:
    """Whether a run got as far as finishing its first line in `folder`."""
    try:
        with (folder / TRIALS_FILE).open("rb") as file:
            return _is_finished(file.readline())
    except FileNotFoundError:
        return False


class Writer:
    """Appends lines. Each is on the disk before the call returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, info: RunInfo) -> None:
        self._append({"format": FORMAT_VERSION, **asdict(info)})

    def add(self, trial: Trial) -> None:
        content = {key: value for key, value in asdict(trial).items() if value is not None}
        if scores := trial.scores:
            # First, so that no line names a file that a crash kept from being written.
            write_whole(self.folder / SCORES_FOLDER / scores.file, scores.content())
            content["scores"] = {"kind": scores.kind, "file": scores.file}
        self._append(content)

    def _append(self, content: Mapping[str, Any]) -> None:
        line = json.dumps(as_json(content), separators=(",", ":"), allow_nan=False) + "\n"
        with (self.folder / TRIALS_FILE).open("ab") as file:
            file.write(line.encode("ascii"))
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def writing(folder: Path, *, resume: bool = False) -> Iterator[Writer]:
    """Hold `folder` for one run. Results that are already there are kept, or refused."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK_FILE, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        path = folder / TRIALS_FILE
        if resume and _is_ours(path):
            _cut_unfinished_line(path)
        else:
            refuse_to_overwrite(folder)
        yield Writer(folder)
    finally:
        lock.release()


def as_json(value: Any) -> Any:
    """`value` in strict JSON's terms: null for NaN and infinity, a type's name for an object."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, Enum):  # Its class may be one that no other process can import.
        return as_json(value.value)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else f"<{type(value).__name__}>"


def refuse_to_overwrite(folder: Path) -> None:
    if os.path.isfile(folder):  # noqa: PTH113 - Unlike Path's, this never raises.
        raise InputError(f"{folder} is a file; --out takes a folder.")
    for name in (TRIALS_FILE, DATASETS_FILE, BENCHMARK_FILE, REPORT_FILE, MISTAKES_FILE):
        if os.path.lexists(folder / name):
            resume = {
                TRIALS_FILE: ", or add --resume to finish that run",
                DATASETS_FILE: ", or finish that run with all its data sets and --resume",
            }.get(name, "")
            raise InputError(f"{folder} already holds {name}. Choose another --out{resume}.")


def _is_ours(path: Path) -> bool:
    """Whether the file opens as a record does, as far as it goes."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        return _OPENING.startswith(file.read(len(_OPENING)))


def _is_finished(line: bytes) -> bool:
    """An editor may drop the file's last newline, but no line that was cut short is valid JSON."""
    try:
        return line.endswith(b"\n") or isinstance(json.loads(line), dict)
    except ValueError:
        return False


def _cut_unfinished_line(path: Path) -> None:
    with path.open("r+b") as file:
        file.seek(sum(len(line) for line in file if line.endswith(b"\n")))
        rest = file.read()
        if _is_finished(rest):
            file.write(b"\n")
        else:
            file.truncate(file.tell() - len(rest))


@contextmanager
def _reading(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"Line {number} of {path} is damaged: {error!r}.") from None


def _decode_info(content: dict[str, Any], path: Path) -> RunInfo:
    if content["format"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {content['format']!r}, and this version of gpubench reads format "
            f"{FORMAT_VERSION}. Use the version that wrote it."
        )
    data = content["data"]
    data["y_test"] = np.array(data["y_test"], np.int32)
    data["image_shape"] = tuple(data["image_shape"]) if data.get("image_shape") else None
    content["data"] = DataInfo(**_known(DataInfo, data))
    return RunInfo(**_known(RunInfo, content))


def _decode_trial(content: dict[str, Any], data: DataInfo, folder: Path) -> Trial:
    if content["status"] not in get_args(Status):
        raise ValueError(f"unknown status {content['status']}")
    for name, value in content.items():
        if name in _AMOUNTS and not _is_amount(value):
            raise ValueError(f"{name} is {value!r}")
    content["case"] = Case(**_known(Case, content["case"]))
    content["history"] = {
        name: [math.nan if value is None else value for value in values]
        for name, values in content.get("history", {}).items()
    }
    if "predictions" in content:
        labels = content["predictions"] = np.array(content["predictions"], np.int32)
        in_range = 0 <= labels.min() <= labels.max() < len(data.classes)
        if labels.shape != data.y_test.shape or not in_range:
            raise ValueError("the predictions do not match the test rows")
    if stored := content.get("scores"):
        content["scores"] = Scores(
            stored["kind"], stored["file"], folder.absolute() / SCORES_FOLDER
        )
    return Trial(**_known(Trial, content))


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _known(kind: type, content: Mapping[str, Any]) -> dict[str, Any]:
    """A later release may add fields within a format; they are passed over."""
    return {field.name: content[field.name] for field in fields(kind) if field.name in content}
