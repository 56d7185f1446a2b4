"""How messages name a user's rows and columns, and when two names are the same."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeAlias

Locate: TypeAlias = Callable[[int], str]
"""Says where a row is in its source, as `iris.csv, line 7`."""
MOST_NAMED = 20
"""Columns that one line of the notes names."""


def row_locator(origin: str, first: int = 1) -> Locate:
    return lambda row: f"{origin}, row {row + first}"


def fold(text: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def quoted(name: object) -> str:
    """Short, and with no live control character."""
    return repr(str(name)[:60])


def some(items: Sequence[str], most: int) -> str:
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def listed(names: Sequence[object], most: int = 6) -> str:
    return some([quoted(name) for name in names], most)
