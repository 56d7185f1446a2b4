"""Finds the reader for a name, a path or a Python object. Each library loads when it is needed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from gpubench.data.choices import TableChoices
from gpubench.data.part import Matrix, Part, noted
from gpubench.data.readers import idx, libsvm, named
from gpubench.data.readers.arrays import feature_matrix, from_arrays, named_pairs, read_npz
from gpubench.data.readers.files import format_suffix, read_bytes, reading
from gpubench.data.readers.libsvm import LibsvmRows
from gpubench.data.schema import Kind, Schema
from gpubench.errors import InputError
from gpubench.protocol import ImageShape

if TYPE_CHECKING:
    from gpubench.data.tables.table import SourceTable

    Side: TypeAlias = Part | SourceTable | LibsvmRows

_TABLE_SUFFIXES = (".csv", ".tsv")
_LIBSVM_SUFFIXES = (".libsvm", ".svm", ".svmlight")
_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_OTHER_SUFFIXES = (
    *(".pkl", ".pickle", ".joblib", ".pt", ".pth", ".npy", ".mat", ".h5", ".hdf5"),
    *(".json", ".jsonl", ".zip", ".tar", ".tgz"),
)


@runtime_checkable
class Frame(Protocol):
    """A data frame of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class NamedSource:
    """A source that results call by another name than its own."""

    name: str
    source: object


def public_name(source: object) -> str | None:
    """The named data set that `source` asks for. A path is the user's own, whatever its name."""
    if isinstance(source, NamedSource):
        source = source.source
    return named.canonical_name(source) if isinstance(source, str) else None


def source_name(source: object) -> str:
    """What results call the data: never a whole path, which may hold a user's name."""
    if isinstance(source, NamedSource):
        return source.name
    if name := public_name(source):
        return name
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().resolve().name
    return "frame" if isinstance(source, Frame) else "arrays"


def read_parts(
    source: object,
    test_source: object,
    choices: TableChoices,
    image_shape: ImageShape | None,
    seed: int,
) -> list[Part]:
    """The training part, and the test part if either source has one."""
    sides = _open(source, choices, image_shape, seed)
    replaced = test_source is not None and len(sides) > 1
    if test_source is not None:
        sides = [sides[0], _open(test_source, choices, image_shape, seed)[-1]]
    if choices.given and all(isinstance(side, Part | LibsvmRows) for side in sides):
        raise InputError(f"{choices.given[0]} applies to a table, and {sides[0].origin} is none.")
    parts = _resolve(sides, choices, image_shape)
    if replaced:
        return noted(parts, f"The test set is {source_name(test_source)}, not the data's own.")
    return parts


def read_new_rows(rows: Any, schema: Schema | None, width: int) -> Matrix:
    """The cells of rows that come after the training, in the columns of the training rows."""
    origin = "the new data"
    if schema is not None:
        from gpubench.data.readers.frames import from_rows
        from gpubench.data.tables.features import cells_of_new_rows

        return cells_of_new_rows(from_rows(rows, origin), schema)
    x, _ = feature_matrix(rows, origin)
    if x.shape[1] != width:
        raise InputError(f"The new rows have {x.shape[1]:,} features, and the data has {width:,}.")
    return x


def _resolve(
    sides: Sequence[Side], choices: TableChoices, image_shape: ImageShape | None
) -> list[Part]:
    """Two sides of one kind are read together, so that their columns line up."""
    parts = {at: side for at, side in enumerate(sides) if isinstance(side, Part)}
    sparse = {at: side for at, side in enumerate(sides) if isinstance(side, LibsvmRows)}
    tables = {at: s for at, s in enumerate(sides) if not isinstance(s, Part | LibsvmRows)}
    if tables:
        from gpubench.data.tables.features import from_tables

        read = from_tables(list(tables.values()), choices)
        if len(tables) < len(sides):
            read = [_beside_numbers(read[0])]
        parts |= dict(zip(tables, read, strict=True))
    if sparse:
        read = libsvm.aligned(list(sparse.values()), image_shape, next(iter(parts.values()), None))
        parts |= dict(zip(sparse, read, strict=True))
    return [parts[at] for at in range(len(sides))]


def _beside_numbers(part: Part) -> Part:
    """A table whose other side is no table, and so cannot say what a code stands for."""
    assert part.schema is not None
    for feature in part.schema.features:
        if feature.kind in (Kind.CATEGORY, Kind.DATE):
            raise InputError(
                f"{part.origin} has a {feature.kind.value} in its column "
                f"{part.schema.names[feature.position]!r}. Give the other side as a table too."
            )
    return replace(part, raw=None)


def _open(
    source: object, choices: TableChoices, image_shape: ImageShape | None, seed: int
) -> Sequence[Side]:
    if isinstance(source, NamedSource):
        source = source.source
    if (name := public_name(source)) and name.startswith("openml:"):
        from gpubench.data.readers.openml import read_openml

        return [read_openml(name)]
    if name:
        parts = named.read_named(name, seed)
        shadowed = f"This is the named data set; for your own {source}, give ./{source}."
        return noted(parts, shadowed) if Path(str(source)).exists() else parts
    if isinstance(source, str | os.PathLike):
        with reading(source):
            return _open_path(Path(source).expanduser(), choices, image_shape)
    if isinstance(source, Frame):
        from gpubench.data.readers.frames import from_frame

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
    from gpubench.data.readers.frames import from_frame, with_labels

    return with_labels(from_frame(x, "the data frame"), y)


def _open_path(path: Path, choices: TableChoices, shape: ImageShape | None) -> Sequence[Side]:
    if not path.exists():
        raise _not_found(path)
    if path.is_dir():
        if any(map(idx.is_idx, path.iterdir())):
            return idx.read_idx_folder(path)
        from gpubench.data.readers.images import read_image_folder

        return read_image_folder(path, shape)
    if idx.is_idx(path):
        return [idx.read_idx_file(path)]
    suffix = format_suffix(path)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in (".parquet", ".pq"):
        from gpubench.data.readers.frames import read_parquet

        return [read_parquet(path)]
    if suffix in _SHEET_SUFFIXES:
        from gpubench.data.readers.sheets import read_sheet

        return [read_sheet(path, choices)]
    if suffix in _OTHER_SUFFIXES:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack or save the data as CSV, TSV, Parquet, "
            "xlsx, ARFF, npz, LIBSVM, IDX or folders of images."
        )
    content = read_bytes(path)
    if suffix == ".arff":
        from gpubench.data.readers.arff import read_arff

        return [read_arff(content, str(path), choices.encoding)]
    is_table = suffix in _TABLE_SUFFIXES or choices.delimiter is not None
    if suffix in _LIBSVM_SUFFIXES or (not is_table and libsvm.is_libsvm(content)):
        return [libsvm.read_libsvm(content, str(path))]
    from gpubench.data.readers.delimited import read_delimited

    return [read_delimited(content, str(path), choices)]


def _not_found(path: Path) -> InputError:
    neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, [*named.NAMES, *neighbours], n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(
        f"There is no file, folder or data set {str(path)!r}.{hint} "
        f"The named data sets are: {', '.join(named.NAMES)}, and openml:NAME_OR_ID."
    )
