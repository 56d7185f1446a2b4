"""Kernel support vector machines, with the parameters of `gpubench.SVC`."""

from typing import Any

from gpubench.families.base import Family, LogUniform, ParityRule, SearchSpace

_STATED = {"kernel": "rbf", "C": 1000.0, "gamma": "auto", "tol": 1e-3}


class Svm(Family):
    recipes = {"svm": _STATED, "svm-reconstructed": _STATED | {"C": 1.0}}
    # Tied votes cost nothing, because every adapter breaks them as libsvm does.
    parity = ParityRule.SAME_ANSWERS

    def search_space(self, spread: float) -> SearchSpace:
        # Two rows lie about sqrt(2 * spread) apart, so this is the kernel's natural width.
        gamma = 1 / spread
        return SearchSpace(
            {"C": 1.0, "gamma": gamma},
            {"C": LogUniform(0.3, 300), "gamma": LogUniform(gamma / 10, 8 * gamma)},
        )

    def template(self) -> Any:
        from gpubench.estimators.svc import SVC

        return SVC()
