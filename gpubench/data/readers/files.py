"""The bytes of a file, unpacked if its name ends in .gz, .bz2 or .xz."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tarfile import TarError
from zipfile import BadZipFile

from gpubench.data import limits
from gpubench.errors import InputError

_UNPACKERS: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_CHUNK_BYTES = 2**24


def format_suffix(path: Path) -> str:
    """The extension that names the format: `.csv` for `Train.CSV.gz`."""
    packed = path.suffix.lower() in _UNPACKERS
    return (path.with_suffix("") if packed else path).suffix.lower()


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Turn the many ways in which libraries report a bad file into one error that names it."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        OverflowError,
        BadZipFile,
        TarError,
        lzma.LZMAError,
        zlib.error,
    ) as error:
        raise InputError(f"Cannot read {what}: {error}") from error


def read_bytes(path: Path) -> bytes:
    with reading(path):
        limits.check_file(path)
        unpack = _UNPACKERS.get(path.suffix.lower())
        if unpack is None:
            return path.read_bytes()
        chunks: list[bytes] = []
        with unpack(path) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                chunks.append(chunk)
                # Joining the chunks holds the content twice.
                limits.check_bytes(2 * _CHUNK_BYTES * len(chunks), f"Unpacking {path}")
        return b"".join(chunks)
