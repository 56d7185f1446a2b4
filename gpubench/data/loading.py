"""From a name, a path or arrays to a `Dataset`: read, split, prepare, and say what was done."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from gpubench.data import limits, notes, scaling
from gpubench.data.choices import DELIMITER_NAMES, TableChoices
from gpubench.data.dataset import Dataset, RawSide, Unsplit
from gpubench.data.labels import check_classes, label_notes
from gpubench.data.part import Part, is_whole, parse_image_shape, spelt_shape, square_shape
from gpubench.data.preparation import Preparation
from gpubench.data.schema import Kind
from gpubench.data.sources import public_name, read_parts, source_name
from gpubench.data.split import MAX_FOLDS, Split, choose_split, count_repeated
from gpubench.errors import InputError, unknown
from gpubench.protocol import ImageShape

Columns = str | int | Sequence[str | int]


def load(
    source: object = "mnist",
    *,
    test_data: object = None,
    label: str | int | None = None,
    drop: Columns = (),
    keep: Columns = (),
    categorical: Columns = (),
    group: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    image_shape: str | Sequence[int] | None = None,
    scale: str = "auto",
    folds: int | None = None,
    seed: int = 0,
    thumbnails: bool = False,
) -> Dataset:
    """Read, split and prepare a data set. Its `notes` say what was read.

    Args:
        source: A name such as `mnist` or `openml:adult`, a file or folder, a data frame, `(X, y)`
            or `(x_train, y_train, x_test, y_test)`.
        test_data: The test set, in any of those forms. Without it, data that has no test set of
            its own is split.
        label: A table's label column: its name, its number from 1, `first` or `last`.
        drop: Columns that are not features.
        keep: Columns that are features, though they look like identifiers, free text or the label.
        categorical: Columns that hold categories, though they look like numbers or dates.
        group: A column, such as a patient's number, whose rows stay on one side of the split.
        delimiter: Of a text file: one character, `tab`, or `space` for any run of blanks.
        decimal: The decimal mark of numbers that are written as text: `.` or `,`.
        encoding: Of a text file, as `cp1251`.
        header: Whether a text file or a sheet has a row of column names.
        date_order: `dmy` or `mdy`, for dates such as 01/02/2024.
        sheet: The name of a workbook's sheet.
        image_shape: `(height, width[, channels])` or `HxW[xC]`. Image files are resized to it.
        scale: `auto`, `pixels` (divide by 255), `standard` or `none`.
        folds: Cross-validate. What is returned is the first fold, and its `folds` are all of them.
        seed: Of the split, and of synthetic data.
        thumbnails: Let results keep and show test images of your own that models get wrong.
    """
    if scale not in scaling.SCALES:
        raise unknown("scale", scale, scaling.SCALES)
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    if folds is not None and (type(folds) is not int or not 2 <= folds <= MAX_FOLDS):
        raise InputError(f"folds must be a whole number from 2 to {MAX_FOLDS}, not {folds!r}.")
    shape = None if image_shape is None else parse_image_shape(image_shape)
    choices = TableChoices(
        label=None if label is None else str(label),
        group=None if group is None else str(group),
        drop=_names(drop),
        keep=_names(keep),
        categorical=_names(categorical),
        delimiter=DELIMITER_NAMES.get(delimiter or "", delimiter),
        decimal=decimal,
        encoding=encoding,
        header=header,
        date_order=date_order,
        sheet=sheet,
    )
    try:
        parts = read_parts(source, test_data, choices, shape, seed)
        check_classes(parts[0].y, parts[0].origin)
        split = choose_split(parts, choices.group, seed, folds)
        if folds is None:
            data = _divided(source_name(source), parts, split, shape, scale)
        else:
            data = _folded(source_name(source), parts, split, shape, scale, folds)
    except MemoryError:
        raise InputError(
            f"{source_name(source)} does not fit in the free memory. Use a part of the data."
        ) from None
    is_public = public_name(source) and (test_data is None or public_name(test_data))
    return data.as_showable() if thumbnails or is_public else data


def _names(columns: Columns) -> tuple[str, ...]:
    return (str(columns),) if isinstance(columns, str | int) else tuple(map(str, columns))


def _divided(
    name: str, parts: list[Part], split: Split, shape: ImageShape | None, scale: str
) -> Dataset:
    read = [note for part in parts for note in part.notes]
    ((train, test),) = split.divide(parts)
    parts.clear()  # The unsplit rows, which need not stand beside the prepared ones.
    shape, scale = _shape_and_scale(train, test, shape, scale)
    return _prepared(name, train, test, split, shape, scale, [*read, *label_notes(train.y, test.y)])


def _folded(
    name: str, parts: list[Part], split: Split, shape: ImageShape | None, scale: str, count: int
) -> Dataset:
    whole, read = parts[0], list(parts[0].notes)
    if len(parts) > 1:
        read.append("The folds divide the training rows. The data's own test rows are not used.")
    rows, columns = whole.x.shape
    limits.check_bytes(4 * rows * columns * count, f"{name}, prepared for each of {count} folds,")
    folds: list[Dataset] = []
    tested = []
    for train, test in split.divide(parts):
        if not folds:
            shape, scale = _shape_and_scale(train, test, shape, scale)
        folds.append(_prepared(name, train, test, split, shape, scale, read))
        tested.append(test.y.codes)
    first, of_labels = (
        folds[0],
        label_notes(whole.y, replace(whole.y, codes=np.concatenate(tested))),
    )
    return replace(
        first,
        notes=(*first.notes, *of_labels),
        other_folds=tuple(folds[1:]),
        unsplit=Unsplit(whole, scale),
    )


def _shape_and_scale(
    train: Part, test: Part, shape: ImageShape | None, scale: str
) -> tuple[ImageShape | None, str]:
    shape = _image_shape(train, test, shape)
    if scale == "auto":
        scale = scaling.choose_scale(train.x, test.x, shape is not None or train.pixel_names)
    return shape, scale


def _prepared(
    name: str,
    train: Part,
    test: Part,
    split: Split,
    shape: ImageShape | None,
    scale: str,
    remarks: Sequence[str],
) -> Dataset:
    with ThreadPoolExecutor(1) as beside:
        repeated = beside.submit(count_repeated, train.x, test.x)
        preparation = Preparation.fit(train, scale, is_image=shape is not None)
    x_train, x_test = (preparation.prepared(side.x, train.schema) for side in (train, test))
    lines = [
        f"{name}: {notes.summary(train, test, split, shape, preparation)}",
        *notes.column_notes(train, test, preparation),
        *remarks,
    ]
    if repeated.result():
        lines.append(
            f"{repeated.result():,} of {len(x_test):,} test rows also occur in the training rows, "
            "which may flatter the accuracy."
        )
    raw = None
    if train.raw and test.raw:
        raw = RawSide(train.raw, x_train), RawSide(test.raw, x_test)
    sides = x_train, train.y.values, x_test, test.y.values
    return Dataset(
        name,
        *sides,
        shape,
        tuple(lines),
        preparation=preparation,
        raw=raw,
        training_groups=train.groups,
    )


def _image_shape(part: Part, test: Part, given: ImageShape | None) -> ImageShape | None:
    features, schema = part.x.shape[1], part.schema
    if given is not None and math.prod(given) != features:
        raise InputError(
            f"--image-shape {spelt_shape(given)} has {math.prod(given):,} values, but a row of "
            f"{part.origin} has {features:,} features."
        )
    for feature in schema.features if schema else ():
        if schema and feature.kind in (Kind.CATEGORY, Kind.DATE):
            if given is not None:
                name = schema.names[feature.position]
                raise InputError(f"--image-shape needs numbers, and {name!r} holds none.")
            return None
    if shape := given or part.image_shape:
        return shape
    # Numbers for names, as pandas writes them for an array, say no more than no header.
    has_names = schema and not all(name.isdecimal() for name in schema.feature_names)
    if has_names or not (shape := square_shape(features)):
        return None
    sides = [x if isinstance(x, np.ndarray) else np.append(x.data, 0) for x in (part.x, test.x)]
    # A separate test set has no say, but the rows that a split took away do.
    sides = sides if test.origin == part.origin else sides[:1]
    span = min(x.min() for x in sides), max(x.max() for x in sides)
    return shape if span == (0, 255) and all(map(is_whole, sides)) else None
