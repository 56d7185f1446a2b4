"""Random forests, with the parameters of `gpubench.RandomForestClassifier`."""

from typing import Any

from gpubench.families.base import Family, ParityRule


class RandomForest(Family):
    recipes = {
        "rf": {
            "n_estimators": 100,
            "criterion": "gini",
            "max_depth": None,
            "min_samples_split": 2,
            "min_samples_leaf": 1,
            "max_features": "sqrt",
            "bootstrap": True,
        }
    }
    parity = ParityRule.AVERAGED

    def template(self) -> Any:
        from gpubench.estimators.forest import RandomForestClassifier

        return RandomForestClassifier()
