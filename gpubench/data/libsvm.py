"""LIBSVM text: `label index:value ...`, with the zeros left out."""

import codecs
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpubench.data import limits
from gpubench.data.arrays import from_arrays
from gpubench.data.part import ImageShape, Part, noted
from gpubench.errors import InputError
from gpubench.protocol import Array

_ROW = re.compile(rb"^[ \t]*[^\s#:;]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\deE]+(?:\s|$)", re.MULTILINE)
_HEAD_BYTES = 2**14


@dataclass(frozen=True, eq=False)
class SparseRows:
    origin: str
    x: Any
    """A scipy CSR matrix whose column numbers are the file's indices."""
    y: Array
    zero_based: bool
    """The file shows that its indices start at 0."""


def is_libsvm(content: bytes) -> bool:
    return _ROW.search(content, 0, _HEAD_BYTES) is not None


def read_libsvm(content: bytes, origin: str) -> SparseRows:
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
    return SparseRows(origin, x, y, declared or bool((x.indices == 0).any()))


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


def densify(files: Sequence[SparseRows], image_shape: ImageShape | None) -> list[Part]:
    """The files with one width and one first index, which no single file need show."""
    first = 0 if any(file.zero_based for file in files) else 1
    width = max(file.x.shape[1] for file in files) - first
    if image_shape is not None:
        width = max(width, math.prod(image_shape))
    parts = []
    for file in files:
        limits.check_shape(len(file.y), width, file.origin)
        x = file.x[:, first:]
        x.resize(len(file.y), width)
        parts.append(from_arrays(x, file.y, file.origin))
    return noted(parts, f"LIBSVM indices are counted from {first}.")
