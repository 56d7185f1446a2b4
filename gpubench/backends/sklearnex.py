"""Intel's extension for scikit-learn: the fastest CPU peer."""

from importlib.util import find_spec
from typing import Any

from gpubench.backends.base import Adapter, Backend, FitDetails, ModelSpec
from gpubench.backends.sklearn import configured, forest_params, seeded_params, svm_params
from gpubench.protocol import Estimator


def _svm(spec: ModelSpec) -> Estimator:
    from sklearnex.svm import SVC

    from gpubench.backends.sklearnex_models import SklearnexSVC

    svm = configured("sklearnex", SVC(), svm_params(spec))
    return SklearnexSVC(svm.set_params(n_jobs=spec.threads), spec.threads)


def _forest(spec: ModelSpec) -> Estimator:
    from sklearnex.ensemble import RandomForestClassifier

    from gpubench.backends.sklearnex_models import SklearnexForest

    forest = configured("sklearnex", RandomForestClassifier(), forest_params(spec))
    return SklearnexForest(forest, spec.threads)


def _logistic(spec: ModelSpec) -> Estimator:
    from sklearnex.linear_model import LogisticRegression

    from gpubench.backends.sklearnex_models import SklearnexLogistic

    logistic = configured("sklearnex", LogisticRegression(), seeded_params(spec))
    return SklearnexLogistic(logistic.set_params(n_jobs=spec.threads), spec.threads)


def _details(wrapper: Any) -> FitDetails:
    params = {**wrapper.estimator.get_params(), **wrapper.translated}
    return FitDetails(fallback=wrapper.fallback, params=params)


class SklearnexBackend(Backend):
    name = "sklearnex"
    adapters = {
        "svm": Adapter(_svm, details=_details),
        "rf": Adapter(_forest, details=_details),
        "logreg": Adapter(_logistic, details=_details),
    }
    packages = ("scikit-learn-intelex", "daal")

    def unavailable(self, family: str, device: str) -> str | None:
        if find_spec("sklearnex"):
            return None
        return "scikit-learn-intelex is not installed; add gpubench's `intel` extra (x86-64 only)"
