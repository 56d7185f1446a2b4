"""Whether a data set can be benchmarked at all, and whether a model suits it."""

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.data.labels import clean_labels
from gpubench.engines.neural.model import Architecture, resolve_image_shape
from gpubench.engines.neural.settings import read_settings
from gpubench.errors import InputError
from gpubench.harness.jobs import Job
from gpubench.harness.staging import training_rows
from gpubench.protocol import Array


def check_data(data: Dataset) -> None:
    """`load` guarantees all this, but a `Dataset` may have been built or changed by hand."""
    _check_side(f"The training set of {data.name}", data.x_train, data.y_train)
    _check_side(f"The test set of {data.name}", data.x_test, data.y_test)
    if data.x_train.shape[1] != data.x_test.shape[1]:
        raise InputError(
            f"{data.name} has {data.x_train.shape[1]:,} features in training and "
            f"{data.x_test.shape[1]:,} in the test set."
        )
    if (data.y_train == data.y_train[0]).all():
        raise InputError(f"{data.name} has only one class to train on; a classifier needs two.")


def unsuited(job: Job, data: Dataset) -> str | None:
    """Why the job's model cannot learn from `data`. Raises where its parameters are to blame."""
    case = job.case
    if case.family == "cnn" and data.image_shape is None:
        return "a CNN needs images; if these rows are, give --image-shape"
    if case.family in ("bp", "cnn"):
        shape = resolve_image_shape(data.image_shape, data.x_train.shape[1])
        Architecture(read_settings(case.params)[0], shape, len(np.unique(data.y_train)))
    if case.n_train < (job.train_size or len(data.y_train)):
        seen = data.y_train[training_rows(job, data.y_train)]
        if len(lost := np.setdiff1d(data.y_train, seen)):
            return f"it trains on the first {case.n_train:,} rows, which lack the class {lost[0]}"
    return None


def _check_side(name: str, x: Array, y: Array) -> None:
    arrays = isinstance(x, np.ndarray) and isinstance(y, np.ndarray)
    if not (arrays and x.ndim == 2 and x.size and x.dtype.kind in "iuf" and y.shape == x.shape[:1]):
        raise InputError(
            f"{name} must be NumPy arrays: numbers of shape (rows, features) and a label a row, "
            f"not {np.shape(x)} and {np.shape(y)}. gpubench.load converts other forms."
        )
    if not np.isfinite([x.min(), x.max()]).all():
        row = int(np.isfinite(x).all(axis=1).argmin())
        raise InputError(f"{name} has NaN or infinity in row {row + 1:,}.")
    clean_labels(y, lambda row: f"{name}, row {row + 1:,}")
