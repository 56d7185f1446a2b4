"""Arrays, from Python or from an npz file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from gpubench.data import limits
from gpubench.data.labels import clean_labels
from gpubench.data.part import Matrix, Part, noted
from gpubench.data.readers.files import reading
from gpubench.data.wording import listed, row_locator
from gpubench.errors import InputError
from gpubench.protocol import Array, ImageShape

_CHANNELS = (1, 3, 4)
_TRAIN_KEYS = (
    ("x_train", "y_train"),
    ("train_images", "train_labels"),
    ("x", "y"),
    ("images", "labels"),
    ("data", "target"),
)
_TEST_KEYS = (("x_test", "y_test"), ("test_images", "test_labels"))
ARRAY_NAMES = frozenset(name for pair in (*_TRAIN_KEYS, *_TEST_KEYS) for name in pair)


def from_arrays(features: Any, labels: Any, origin: str) -> Part:
    """Three or four dimensions mean images."""
    x, image_shape = feature_matrix(features, origin)
    with reading(origin):
        y = label_vector(labels, origin)
    check_lengths(x.shape[0], len(y), origin)
    return Part(origin, x, clean_labels(y, row_locator(origin)), image_shape)


def feature_matrix(features: Any, origin: str) -> tuple[Matrix, ImageShape | None]:
    """A row for each example. NaN is a gap, but not in an image or a sparse matrix."""
    with reading(origin):
        x = _numeric(features, origin)
    if not 2 <= x.ndim <= 4 or 0 in x.shape:
        raise InputError(
            f"{origin}: the features have shape {x.shape}. Give (rows, features), "
            "(rows, height, width) or (rows, height, width, channels), with at least one row."
        )
    limits.check_shape(x.shape[0], math.prod(x.shape[1:]), origin)
    x, image_shape = _flatten(x)
    values = x if isinstance(x, np.ndarray) else x.data
    if x.dtype.kind == "f" and values.size and not np.isfinite([values.min(), values.max()]).all():
        faulty = np.isinf(values) if values is x and not image_shape else ~np.isfinite(values)
        if faulty.any():
            at = int(faulty.argmax())
            row, column = (
                divmod(at, x.shape[1]) if values is x else np.array(x.tocoo().coords)[:, at]
            )
            raise InputError(
                f"{origin}, row {row + 1}, feature {column + 1}: {x[row, column]} is not a finite "
                "number. Correct it or remove the row."
            )
    return x, image_shape


def check_lengths(rows: int, labels: int, origin: str) -> None:
    if rows != labels:
        raise InputError(f"{origin} has {rows:,} rows but {labels:,} labels.")


def _numeric(features: Any, origin: str) -> Matrix:
    x: Matrix = np.asarray(features)
    if x.ndim == 0 and x.dtype == object:
        from scipy import sparse

        if sparse.issparse(features):
            x = sparse.csr_array(features)
    if x.dtype.kind in "OUS":
        try:
            return x.astype(np.float64)
        except TypeError as error:
            raise InputError(f"Cannot read {origin}: {error}") from error
    if x.dtype.kind not in "biuf":
        raise InputError(f"{origin}: the features are {x.dtype}, not real numbers.")
    return x.astype(np.uint8) if x.dtype == bool else x


def label_vector(labels: Any, origin: str) -> Array:
    """One label a row, also from a single column or from one-hot rows."""
    y = np.asarray(labels)
    if y.ndim == 1:
        return y
    if y.ndim == 2 and y.shape[1] == 1:
        return y[:, 0]
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return np.asarray(y.argmax(axis=1))
    raise InputError(f"{origin}: the labels have shape {y.shape}. Give one label a row.")


def _flatten(x: Matrix) -> tuple[Matrix, ImageShape | None]:
    if x.ndim == 2:
        return x, None
    if x.ndim == 3:
        x = x[..., None]
    elif x.shape[3] not in _CHANNELS and x.shape[1] in _CHANNELS:
        x = x.transpose(0, 2, 3, 1)  # torch's order
    return x.reshape(len(x), -1), (x.shape[1], x.shape[2], x.shape[3])


def named_pairs(arrays: Mapping[str, Any], origin: str) -> list[tuple[Any, Any]]:
    """(features, labels) for training and then for testing, of those that `arrays` holds."""
    return [(arrays[x], arrays[y]) for x, y in _pair_keys(arrays, origin)]


def _pair_keys(arrays: Mapping[str, Any], origin: str) -> list[tuple[str, str]]:
    keys = {str(key).lower(): key for key in arrays}
    pairs = []
    for choices in (_TRAIN_KEYS, _TEST_KEYS):
        for x, y in choices:
            if x in keys and y in keys:
                pairs.append((keys[x], keys[y]))
                break
            if x in keys and ("train" in x or "test" in x):  # Or one side would pass for both.
                raise InputError(f"{origin} holds {x} but no {y}. Each side needs its labels.")
    if not pairs:
        raise InputError(
            f"{origin} holds {listed(list(arrays))}. Name the arrays X and y, "
            "or x_train, y_train, x_test and y_test."
        )
    return pairs


def read_npz(path: Path) -> list[Part]:
    with reading(path):
        limits.check_file(path)
        with ZipFile(path) as archive:
            limits.check_bytes(sum(item.file_size for item in archive.infolist()), str(path))
        with np.load(path, allow_pickle=False) as arrays:
            try:
                pairs = named_pairs(arrays, str(path))
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InputError(
                    f"{path} holds Python objects, which are never unpickled. "
                    "Save numbers or text, as with y.astype(str)."
                ) from None
            unused = set(arrays) - {key for pair in _pair_keys(arrays, str(path)) for key in pair}
    parts = [from_arrays(x, y, str(path)) for x, y in pairs]
    return noted(parts, f"Arrays not used: {listed(sorted(unused))}.") if unused else parts
