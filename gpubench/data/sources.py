"""Finds the reader for a name, a path or a Python object. Each library loads when it is needed."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from gpubench.data import idx, named
from gpubench.data.arrays import from_arrays, named_pairs, read_npz
from gpubench.data.features import from_tables
from gpubench.data.files import format_suffix, read_bytes, reading
from gpubench.data.labels import fold
from gpubench.data.libsvm import SparseRows, densify, is_libsvm, read_libsvm
from gpubench.data.part import ImageShape, Part, noted
from gpubench.data.roles import LABEL_NAMES, ColumnOptions
from gpubench.data.table import Table
from gpubench.errors import InputError

_TABLE_SUFFIXES = (".csv", ".tsv")
_LIBSVM_SUFFIXES = (".libsvm", ".svm", ".svmlight")
_OTHER_SUFFIXES = (
    *(".pkl", ".pickle", ".joblib", ".pt", ".pth", ".npy", ".mat", ".h5", ".hdf5"),
    *(".xls", ".xlsx", ".ods", ".json", ".jsonl", ".arff", ".zip", ".tar", ".tgz"),
)


@runtime_checkable
class Frame(Protocol):
    """A data frame of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Side: TypeAlias = Part | Table | SparseRows


def public_name(source: object) -> str | None:
    """The named data set that `source` asks for. A path is the user's own, whatever its name."""
    return named.canonical_name(source) if isinstance(source, str) else None


def source_name(source: object) -> str:
    """What results call the data: never a whole path, which may hold a user's name."""
    if name := public_name(source):
        return name
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().resolve().name
    return "frame" if isinstance(source, Frame) else "arrays"


def read_parts(
    source: object,
    test_source: object,
    columns: ColumnOptions,
    image_shape: ImageShape | None,
    seed: int,
) -> list[Part]:
    """The training part, and the test part if either source has one."""
    sides = _open(source, columns, image_shape, seed)
    replaced = test_source is not None and len(sides) > 1
    if test_source is not None:
        sides = [sides[0], _open(test_source, columns, image_shape, seed)[-1]]
    if columns != ColumnOptions() and isinstance(sides[0], Part | SparseRows):
        raise InputError(
            f"--label, --drop and --group name columns of a table, and {sides[0].origin} is none."
        )
    parts = _resolve(sides, columns, image_shape)
    if replaced:
        return noted(parts, f"The test set is {source_name(test_source)}, not the data's own.")
    return parts


def _resolve(
    sides: Sequence[Side], columns: ColumnOptions, image_shape: ImageShape | None
) -> list[Part]:
    """Two sides of one kind are read together, so that their columns line up."""
    tables = [side for side in sides if isinstance(side, Table)]
    if len(tables) == len(sides):
        return from_tables(tables, columns)
    sparse = [side for side in sides if isinstance(side, SparseRows)]
    if len(sparse) == len(sides):
        return densify(sparse, image_shape)
    return [
        side if isinstance(side, Part) else _resolve([side], columns, image_shape)[0]
        for side in sides
    ]


def _open(
    source: object, columns: ColumnOptions, image_shape: ImageShape | None, seed: int
) -> Sequence[Side]:
    if name := public_name(source):
        parts = named.read_named(name, seed)
        shadowed = f"This is the named data set; for your own {source}, give ./{source}."
        return noted(parts, shadowed) if Path(str(source)).exists() else parts
    if isinstance(source, str | os.PathLike):
        with reading(source):
            return _open_path(Path(source).expanduser(), columns, image_shape)
    if isinstance(source, Frame):
        from gpubench.data.frames import from_frame

        return [from_frame(source, "the data frame")]
    return [_open_pair(x, y) for x, y in _pairs(source)]


def _pairs(source: object) -> Sequence[Sequence[Any]]:
    if isinstance(source, Mapping):
        return named_pairs(source, "the mapping")
    if isinstance(source, tuple | list) and len(source) == 2:
        nested = all(isinstance(item, tuple) and len(item) == 2 for item in source)
        return source if nested else [source]
    if isinstance(source, tuple | list) and len(source) == 4:
        x, second, third = (np.shape(item) for item in source[:3])
        if len(third) == 1 or x[:1] == third[:1] != second[:1]:  # The order of train_test_split.
            return [source[::2], source[1::2]]
        return [source[:2], source[2:]]
    raise InputError(
        f"Cannot read data from {type(source).__name__}. Give a name, a path, a data frame, "
        "(X, y) or (x_train, y_train, x_test, y_test)."
    )


def _open_pair(x: Any, y: Any) -> Side:
    if not isinstance(x, Frame):
        return from_arrays(x, y, "the array")
    from gpubench.data.frames import from_frame, with_labels

    return with_labels(from_frame(x, "the data frame"), y)


def _open_path(path: Path, columns: ColumnOptions, shape: ImageShape | None) -> Sequence[Side]:
    if not path.exists():
        raise _not_found(path)
    if path.is_dir():
        if any(map(idx.is_idx, path.iterdir())):
            return idx.read_idx_folder(path)
        from gpubench.data.images import read_image_folder

        return read_image_folder(path, shape)
    if idx.is_idx(path):
        return [idx.read_idx_file(path)]
    suffix = format_suffix(path)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in (".parquet", ".pq"):
        from gpubench.data.frames import read_parquet

        return [read_parquet(path)]
    if suffix in _OTHER_SUFFIXES:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack or save the data as CSV, TSV, Parquet, "
            "npz, LIBSVM, IDX or folders of images."
        )
    content = read_bytes(path)
    if suffix in _LIBSVM_SUFFIXES or (suffix not in _TABLE_SUFFIXES and is_libsvm(content)):
        return [read_libsvm(content, str(path))]
    from gpubench.data.delimited import read_delimited

    given = [name for name in (columns.label, columns.group, *columns.drop) if name]
    known = {*LABEL_NAMES, *(fold(name) for name in given if not name.isdecimal())}
    return [read_delimited(content, str(path), known)]


def _not_found(path: Path) -> InputError:
    neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, [*named.NAMES, *neighbours], n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(
        f"There is no file, folder or data set {str(path)!r}.{hint} "
        f"The named data sets are: {', '.join(named.NAMES)}."
    )
