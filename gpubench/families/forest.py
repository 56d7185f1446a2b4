"""Random forests, with the parameters of `gpubench.RandomForestClassifier`."""

from typing import Any

from gpubench.families.base import Family, ParityRule, SearchSpace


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

    def search_space(self, spread: float) -> SearchSpace:
        return SearchSpace(
            {"max_features": "sqrt", "min_samples_leaf": 1},
            {
                "max_features": ["sqrt", 0.2, 0.35, 0.6],
                "min_samples_leaf": [1, 2, 4, 10],
                "criterion": ["gini", "entropy"],
            },
        )

    def template(self) -> Any:
        from gpubench.estimators.forest import RandomForestClassifier

        return RandomForestClassifier()
