"""Numbers as people write them: `1.234,5`, `$1,200`, `12%`, `(3.50)`."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpubench.data.choices import DECIMAL_MARKS
from gpubench.protocol import Array

_EVIDENCE_CELLS = 300
_CURRENCIES = "$€£¥₹₩₽"
_MINUS_SIGNS = "\N{MINUS SIGN}\N{EN DASH}"
_GROUP_MARKS = " '\N{RIGHT SINGLE QUOTATION MARK}"


@cache
def _pattern(decimal: str, currencies: str = _CURRENCIES) -> str:
    """In the syntax that Python and Arrow share."""
    group, money = f"[{_other(decimal)}{_GROUP_MARKS}]", f"[{currencies}]"
    indian = f"[1-9][0-9]?(?:[{_other(decimal)}][0-9]{{2}})+[{_other(decimal)}][0-9]{{3}}"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|{indian})"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    amount = f"(?:{money} ?{digits}|{digits}(?: ?{money}| ?%)?)"
    minus = f"[-{_MINUS_SIGNS}]"
    signed = rf"(?:\+|{minus})?{amount}|{amount}{minus}|\({amount}\)"
    return rf"^(?:{signed}|{money} ?(?:{minus}{digits}|\({digits}\)))$"


def _other(decimal: str) -> str:
    return "," if decimal == "." else "."


def fitting_marks(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number."""
    return [mark for mark in DECIMAL_MARKS if re.match(_pattern(mark), cell)]


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells fit only that one and none fits only the other."""
    fits = (fitting_marks(cell) for cell in cells if "." in cell or "," in cell)
    marks = {fit[0] for fit in islice(fits, _EVIDENCE_CELLS) if len(fit) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(texts: Any, decimal: str) -> Array:
    """The value of each text in an Arrow array, or NaN. A second currency is no number."""
    content = texts.buffers()[2].to_pybytes().decode(errors="ignore")
    currency = max(_CURRENCIES, key=content.count)
    valid = pc.match_substring_regex(texts, _pattern(decimal, currency))
    texts = texts.filter(valid)
    digits = pc.utf8_trim(texts, f"-+()% {_MINUS_SIGNS}{currency}")
    for mark in _other(decimal) + _GROUP_MARKS:
        if mark in content:
            digits = pc.replace_substring(digits, mark, "")
    if decimal != ".":
        digits = pc.replace_substring(digits, decimal, ".")
    magnitude = digits.cast(pa.float64()).to_numpy()
    negative = pc.match_substring_regex(texts, f"^[^0-9]*[-({_MINUS_SIGNS}]|[-{_MINUS_SIGNS}]$")
    if "%" in content:
        magnitude = np.where(pc.match_substring(texts, "%"), magnitude / 100, magnitude)
    values = np.full(len(valid), np.nan)
    values[np.asarray(valid)] = np.where(negative, -magnitude, magnitude)
    return values
