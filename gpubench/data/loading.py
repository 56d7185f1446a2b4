"""From a name, a path or arrays to a `Dataset`: read, split, scale, and say what was done."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpubench.data import scaling
from gpubench.data.dataset import Dataset
from gpubench.data.labels import check_classes, label_notes, spelt_like
from gpubench.data.part import ImageShape, Part, parse_image_shape, square_shape
from gpubench.data.roles import ColumnOptions
from gpubench.data.sources import public_name, read_parts, source_name
from gpubench.data.split import check_groups_apart, count_repeated, split
from gpubench.data.table import is_whole
from gpubench.errors import InputError, unknown


def load(
    source: object = "mnist",
    *,
    test_data: object = None,
    label: str | int | None = None,
    drop: str | Sequence[str] = (),
    group: str | None = None,
    image_shape: str | Sequence[int] | None = None,
    scale: str = "auto",
    seed: int = 0,
    thumbnails: bool = False,
) -> Dataset:
    """Read, split and scale a data set. Its `notes` say what was read.

    Args:
        source: A name such as `mnist`, a file or folder, a data frame, `(X, y)` or
            `(x_train, y_train, x_test, y_test)`.
        test_data: The test set, in any of those forms. Without it, data that has no test set of
            its own is split.
        label: A table's label column: its name, its number from 1, `first` or `last`.
        drop: Columns that are not features.
        group: A column, such as a patient's number, whose rows stay on one side of the split.
        image_shape: `(height, width[, channels])` or `HxW[xC]`. Image files are resized to it.
        scale: `auto`, `pixels` (divide by 255), `standard` or `none`.
        seed: Of the split, and of synthetic data.
        thumbnails: Let results keep and show test images of your own that models get wrong.
    """
    if scale not in scaling.SCALES:
        raise unknown("scale", scale, scaling.SCALES)
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    shape = None if image_shape is None else parse_image_shape(image_shape)
    columns = ColumnOptions(
        None if label is None else str(label),
        (drop,) if isinstance(drop, str) else tuple(map(str, drop)),
        None if group is None else str(group),
    )
    parts = read_parts(source, test_data, columns, shape, seed)
    check_classes(parts[0].y, parts[0].origin)
    notes = [note for part in parts for note in part.notes]
    if len(parts) == 1:
        shape = _image_shape(parts[0], shape)
        train, test = split(parts[0], seed)
        by_group = "" if group is None else f", whole groups of {group!r}"
        how_split = f" (stratified split{by_group}, seed {seed})"
    else:
        train, test = _aligned(*parts)
        shape = _image_shape(train, shape)
        check_groups_apart(train, test)
        how_split = ""
    del parts  # The unsplit rows, which need not stand beside the scaled ones.

    if scale == "auto":
        scale = scaling.choose_scale(train.x, test.x, shape is not None or train.pixel_names)
    x_train, x_test = scaling.apply_scale(train.x, test.x, scale)
    notes += label_notes(train.y, test.y)
    if repeated := count_repeated(train.x, test.x):
        notes.append(
            f"{repeated:,} of {len(test.y):,} test rows also occur in the training rows, "
            "which may flatter the accuracy."
        )
    name = source_name(source)
    summary = _summary(name, train, test, how_split, shape, scale)
    data = Dataset(name, x_train, train.y, x_test, test.y, shape, (summary, *notes))
    is_public = public_name(source) and (test_data is None or public_name(test_data))
    return data.as_showable() if thumbnails or is_public else data


def _aligned(train: Part, test: Part) -> tuple[Part, Part]:
    """Both sides with the same features and the same type of label."""
    if train.image_shape and test.image_shape and train.image_shape != test.image_shape:
        raise InputError(
            f"The training images are {_spelt(train.image_shape)} and the test images "
            f"{_spelt(test.image_shape)}. For image files, choose one with --image-shape."
        )
    if train.x.shape[1] != test.x.shape[1]:
        raise InputError(
            f"The training data has {train.x.shape[1]:,} features and the test data "
            f"({test.origin}) has {test.x.shape[1]:,}."
        )
    if train.y.dtype.kind != test.y.dtype.kind:
        y_train, y_test = spelt_like(train.y, test.y), spelt_like(test.y, train.y)
        train, test = replace(train, y=y_train), replace(test, y=y_test)
    if not np.isin(np.unique(test.y), train.y).any():
        raise InputError(
            f"No label of the test data ({test.origin}) occurs in the training data: one has "
            f"{str(test.y[0])!r}, the other {str(train.y[0])!r}. Write the classes alike."
        )
    return train, test


def _image_shape(part: Part, given: ImageShape | None) -> ImageShape | None:
    features = part.x.shape[1]
    if given is not None and math.prod(given) != features:
        raise InputError(
            f"--image-shape {_spelt(given)} has {math.prod(given):,} values, but a row of "
            f"{part.origin} has {features:,} features."
        )
    if shape := given or part.image_shape:
        return shape
    shape = square_shape(features) if part.feature_names is None else None
    return (
        shape if shape and (part.x.min(), part.x.max()) == (0, 255) and is_whole(part.x) else None
    )


def _spelt(shape: ImageShape) -> str:
    return "x".join(map(str, shape))


def _summary(
    name: str, train: Part, test: Part, how_split: str, shape: ImageShape | None, scale: str
) -> str:
    facts = [
        f"{len(train.y):,} training and {len(test.y):,} test rows{how_split}",
        f"{train.x.shape[1]:,} features",
        f"{len(np.unique(train.y)):,} classes",
        *([f"label column {train.label_column}"] if train.label_column else []),
        f"{_spelt(shape)} images" if shape else "not images",
        scaling.DESCRIPTIONS[scale],
    ]
    return f"{name}: {', '.join(facts)}."
