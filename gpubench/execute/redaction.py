"""Keeps the values of a user's rows out of the stored results, where a library quotes them."""

import re
from collections.abc import Collection
from dataclasses import replace

from gpubench.data.dataset import Dataset
from gpubench.results.schema import Trial

# Models get their rows as floats, so a list of whole numbers is a shape. scikit-learn words the
# limits of a parameter as "range [0.0, 1.0]". A long message may be cut off within its list.
_LIST_OF_FLOATS = re.compile(
    r"""
    (?<!range\ ) \[
    (?= [^\]]* (?<![\w.]) \d+ (?: \. | e[-+]\d ) )
    (?: [^\[\]] | \[ [^\[\]]* \]? )* \]*
    """,
    re.VERBOSE,
)
_QUOTATION = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)""")
_LEFT_OUT = "[values left out]"


def without_quotations(message: str, kept: Collection[str]) -> str:
    """For data that could not be read, where any quotation but those `kept` may be of a cell."""
    message = _LIST_OF_FLOATS.sub(_LEFT_OUT, message)
    return _QUOTATION.sub(lambda found: found[0] if found[2] in kept else _LEFT_OUT, message)


def without_row_values(trial: Trial, data: Dataset | None = None) -> Trial:
    """A model that was given the raw columns of `data` may quote their text too."""
    tables = [side.rows for side in data.raw] if data and data.raw else []

    def unless_a_cell(quotation: re.Match[str]) -> str:
        return _LEFT_OUT if any(rows.holds(quotation[2]) for rows in tables) else quotation[0]

    def redacted(message: str | None) -> str | None:
        return message and _QUOTATION.sub(unless_a_cell, _LIST_OF_FLOATS.sub(_LEFT_OUT, message))

    return replace(
        trial, reason=redacted(trial.reason), why_no_scores=redacted(trial.why_no_scores)
    )
