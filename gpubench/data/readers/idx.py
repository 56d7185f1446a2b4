"""IDX, the format of MNIST: a file of images and a file of labels for each side of the split."""

import math
import re
from pathlib import Path

import numpy as np

from gpubench.data.part import Part
from gpubench.data.readers.arrays import from_arrays
from gpubench.data.readers.files import read_bytes
from gpubench.data.wording import listed
from gpubench.errors import InputError
from gpubench.protocol import Array

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(
    r"(?P<side>.*?)[-_.]?(?P<kind>images|labels)[-.]idx\d-[a-z]+(?P<packed>\.gz)?", re.IGNORECASE
)
_TEST = re.compile(r"t10k|test")


def is_idx(path: Path) -> bool:
    return _NAME.fullmatch(path.name) is not None and path.is_file()


def decode(content: bytes, origin: object) -> Array:
    """The array in an IDX file: two zero bytes, a type, a rank, the sizes, then the values."""
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _TYPES:
        hint = " It is gzipped: end its name in .gz." if content[:2] == b"\x1f\x8b" else ""
        raise InputError(f"{origin} is not an IDX file.{hint}")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise InputError(
            f"{origin} is damaged: it holds {len(content):,} bytes and its header promises "
            f"{expected:,}. Copy or download it again."
        )
    values = np.frombuffer(content, dtype, offset=start).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)


def _sides(folder: Path) -> dict[str, dict[str, Path]]:
    """The files by side (`train`, `t10k`) and kind. An unpacked copy wins over its .gz."""
    sides: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir(), reverse=True):
        if (name := _NAME.fullmatch(path.name)) and path.is_file() and path.name[0] != ".":
            sides.setdefault(name["side"].lower(), {})[name["kind"].lower()] = path
    return sides


def _read_side(folder: Path, files: dict[str, Path]) -> Part:
    for kind in ("images", "labels"):
        if kind not in files:
            present = next(iter(files.values()))
            raise InputError(f"{folder} holds {present.name} but not the {kind} that go with it.")
    images, labels = (decode(read_bytes(files[kind]), files[kind]) for kind in ("images", "labels"))
    return from_arrays(images, labels, str(files["images"]))


def read_idx_file(path: Path) -> Part:
    """One file and its partner in the same folder."""
    name = _NAME.fullmatch(path.name)
    assert name is not None
    files = _sides(path.parent).get(name["side"].lower(), {})
    return _read_side(path.parent, files | {name["kind"].lower(): path})


def read_idx_folder(folder: Path) -> list[Part]:
    """The training side and then the test side, of those that are there."""
    sides = _sides(folder)
    tests = [side for side in sides if _TEST.search(side)]
    trains = [side for side in sides if side not in tests]
    if len(trains) > 1 or len(tests) > 1:
        raise InputError(
            f"{folder} holds several data sets: {listed(sorted(sides))}. "
            "Give one file of images to --data and one to --test-data."
        )
    return [_read_side(folder, sides[side]) for side in trains + tests]
