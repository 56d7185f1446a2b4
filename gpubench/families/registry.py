"""Families and recipes by name. Other packages add theirs to the group `gpubench.families`."""

from dataclasses import dataclass
from functools import cache

from gpubench import plugins
from gpubench.errors import InputError, UnavailableError, unknown
from gpubench.families.base import Family, Recipe
from gpubench.families.own import OWN_MODELS

_BUILT_IN = {
    "svm": "gpubench.families.svm:Svm",
    "rf": "gpubench.families.forest:RandomForest",
    "bp": "gpubench.families.mlp:Mlp",
    "cnn": "gpubench.families.cnn:Cnn",
    "gbt": "gpubench.families.boosting:BoostedTrees",
    "logreg": "gpubench.families.linear:Logistic",
    OWN_MODELS.name: "gpubench.families.own:OwnModels",
}


@dataclass(frozen=True)
class Catalogue:
    families: dict[str, Family]
    recipes: dict[str, Recipe]
    faults: dict[str, str]
    """Why a plug-in's family is missing. It must not stop the runs that do not use it."""


@cache
def catalogue() -> Catalogue:
    found = Catalogue({}, {}, {})
    for name, target in plugins.targets("gpubench.families", _BUILT_IN).items():
        try:
            family = plugins.instance("Family", name, target, Family)
        except UnavailableError as error:
            found.faults[name] = str(error)
            continue
        if taken := family.recipes.keys() & found.recipes.keys():
            found.faults[name] = f"Family {name!r} has a recipe {min(taken)!r}, which is taken."
            continue
        family.name, found.families[name] = name, family
        for model, params in family.recipes.items():
            fraction = family.train_fractions.get(model, 1.0)
            found.recipes[model] = Recipe(model, family, params, fraction)
    return found


def family(name: str) -> Family:
    """Stored results may name a family that is not installed. It is judged as a user's model is."""
    return catalogue().families.get(name, OWN_MODELS)


def recipe(name: object) -> Recipe:
    known = catalogue()
    if not isinstance(name, str) or name not in known.recipes:
        error = unknown("model", str(name), known.recipes)
        raise InputError(" ".join([str(error), *known.faults.values()]))
    return known.recipes[name]
