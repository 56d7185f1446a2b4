"""From a name, a path or arrays to a `Dataset`: read, split, scale, and say what was done."""

import math
from collections.abc import Sequence

import numpy as np

from gpubench.data import scaling
from gpubench.data.dataset import Dataset
from gpubench.data.labels import check_classes, label_notes
from gpubench.data.part import ImageShape, Part, parse_image_shape, spelt_shape, square_shape
from gpubench.data.roles import ColumnOptions
from gpubench.data.sources import public_name, read_parts, source_name
from gpubench.data.split import Split, choose_split, count_repeated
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
    split = choose_split(parts, columns.group, seed)
    ((train, test),) = split.divide(parts)
    shape = _image_shape(parts[0], shape)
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
    summary = _summary(name, train, test, split, shape, scale)
    data = Dataset(name, x_train, train.y, x_test, test.y, shape, (summary, *notes))
    is_public = public_name(source) and (test_data is None or public_name(test_data))
    return data.as_showable() if thumbnails or is_public else data


def _image_shape(part: Part, given: ImageShape | None) -> ImageShape | None:
    features = part.x.shape[1]
    if given is not None and math.prod(given) != features:
        raise InputError(
            f"--image-shape {spelt_shape(given)} has {math.prod(given):,} values, but a row of "
            f"{part.origin} has {features:,} features."
        )
    if shape := given or part.image_shape:
        return shape
    shape = square_shape(features) if part.feature_names is None else None
    return (
        shape if shape and (part.x.min(), part.x.max()) == (0, 255) and is_whole(part.x) else None
    )


def _summary(
    name: str, train: Part, test: Part, split: Split, shape: ImageShape | None, scale: str
) -> str:
    facts = [
        f"{len(train.y):,} training and {len(test.y):,} test rows{split.note}",
        f"{train.x.shape[1]:,} features",
        f"{len(np.unique(train.y)):,} classes",
        *([f"label column {train.label_column}"] if train.label_column else []),
        f"{spelt_shape(shape)} images" if shape else "not images",
        scaling.DESCRIPTIONS[scale],
    ]
    return f"{name}: {', '.join(facts)}."
