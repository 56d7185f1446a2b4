"""Class labels: integers where they all are whole numbers, otherwise text."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpubench.data.limits import MAX_CLASSES
from gpubench.data.wording import Locate, fold, listed
from gpubench.errors import InputError
from gpubench.protocol import Array

MAX_LABEL_LENGTH = 200
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_DECIMAL = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MISSING = {"?", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NULLS = {"None", "nan", "<NA>", "NaT"}
"""How the missing values of Python, NumPy and pandas print."""
_MAX_DECIMAL_CLASSES = 100
_MIN_ROWS_PER_DECIMAL_CLASS = 5


@dataclass(frozen=True, eq=False)
class Coded:
    """A value for each row, as an index into the sorted `names`. Small integers sort fast."""

    names: Array
    codes: Array

    @classmethod
    def of(cls, names: Array, codes: Array) -> Self:
        """From `names` in any order, and with repeats."""
        distinct, place = np.unique(names, return_inverse=True)
        return cls(distinct, place.astype(np.min_scalar_type(len(distinct)))[codes])

    def take(self, rows: Array | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def values(self) -> Array:
        return np.asarray(self.names[self.codes])

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.names))

    @property
    def present(self) -> Array:
        """The names that have a row."""
        return np.asarray(self.names[self.counts > 0])

    def first_row(self, name: object) -> int:
        return int((self.values == name).argmax())


def clean_labels(y: Array, locate: Locate) -> Coded:
    if y.dtype.kind == "O":
        if not all(isinstance(value, float) for value in y):
            return text_labels(*_distinct(np.array([_spell(value) for value in y], object)), locate)
        y = y.astype(np.float64)
    if y.dtype.kind not in "iuf":
        return text_labels(*_distinct(y), locate)
    if y.dtype.kind == "f":
        _check_whole(y, locate)
    return Coded.of(*np.unique(y.astype(np.int64), return_inverse=True))


def _distinct(y: Array) -> tuple[list[Any], Array]:
    place: dict[Any, int] = {}
    codes = np.array([place.setdefault(value, len(place)) for value in y.tolist()])
    return list(place), codes


def _check_whole(y: Array, locate: Locate) -> None:
    if np.isnan(y).any():
        raise _no_label(locate, int(np.isnan(y).argmax()))
    odd = (y != np.rint(y)) | (np.abs(y.astype(np.float64)) > 2**53)
    if odd.any():
        raise _continuous(locate, int(odd.argmax()), f"{y[odd.argmax()]:g}")


def text_labels(
    texts: Sequence[object], codes: Array, locate: Locate, is_categorical: bool = False
) -> Coded:
    """Row `r` has the label `texts[codes[r]]`. `is_categorical` vouches for decimal numbers."""

    def first_row(faulty: Iterable[bool]) -> int | None:
        rows = np.fromiter(faulty, bool)[codes]
        return int(rows.argmax()) if rows.any() else None

    names = [_spell(text) for text in texts]
    words = {name for name in names if not _DECIMAL.fullmatch(name)}
    # Among numbers `NA` marks a gap; among words it may well be a class.
    gaps = words if words != set(names) and set(map(fold, words)) <= _MISSING else {""}
    if (row := first_row(name in gaps for name in names)) is not None:
        raise _no_label(locate, row)
    if (row := first_row(len(name) > MAX_LABEL_LENGTH for name in names)) is not None:
        raise InputError(
            f"{locate(row)}: the label is longer than {MAX_LABEL_LENGTH} characters. "
            "Choose the column of classes with --label."
        )
    if words:
        return Coded.of(np.array(names), codes)
    if (row := first_row(not _number(name).is_integer() for name in names)) is None:
        return Coded.of(_whole_numbers(names), codes)
    # Chapters 1.1 and 1.2 are classes. A measurement has many values.
    most = min(_MAX_DECIMAL_CLASSES, max(2, len(codes) / _MIN_ROWS_PER_DECIMAL_CLASS))
    if len(names) > most and not is_categorical:
        raise _continuous(locate, row, names[codes[row]])
    return Coded.of(np.array(names), codes)


def _number(name: str) -> float:
    return float(name.replace(",", "."))


def _whole_numbers(names: Sequence[str]) -> Array:
    """1, +1 and 1.0 are one class, but 01 is another. Then all stay text, to be told apart."""
    plain = [n.lstrip("+") if n.lstrip("+-").isdecimal() else f"{_number(n):.0f}" for n in names]
    fit = all(map(_INTEGER.fullmatch, plain)) and len(set(map(int, plain))) == len(set(plain))
    return np.array(plain, np.int64 if fit else str)


def _spell(value: object) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if text in _NULLS and not isinstance(value, str | bytes):
        return ""
    return unicodedata.normalize("NFC", text).strip("\0").strip()


def _no_label(locate: Locate, row: int) -> InputError:
    return InputError(f"{locate(row)}: the label is missing. Fill it in or remove the row.")


def _continuous(locate: Locate, row: int, label: str) -> InputError:
    return InputError(
        f"{locate(row)}: the label {label} is not a class. The target looks continuous, and "
        "gpubench classifies: use whole numbers or text, or another column with --label."
    )


def spelt_like(y: Coded, other: Coded) -> Coded:
    """`y` as text. Its 7 is the `007` of `other`, which stayed text for the words beside it."""
    if y.names.dtype.kind == "U":
        return y
    names = sorted(other.names.tolist(), key=len, reverse=True)  # The plainest comes last.
    spelling = {int(name): name for name in names if _INTEGER.fullmatch(name)}
    return Coded.of(np.array([spelling.get(n, str(n)) for n in y.names.tolist()]), y.codes)


def check_classes(y: Coded, origin: str) -> None:
    classes, rows = len(y.names), len(y.codes)
    if classes < 2:
        raise InputError(
            f"{origin} has only one class, {listed(y.names.tolist())}. A classifier needs two "
            "or more; in a table, check --label."
        )
    if classes > MAX_CLASSES:
        raise InputError(f"{origin} has {classes:,} classes; the limit is {MAX_CLASSES:,}.")
    if classes > max(20, rows / 2):
        raise InputError(
            f"{origin} has {classes:,} different labels in {rows:,} rows. The target looks "
            "continuous, and gpubench classifies; in a table, check --label."
        )


def label_notes(y_train: Coded, y_test: Coded) -> list[str]:
    """What about the classes would surprise someone who reads the accuracy."""
    trained, tested = y_train.present, y_test.present
    notes = []
    if unseen := np.setdiff1d(tested, trained).tolist():
        notes.append(f"Classes with no training row, which no model can predict: {listed(unseen)}.")
    if untested := np.setdiff1d(trained, tested).tolist():
        notes.append(f"Classes with no test row: {listed(untested)}.")
    if alike := _spelt_alike(map(str, np.union1d(trained, tested))):
        notes.append(f"Labels that are spelt almost alike count as separate: {listed(alike)}.")
    return notes


def check_strays(y: Coded, locate: Locate) -> None:
    """Refuse a typing slip in a table, which would otherwise become a class of one row."""
    if y.names.dtype.kind != "U":
        return
    counts = dict(zip(y.names.tolist(), y.counts.tolist(), strict=True))
    words = [name for name in counts if not _DECIMAL.fullmatch(name)]
    suspects = words if len(words) == 1 and len(counts) > 2 else _spelt_alike(counts)
    if stray := next((name for name in suspects if counts[name] == 1), None):
        usual = sorted(counts.keys() - {stray}, key=lambda name: (-counts[name], name))
        raise InputError(
            f"{locate(y.first_row(stray))}: the label {stray!r} occurs once, and looks "
            f"like a slip beside {listed(usual)}. Correct it or remove the row."
        )


def _spelt_alike(names: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in names:
        if len(name) > 1:  # `a` and `A` are different letters.
            spellings[fold(name).rstrip(".")].append(name)
    return [name for alike in spellings.values() if len(alike) > 1 for name in alike]
