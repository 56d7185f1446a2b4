"""LIBSVM text: `label index:value ...`, with the zeros left out."""

import codecs
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpubench.data import limits
from gpubench.data.part import Part, blocks, noted
from gpubench.data.readers.arrays import from_arrays
from gpubench.errors import InputError
from gpubench.protocol import Array, ImageShape

_ROW = re.compile(rb"^[ \t]*[^\s#:;]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\deE]+(?:\s|$)", re.MULTILINE)
_HEAD_BYTES = 2**14


@dataclass(frozen=True, eq=False)
class LibsvmRows:
    origin: str
    x: Any
    """A scipy CSR matrix whose column numbers are the file's indices."""
    y: Array
    zero_based: bool
    """The file shows that its indices start at 0."""


def is_libsvm(content: bytes) -> bool:
    return _ROW.search(content, 0, _HEAD_BYTES) is not None


def read_libsvm(content: bytes, origin: str) -> LibsvmRows:
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        x, y = _parse(content)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{origin}, line {_first_bad_line(content)}: {str(error)[:200]}. A LIBSVM row is a "
            "numeric label, then index:value pairs in ascending order."
        ) from None
    # scikit-learn writes indices from 0, and says so when it writes a comment.
    declared = b"# Column indices are zero-based" in content[:_HEAD_BYTES]
    return LibsvmRows(origin, x, y, declared or bool((x.indices == 0).any()))


def _parse(content: bytes) -> Any:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(content), zero_based=True)


def _first_bad_line(content: bytes) -> int:
    """Found by bisection, since the parser does not say."""
    lines = content.split(b"\n")
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(b"\n".join(lines[low:middle]))
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return high


def aligned(
    files: Sequence[LibsvmRows], image_shape: ImageShape | None, other_side: Part | None = None
) -> list[Part]:
    """The files with one width and one first index, which no single file need show."""
    first = 0 if any(file.zero_based for file in files) else 1
    end = max(file.x.shape[1] for file in files)
    width = 0 if image_shape is None else math.prod(image_shape)
    if other_side is not None:
        width = other_side.x.shape[1]
        if first and end <= width:
            first = _first_index_by_likeness(files[0], other_side)
    width = max(width, end - first)
    parts = []
    for file in files:
        limits.check_shape(len(file.y), width, file.origin)
        parts.append(from_arrays(_columns(file, first, width), file.y, file.origin))
    return noted(parts, f"LIBSVM indices are counted from {first}.")


def _columns(file: LibsvmRows, first: int, width: int) -> Any:
    x = file.x[:, first:]
    x.resize(len(file.y), width)
    return x


def _first_index_by_likeness(file: LibsvmRows, other: Part) -> int:
    """Under the right one, each column is 0 about as often as it is on the other side."""
    rows, width = other.x.shape
    theirs = sum(np.count_nonzero(block, axis=0) for _, block in blocks(other.x)) / rows
    counts = [np.bincount(_columns(file, n, width).indices, minlength=width) for n in (0, 1)]
    ours = np.array(counts) / len(file.y)
    from_zero, from_one = np.square(ours - theirs).sum(axis=1)
    # A perfect likeness would lead by the whole distance between the two readings.
    if abs(from_zero - from_one) <= 0.5 * np.square(ours[0] - ours[1]).sum():
        raise InputError(
            f"{file.origin} does not show whether its indices start at 0 or at 1, and beside "
            f"{other.origin} that matters. Save both sides in one format, or write this one with "
            "dump_svmlight_file(..., zero_based=True, comment='any text')."
        )
    return int(from_one < from_zero)
