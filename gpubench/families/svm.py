"""Kernel support vector machines, with the parameters of `gpubench.SVC`."""

from typing import Any

from gpubench.families.base import Family, ParityRule

_STATED = {"kernel": "rbf", "C": 1000.0, "gamma": "auto", "tol": 1e-3}


class Svm(Family):
    recipes = {"svm": _STATED, "svm-reconstructed": _STATED | {"C": 1.0}}
    # Tied votes cost nothing, because every adapter breaks them as libsvm does.
    parity = ParityRule.SAME_ANSWERS

    def template(self) -> Any:
        from gpubench.estimators.svc import SVC

        return SVC()
