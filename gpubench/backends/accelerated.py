"""Where sklearnex and cuML both read a setting otherwise than scikit-learn does.

They are built alike: an SVM solver on blocks of rows, in the precision of its input, and trees that
grow on the bootstrap's draws, where scikit-learn's grow on the distinct rows with weights.
`params` holds every setting of the model, under scikit-learn's names.
"""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from gpubench.errors import UnavailableError

_SUMMED_ROUNDINGS = 100
"""A gradient sums many terms, so even at a small C it is off by this many of float32's steps."""


def refuse_iteration_limit(library: str, params: Mapping[str, Any]) -> None:
    if params["max_iter"] != -1:
        raise UnavailableError(
            f"{library} has no counterpart of max_iter={params['max_iter']}: it solves blocks of "
            "rows, so it would stop at another model than libsvm"
        )


def svm_dtype(params: Mapping[str, Any]) -> type[np.floating[Any]]:
    """float32, which is faster, unless its rounding could exceed the tolerance.

    Each kernel value's error is multiplied by a coefficient of up to C. Beyond the tolerance, the
    solver ends at another model, or never ends.
    """
    rounding = max(params["C"], _SUMMED_ROUNDINGS) * float(np.finfo(np.float32).eps)
    return np.float64 if rounding > params["tol"] else np.float32


def refuse_row_counts(library: str, params: Mapping[str, Any]) -> None:
    """Refuse a least number of rows in a node, unless no row can be drawn twice."""
    for name, unlimited in (("min_samples_leaf", 1), ("min_samples_split", 2)):
        if params["bootstrap"] and params[name] != unlimited:
            raise UnavailableError(
                f"{library} has no counterpart of {name}={params[name]} with a bootstrap: it "
                "counts a row as often as it was drawn, and scikit-learn counts it once"
            )


def draws_per_tree(params: Mapping[str, Any], n_rows: int) -> int:
    size = params["max_samples"]
    if size is None:
        return n_rows
    return int(size) if isinstance(size, Integral) else max(1, int(size * n_rows))


def draws_per_leaf(params: Mapping[str, Any], n_rows: int) -> int:
    """The fewest draws that make up `min_weight_fraction_leaf`, where each weighs the same."""
    return max(1, math.ceil(params["min_weight_fraction_leaf"] * draws_per_tree(params, n_rows)))
