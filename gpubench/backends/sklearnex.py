"""Intel's extension for scikit-learn: the fastest CPU peer."""

from importlib.util import find_spec
from typing import Any

from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.backends.sklearn import configured
from gpubench.protocol import Estimator


class SklearnexBackend(Backend):
    name = "sklearnex"
    devices = dict.fromkeys(("svm", "rf"), ("cpu",))
    packages = ("scikit-learn-intelex", "daal")

    def unavailable(self, family: str, device: str) -> str | None:
        if find_spec("sklearnex"):
            return None
        return "scikit-learn-intelex is not installed; add gpubench's `intel` extra (x86-64 only)"

    def make(self, spec: ModelSpec) -> Estimator:
        from gpubench.backends.sklearnex_models import SklearnexForest, SklearnexSVC

        if spec.family == "svm":
            from sklearnex.svm import SVC as Model
        else:
            from sklearnex.ensemble import RandomForestClassifier as Model
        estimator = configured(self.name, Model(), spec)
        wrapper = SklearnexSVC if spec.family == "svm" else SklearnexForest
        return wrapper(estimator.set_params(n_jobs=spec.threads), spec.threads)

    def details(self, estimator: Any) -> FitDetails:
        params = {**estimator.estimator.get_params(), **estimator.translated}
        return FitDetails(fallback=estimator.fallback, params=params)
