"""Keeps the values of a user's rows out of the stored results, where a library quotes them."""

import re
from dataclasses import replace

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


def without_row_values(trial: Trial) -> Trial:
    return replace(
        trial, reason=_redacted(trial.reason), why_no_scores=_redacted(trial.why_no_scores)
    )


def _redacted(message: str | None) -> str | None:
    return message and _LIST_OF_FLOATS.sub("[values left out]", message)
