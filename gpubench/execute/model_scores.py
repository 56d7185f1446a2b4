"""A fitted model's scores, by scikit-learn's protocol, checked and in one shape for all."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpubench.arrays import protected
from gpubench.errors import UnavailableError
from gpubench.execute.staging import Arrays
from gpubench.protocol import Array
from gpubench.results.scores import MAX_SCORES, ScoreKind

_METHODS: dict[str, ScoreKind] = {
    "predict_proba": "probabilities",
    "decision_function": "decisions",
}
_ROUNDING = 1e-5


def scores_of(model: Any, arrays: Arrays, rows: Array | slice) -> tuple[ScoreKind, Array]:
    """For these test rows, a column for each class. Raises UnavailableError to say why not."""
    method = next((name for name in _METHODS if hasattr(model, name)), None)
    if method is None:
        raise UnavailableError("the model has neither predict_proba nor decision_function")
    n_rows, n_classes = len(arrays.y_test), int(max(arrays.y_train.max(), arrays.y_test.max())) + 1
    if n_rows * n_classes > MAX_SCORES:
        raise UnavailableError(
            f"{n_rows:,} test rows x {n_classes:,} classes are more than the {MAX_SCORES:,} "
            "scores that a trial keeps"
        )
    kind, x = _METHODS[method], protected(arrays.x_test, rows)
    try:
        known = np.asarray(getattr(model, "classes_", np.unique(arrays.y_train)), np.intp)
        given = _checked(np.asarray(getattr(model, method)(x)), kind, len(x), len(known))
        if kind == "decisions" and len(known) == 3 and _decides_by_pair(model):
            raise ValueError("it gave a column for each pair of classes, not for each class")
        # A class that the model never saw comes last on every row.
        lowest = 0 if kind == "probabilities" else -np.inf
        values = np.full((len(x), n_classes), lowest, given.dtype)
        values[:, known] = given
    except Exception as error:  # The trial stands, also in a test that hosts the model itself.
        raise UnavailableError(f"{method} failed: {type(error).__name__}: {error}") from error
    return kind, values


def _checked(given: Array, kind: ScoreKind, n_rows: int, n_classes: int) -> Array:
    # float32 stays, since log loss counts no probability as less than its type's epsilon.
    given = given if given.dtype == np.float32 else given.astype(np.float64)
    if n_classes == 2 and given.shape in ((n_rows,), (n_rows, 1)):
        given = np.column_stack([1 - given if kind == "probabilities" else -given, given])
    if given.shape != (n_rows, n_classes):
        raise ValueError(f"it gave shape {given.shape} for {n_rows} rows of {n_classes} classes")
    if np.isnan(given).any():
        raise ValueError("it gave NaN")
    if kind == "probabilities" and not -_ROUNDING <= given.min() <= given.max() <= 1 + _ROUNDING:
        raise ValueError("it gave values outside 0 to 1")
    return given


def _decides_by_pair(model: Any) -> bool:
    """Three classes make three pairs, so the shape of an SVM's decisions cannot tell."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    return any(params[name] == "ovo" for name in params if name.endswith("decision_function_shape"))
