"""Whether a user's model wants a table's raw columns, rather than the prepared array."""

from typing import Any

import numpy as np

from gpubench.backends.custom_kinds import Configurable


def takes_frame(target: Any, built: Any, is_encoded: bool) -> bool:
    """Whether it says so itself, or starts with a step that picks columns or encodes text."""
    for owner in (built, target):
        if (said := getattr(owner, "takes_frame", None)) is not None:
            return bool(said)
    first = built
    while inner := _first_inner(first):
        (first,) = inner
    if not hasattr(first, "transform"):
        return False
    if branches := getattr(first, "transformer_list", None):
        return any(takes_frame(None, branch, is_encoded) for _, branch in branches)
    if isinstance(getattr(first, "transformers", None), list | tuple):
        # Positions mean the table's columns, which an array has only if nothing was encoded.
        return is_encoded or any(_selects_by_name(columns) for *_, columns in first.transformers)
    tags = first.__sklearn_tags__().input_tags if hasattr(first, "__sklearn_tags__") else None
    return tags is not None and bool(tags.categorical or tags.string)


def _first_inner(model: Any) -> list[Any]:
    """The first step of a pipeline, or what a search or a calibration wraps, if there is one."""
    if isinstance(steps := getattr(model, "steps", None), list):
        return [step for _, step in steps if step not in (None, "passthrough")][:1]
    params = model.get_params(deep=False) if isinstance(model, Configurable) else {}
    if isinstance(members := params.get("estimators"), list):
        return [member for _, member in members[:1]]
    return [params["estimator"]] if hasattr(params.get("estimator"), "fit") else []


def _selects_by_name(columns: Any) -> bool:
    if isinstance(columns, slice):
        columns = [columns.start, columns.stop]
    return callable(columns) or any(isinstance(column, str) for column in np.ravel(columns))
