"""Figures and users' names as short text, the same in every table."""

from collections.abc import Collection

from gpubench.analysis.metrics import Metric

ABSENT = "-"
NOT_REACHED = "not reached"


def significant(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = 2 - int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(decimals, 0)}f}"


def seconds(value: float | None) -> str:
    if value is None:
        return ABSENT
    unit, scale = (
        ("s", 1) if value >= 0.9995 else ("ms", 1e3) if value >= 0.9995e-3 else ("us", 1e6)
    )
    return f"{significant(value * scale)} {unit}"


def size(n_bytes: float | None) -> str:
    if n_bytes is None:
        return ABSENT
    unit, scale = ("GB", 1e9) if n_bytes >= 1e9 else ("MB", 1e6) if n_bytes >= 1e6 else ("kB", 1e3)
    return f"{significant(n_bytes / scale)} {unit}"


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{fraction:.2%}"


def bare_percent(fraction: float | None) -> str:
    """For a column whose heading gives the unit."""
    return percent(fraction).removesuffix("%")


def span(counts: Collection[int]) -> str:
    """The least to the greatest, or the one count that they all are."""
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def status(name: str) -> str:
    return name.replace("_", " ")


def points(difference: float | None) -> str:
    """A difference between two accuracies, in percentage points."""
    return ABSENT if difference is None else f"{100 * difference:+z.2f}"


def score(value: float | None, metric: Metric) -> str:
    """A share of the rows as a percentage, and any other score as it is usually quoted."""
    return percent(value) if value is None or metric.is_hit_rate else f"{value:.4f}"


def score_change(difference: float | None, metric: Metric) -> str:
    return points(difference) if difference is None or metric.is_hit_rate else f"{difference:+z.4f}"


def capitalized(words: str) -> str:
    """Unlike `str.capitalize`, it leaves an acronym as it is."""
    return words[:1].upper() + words[1:]


def times(ratio: float) -> str:
    return f"{significant(ratio)}x"


def printable(text: str, encoding: str = "utf-8") -> str:
    """`text` on one line, with escapes for control characters and for what `encoding` lacks."""
    visible = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return visible.encode(encoding, "backslashreplace").decode(encoding)
