"""Whether a data set can be benchmarked at all."""

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.data.labels import clean_labels
from gpubench.errors import InputError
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
