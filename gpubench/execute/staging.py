"""One copy of a group's data in a temporary file, which each of its workers maps read-only.

The file has no name on POSIX and is deleted on close on Windows, so not even `kill -9` leaves it.
"""

from __future__ import annotations

import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpubench.arrays import protected
from gpubench.data.dataset import Dataset
from gpubench.errors import StorageError
from gpubench.plan.jobs import Job
from gpubench.protocol import Array

_PICKLE = "pickle"


@dataclass(frozen=True, eq=False)
class Arrays:
    """What every back end is given. Labels are indices into the classes."""

    x_train: Any
    """An array, or a data frame for a user's model that takes one."""
    y_train: Array
    x_test: Any
    y_test: Array

    def protected(self) -> Arrays:
        return Arrays(*map(protected, vars(self).values()))


@dataclass(frozen=True)
class Staged:
    file: int | str
    """A descriptor that the worker inherits, or a path on Windows."""
    layout: tuple[tuple[int, str, tuple[int, ...]], ...]
    """The offset, dtype and shape of each fold's arrays. A data frame is stored as a pickle."""


def encode_labels(data: Dataset) -> tuple[Array, Array, Array]:
    """The classes, and both sides' labels as indices into them.

    Classes seen only in the test set come last: several libraries need 0..k-1 without gaps.
    """
    trained, y_train = np.unique(data.y_train, return_inverse=True)
    tested, y_test = np.unique(data.y_test, return_inverse=True)
    classes = np.concatenate([trained, np.setdiff1d(tested, trained)])
    index = {label: number for number, label in enumerate(classes.tolist())}
    return classes, y_train, np.array([index[label] for label in tested.tolist()])[y_test]


def training_rows(job: Job, data: Dataset, fold: int) -> Array | slice:
    y_train, case = data.folds[fold].y_train, job.case
    if job.train_size is None and fold:
        # The case counts the first fold's rows. The others have a few more or fewer.
        share = case.n_train / len(data.y_train)
        job = replace(job, case=replace(case, n_train=round(share * len(y_train))))
    return job.training_rows(y_train)


def arrays_for(job: Job, data: Dataset, fold: int = 0) -> Arrays:
    rows, data = training_rows(job, data, fold), data.folds[fold]
    _, y_train, y_test = encode_labels(data)
    x_train, x_test = data.in_form(job.form, rows)
    return Arrays(x_train, y_train[rows], x_test, y_test)


def folds_for(job: Job, data: Dataset) -> Iterator[Arrays]:
    return (arrays_for(job, data, fold) for fold in range(len(data.folds)))


@contextmanager
def staged(folds: Iterable[Arrays]) -> Iterator[Staged]:
    with ExitStack() as stack:
        layout = []
        try:
            file = stack.enter_context(tempfile.TemporaryFile(prefix="gpubench-", buffering=0))
            for array in (array for arrays in folds for array in vars(arrays).values()):
                offset = file.seek(-file.tell() % mmap.PAGESIZE, os.SEEK_CUR)
                if isinstance(array, np.ndarray):
                    content = np.ascontiguousarray(array).data.cast("B")
                    layout.append((offset, array.dtype.str, array.shape))
                else:
                    content = memoryview(pickle.dumps(array))
                    layout.append((offset, _PICKLE, (len(content),)))
                while content:
                    content = content[file.write(content) :]
        except OSError as error:
            raise StorageError(
                f"the temporary folder cannot take the data ({error.strerror}); "
                "free some space there, or point TMPDIR at another"
            ) from None
        del array, content  # A subset is a copy, which need not outlive the writing.
        yield Staged(file.name, tuple(layout))


def attach(source: Staged) -> list[Arrays]:
    if sys.platform == "win32":
        descriptor = os.open(str(source.file), os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY)
    else:
        descriptor = int(source.file)
    mapped = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    # Touch every page now, or the first trial would pay for the faults.
    np.frombuffer(mapped, np.uint8)[:: mmap.PAGESIZE].max()
    arrays = [
        pickle.loads(mapped[offset : offset + shape[0]])
        if dtype == _PICKLE
        else np.ndarray(shape, dtype, mapped, offset)
        for offset, dtype, shape in source.layout
    ]
    return [Arrays(*arrays[start : start + 4]) for start in range(0, len(arrays), 4)]
