"""From a file's bytes to its lines of cells: the encoding and the delimiter."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpubench.data.readers.heading import SAMPLE_LINES, TextLine
from gpubench.errors import InputError

# The first that fits is taken. By the look of the text, which is mostly digits, a few accents would
# pass for Cyrillic, and even valid UTF-8 might lose.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SNIFFED_BYTES = 2**14
_SNIFFED_LINE_LENGTH = 400
_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_LINES = 20
_MAX_CELL_LENGTH = 2**31 - 1
_SNIFF = """select Delimiter, len(Columns) from sniff_csv(
    ?, quote='"', escape='"', comment='', null_padding=?, all_varchar=true)"""
_DECIMAL = r"-?\d+,\d+(?:[eE][-+]?\d+)?"
# Beside a semicolon, a comma in a number or before a space divides no cells.
_INNER_COMMA = re.compile(rf"(?<![^;|]){_DECIMAL}(?![^;|])|, ")
_DIVIDED_BY_BLANKS = re.compile(rf"\s*(?:{_DECIMAL}|[^\s,;|]+)(?: +(?:{_DECIMAL}|[^\s,;|]+))+\s*")
_ESCAPED_QUOTE = re.compile(rb'\\"[^,;\t|\r\n"]')
_LINE_EDGES = re.compile(rb"(?m)^ +| +(?=\r?$)")
_WIDE_BLANKS = re.compile(rb"  +")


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


def as_delimited(content: bytes, delimiter: str | None) -> tuple[bytes, str]:
    """The content with quotes and blanks as Arrow knows them, and its delimiter."""
    if _ESCAPED_QUOTE.search(content, 0, _SNIFFED_BYTES):
        content = content.replace(b'\\"', b'""')
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    top = "".join(text.readlines(_SNIFFED_BYTES) + list(islice(text, _MIN_SAMPLE_LINES)))
    delimiter = delimiter or _find_delimiter(top)
    if delimiter != " ":
        return content, delimiter
    with_tabs = max(_READINGS_OF_BLANKS, key=lambda read: _evenness(read(top.encode())))
    return with_tabs(content), "\t"


def _find_delimiter(top: str) -> str:
    """A space where nothing else divides most lines."""
    unquoted = re.sub(r'"[^"]*"', "q", top).replace('"', "q")
    lines = [line for line in unquoted.split("\n") if line.strip()][:SAMPLE_LINES]
    outlines = list(map(_outline, lines))
    with TemporaryDirectory() as folder, _sniffer().cursor() as cursor:
        path = Path(folder, "top.csv")
        path.write_text("".join(f"{outline}\n" for outline in outlines) or "x\n", newline="")
        for allows_short_rows in (False, True):
            delimiter, width = cursor.execute(_SNIFF, [str(path), allows_short_rows]).fetchone()
            if width > 1:
                break
    divided = [line for line in lines if delimiter in line]
    if 2 * len(divided) <= len(lines) or all(map(_DIVIDED_BY_BLANKS.fullmatch, divided)):
        return " "
    return str(delimiter)


def _outline(line: str) -> str:
    """Only the marks that may divide its cells. A sniffer favours whichever gives the most."""
    line = re.sub(r"(?<=[,;])\t+", "", line)  # Such a tab only lines the cells up.
    if "\t" in line.strip():
        line = re.sub("[,;|]", "", line)
    elif ";" in line:
        line = _INNER_COMMA.sub("x", line)
    return re.sub(r"[^,;|\t]+", "x", line[: 100 * _SNIFFED_LINE_LENGTH])[:_SNIFFED_LINE_LENGTH]


def _outside_quotes(change: Callable[[bytes], bytes], content: bytes) -> bytes:
    pieces = content.split(b'"')
    pieces[::2] = map(change, pieces[::2])
    return b'"'.join(pieces)


def _each_blank(content: bytes) -> bytes:
    return _outside_quotes(lambda piece: piece.replace(b" ", b"\t"), content)


def _wide_runs(content: bytes) -> bytes:
    content = content.replace(b"\t", b"  ")
    if b"\n " in content or b" \n" in content or b" \r" in content or content[:1] == b" ":
        content = _LINE_EDGES.sub(b"", content)
    return _outside_quotes(partial(_WIDE_BLANKS.sub, b"\t"), content)


def _any_runs(content: bytes) -> bytes:
    return _each_blank(_wide_runs(content))


_READINGS_OF_BLANKS = (_any_runs, _wide_runs, _each_blank)
"""What divides cells: any run of blanks; two or more, as in `New York  3`; or each single one."""


def _evenness(content: bytes) -> int:
    """How many lines have the commonest number of cells, if that is more than one."""
    widths = Counter(len(line.cells) for line in sample_lines(content, "\t")[1:])
    return max((lines for width, lines in widths.items() if width > 1), default=0)


def lines_of(content: bytes, delimiter: str, strict: bool = False) -> Iterator[TextLine]:
    """The lines that are not blank. Slow, so only for the top of a file or for an untidy one."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    csv.field_size_limit(_MAX_CELL_LENGTH)  # By default a long review would pass for an open quote.
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            line = TextLine(number, list(map(str.strip, cells)))
            if any(line.cells):
                yield line
            number = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {number}: {error}") from None


def sample_lines(content: bytes, delimiter: str) -> list[TextLine]:
    sample: list[TextLine] = []
    cells = 0
    for line in islice(lines_of(content, delimiter), SAMPLE_LINES):
        sample.append(line)
        cells += len(line.cells)
        if cells > _SAMPLE_CELLS and len(sample) > _MIN_SAMPLE_LINES:
            break
    return sample
