"""Dates and times of day as people write them, read as seconds since 1970 in UTC."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gpubench.protocol import Array

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?"
_YEAR_FIRST = r"^[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_LOOKS_LIKE_A_DATE = re.compile(
    rf"{_YEAR_FIRST}|[0-9]{{1,2}}[-/. ]([0-9]{{1,2}}|{_MONTH})[-/. ][0-9]{{2}}"
    rf"|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}|{_CLOCK}$"
)
_IN_ANY_ORDER = (
    *("%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_BY_ORDER = {
    "dmy": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", *_IN_ANY_ORDER),
    "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y", *_IN_ANY_ORDER),
}
_CLOCK_FORMATS = (
    *("%H:%M", "%H:%M:%S", "%H:%M:%S.%f"),
    *("%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I:%M:%S%p"),
)
_DAY = 86_400


def looks_like_a_date(cell: str) -> bool:
    return _LOOKS_LIKE_A_DATE.match(cell) is not None


def as_seconds(moments: Array) -> Array:
    milliseconds = moments.astype("datetime64[ms]").astype(np.int64)
    return np.where(np.isnat(moments), np.nan, milliseconds / 1000)


def parse_dates(texts: Any, order: str) -> Array:
    """The moment of each text in an Arrow array, or NaN."""
    seconds = np.full(len(texts), np.nan)
    year_first = np.asarray(pc.match_substring_regex(texts, _YEAR_FIRST))
    seconds[year_first] = _first_fit(texts.filter(year_first), ["ISO8601"])
    left = np.isnan(seconds) & np.asarray(pc.not_equal(texts, ""))
    parts = pc.extract_regex(texts.filter(left), f"(?s)^(?P<day>.*?)[ ,]*(?P<clock>{_CLOCK})?$")
    day = _first_fit(parts.field("day"), [*_BY_ORDER[order], "%Y-%m-%d", "%Y/%m/%d"])
    seconds[left] = day + _first_fit(parts.field("clock"), _CLOCK_FORMATS) % _DAY
    return seconds


def _first_fit(texts: Any, formats: Sequence[str]) -> Array:
    """Each text by the first format that fits it. An empty one is 0."""
    import pandas as pd

    coded = texts.dictionary_encode()
    distinct = coded.dictionary.to_numpy(zero_copy_only=False)
    seconds = np.where(distinct == "", 0, np.nan)
    # pandas would read `now` and `today` as the present moment.
    has_digit = np.asarray(pc.match_substring_regex(coded.dictionary, "[0-9]"))
    for form in formats:
        if (left := np.isnan(seconds) & has_digit).any():
            moments = pd.to_datetime(distinct[left], format=form, errors="coerce", utc=True)
            seconds[left] = as_seconds(moments.tz_convert(None).to_numpy())
    return np.asarray(seconds[coded.indices.to_numpy()])
