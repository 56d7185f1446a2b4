"""Class labels: integers where they all are whole numbers, otherwise text."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from gpubench.data.limits import MAX_CLASSES
from gpubench.data.part import Locate, listed
from gpubench.errors import InputError
from gpubench.protocol import Array

MAX_LABEL_LENGTH = 200
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_MISSING = {"?", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NULLS = {"None", "nan", "<NA>", "NaT"}
"""How the missing values of Python, NumPy and pandas print."""


def fold(text: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def clean_labels(y: Array, locate: Locate) -> Array:
    if y.dtype.kind in "iu":
        return y.astype(np.int64)
    if y.dtype.kind == "f":
        return _whole_numbers(y, locate)
    return _text(y, locate)


def _whole_numbers(y: Array, locate: Locate) -> Array:
    if np.isnan(y).any():
        raise _no_label(locate, int(np.isnan(y).argmax()))
    odd = (y != np.rint(y)) | (np.abs(y.astype(np.float64)) > 2**53)
    if odd.any():
        row = int(odd.argmax())
        raise InputError(
            f"{locate(row)}: the label {y[row]:g} is not a class. The target looks continuous, "
            "and gpubench classifies: use whole numbers or text, or another column with --label."
        )
    return y.astype(np.int64)


def _text(y: Array, locate: Locate) -> Array:
    values = y.tolist()
    if all(isinstance(value, float) for value in values):
        return _whole_numbers(y.astype(np.float64), locate)
    spelling = {value: _spell(value) for value in set(values)}
    names = set(spelling.values())
    words = {name for name in names if not _INTEGER.fullmatch(name)}
    # Among numbers `NA` marks a gap; among words it may well be a class.
    gaps = words if words != names and {fold(word) for word in words} <= _MISSING else {""}
    for row, value in enumerate(values):
        if spelling[value] in gaps:
            raise _no_label(locate, row)
        if len(spelling[value]) > MAX_LABEL_LENGTH:
            raise InputError(
                f"{locate(row)}: the label is longer than {MAX_LABEL_LENGTH} characters. "
                "Choose the column of classes with --label."
            )
    text = np.array([spelling[value] for value in values])
    # Folders named 01 and 1 are two classes, which as numbers would be one.
    if not words and len({int(name) for name in names}) == len(names):
        return text.astype(np.int64)
    return text


def _spell(value: object) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if text in _NULLS and not isinstance(value, str | bytes):
        return ""
    return unicodedata.normalize("NFC", text).strip("\0").strip()


def _no_label(locate: Locate, row: int) -> InputError:
    return InputError(f"{locate(row)}: the label is missing. Fill it in or remove the row.")


def spelt_like(y: Array, other: Array) -> Array:
    """`y` as text. Its 7 is the `007` of `other`, which stayed text for the words beside it."""
    if y.dtype.kind == "U":
        return y
    names = sorted(np.unique(other).tolist(), key=len, reverse=True)  # The plainest comes last.
    spelling = {int(name): name for name in names if _INTEGER.fullmatch(name)}
    return np.array([spelling.get(label, str(label)) for label in y.tolist()])


def check_classes(y: Array, origin: str) -> None:
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError(
            f"{origin} has only one class, {listed(classes.tolist())}. A classifier needs two "
            "or more; in a table, check --label."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{origin} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    if len(classes) > max(20, len(y) / 2):
        raise InputError(
            f"{origin} has {len(classes):,} different labels in {len(y):,} rows. The target looks "
            "continuous, and gpubench classifies; in a table, check --label."
        )


def label_notes(y_train: Array, y_test: Array) -> list[str]:
    """What about the classes would surprise someone who reads the accuracy."""
    trained, tested = np.unique(y_train), np.unique(y_test)
    notes = []
    if unseen := np.setdiff1d(tested, trained).tolist():
        notes.append(f"Classes with no training row, which no model can predict: {listed(unseen)}.")
    if untested := np.setdiff1d(trained, tested).tolist():
        notes.append(f"Classes with no test row: {listed(untested)}.")
    if alike := _spelt_alike(map(str, np.union1d(trained, tested))):
        notes.append(f"Labels that are spelt almost alike count as separate: {listed(alike)}.")
    return notes


def check_strays(y: Array, locate: Locate) -> None:
    """Refuse a typing slip in a table, which would otherwise become a class of one row."""
    if y.dtype.kind != "U":
        return
    counts = Counter(y.tolist())
    words = [name for name in counts if not _INTEGER.fullmatch(name)]
    suspects = words if len(words) == 1 and len(counts) > 2 else _spelt_alike(counts)
    if stray := next((name for name in suspects if counts[name] == 1), None):
        usual = [name for name, _ in counts.most_common() if name != stray]
        raise InputError(
            f"{locate(int((y == stray).argmax()))}: the label {stray!r} occurs once, and looks "
            f"like a slip beside {listed(usual)}. Correct it or remove the row."
        )


def _spelt_alike(names: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in names:
        if len(name) > 1:  # `a` and `A` are different letters.
            spellings[fold(name).rstrip(".")].append(name)
    return [name for alike in spellings.values() if len(alike) > 1 for name in alike]
