"""Logistic regression with an L2 penalty, with the parameters of scikit-learn's."""

from collections.abc import Collection
from typing import Any

from gpubench.families.base import Family, LogUniform, Params, ParityRule, Rehearsal, SearchSpace

_STATED = {
    "C": 1.0,
    "fit_intercept": True,
    "class_weight": None,
    "solver": "lbfgs",
    # At scikit-learn's own 1e-4 and 100 iterations, back ends stop at different models.
    "tol": 1e-6,
    "max_iter": 5000,
}
_REHEARSED_TOL = 1e-2
"""Ends the warm-up early. A low `max_iter` would too, but with a warning that misleads."""


class Logistic(Family):
    recipes = {"logreg": _STATED}
    quickest = ("cuml", "sklearn")
    parity = ParityRule.SAME_ANSWERS

    def search_space(self, spread: float) -> SearchSpace:
        return SearchSpace({"C": 1.0}, {"C": LogUniform(1e-3, 100)})

    def template(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression()

    def parameter_names(self) -> Collection[str]:
        # The others choose another penalty, in ways that differ between scikit-learn's versions.
        return _STATED.keys()

    def rehearsal(self, params: Params, n_rows: int) -> Rehearsal:
        return Rehearsal({**params, "tol": max(params["tol"], _REHEARSED_TOL)})
