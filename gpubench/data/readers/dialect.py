"""From a file's bytes to its lines of cells: the encoding and the delimiter."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from typing import Any

from gpubench.data.readers.heading import SAMPLE_LINES, Line
from gpubench.errors import InputError

# The first that fits is taken. By the look of the text, which is mostly digits, a few accents would
# pass for Cyrillic, and even valid UTF-8 might lose.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SNIFFED_BYTES = 2**14
_SNIFFED_LINE_BYTES = 400
_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_LINES = 20
# The comma of `1,5;2` must not pass for the delimiter.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d+[;\t| ])|(?<=[;\t| ])(-?\d+),(?=\d+$)", re.MULTILINE)
_SNIFF = """select Delimiter from sniff_csv(
    ?, quote='"', escape='"', comment='', null_padding=true, strict_mode=false, all_varchar=true)"""


def as_utf8(content: bytes, origin: str, encoding: str | None) -> tuple[bytes, list[str]]:
    """The content without a byte order mark, and a note if its encoding was a guess."""
    notes = []
    if encoding is not None:
        try:
            content = content.decode(encoding).encode()
        except UnicodeError as error:
            raise InputError(f"{origin} is not in the --encoding {encoding}: {error}") from None
    elif not content.isascii():
        from charset_normalizer import from_bytes

        fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
        found = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if found is None:
            raise _not_text(origin)
        content = content if found.encoding == "utf_8" else str(found).encode()
        if found.encoding == "cp1252":
            notes.append(f"{origin} is not UTF-8, and is read as Windows-1252; see --encoding.")
    if b"\0" in content[:8]:
        raise _not_text(origin)
    return content.removeprefix(codecs.BOM_UTF8), notes


def _not_text(origin: str) -> InputError:
    return InputError(
        f"{origin} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, give --encoding. "
        "The other formats are Parquet, xlsx, npz, IDX and folders of images."
    )


@cache
def _sniffer() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def find_delimiter(content: bytes) -> str:
    """A space stands for any run of blanks, where nothing else divides most lines."""
    top = [line for line in _top_lines(content) if line.strip()]
    with TemporaryDirectory() as folder, _sniffer().cursor() as cursor:
        path = Path(folder, "top.csv")
        path.write_text(_DECIMAL_COMMA.sub(r"\1.", "\n".join(top)) + "\n", "utf-8", newline="")
        delimiter: str = cursor.execute(_SNIFF, [str(path)]).fetchone()[0]
    masked = _DECIMAL_COMMA.sub(r"\1.", "\n".join(top)).encode()
    widths = [len(line.cells) for line in sample_lines(masked, delimiter)]
    return delimiter if widths and mode(reversed(widths)) > 1 else " "


def _top_lines(content: bytes) -> list[str]:
    """Each with its quoted cells reduced to a letter, and cut short, for a quick and safe look."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    top = "".join(text.readlines(_SNIFFED_BYTES) + list(islice(text, _MIN_SAMPLE_LINES)))
    lines = re.sub(r'"[^"]*"', "q", top).replace('"', "q").replace("\0", "").splitlines()
    return [line[:_SNIFFED_LINE_BYTES] for line in lines[:SAMPLE_LINES]]


def lines_of(content: bytes, delimiter: str, strict: bool = False) -> Iterator[Line]:
    """The lines that are not blank. Slow, so only for the top of a file or for an untidy one."""
    text: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    if delimiter == " ":
        text = (line.replace("\t", " ").strip() + "\n" for line in text)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            line = Line(number, list(map(str.strip, cells)))
            if any(line.cells):
                yield line
            number = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {number}: {error}") from None


def sample_lines(content: bytes, delimiter: str) -> list[Line]:
    sample: list[Line] = []
    cells = 0
    for line in islice(lines_of(content, delimiter), SAMPLE_LINES):
        sample.append(line)
        cells += len(line.cells)
        if cells > _SAMPLE_CELLS and len(sample) > _MIN_SAMPLE_LINES:
            break
    return sample
