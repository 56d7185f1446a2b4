"""scikit-learn on all cores: the reference for the SVM and the forest."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from gpubench.backends import defaults
from gpubench.backends.base import Backend, FitDetails, ModelSpec
from gpubench.errors import UnavailableError
from gpubench.protocol import Estimator

# Ten times the default cache. It holds the whole kernel of a pair of classes up to 22,000 rows.
_SVC = {**defaults.SVM, "shrinking": True, "cache_size": 2000}
# Our networks' extra parameters, at the values with which scikit-learn's does the same.
_NEUTRAL = {"loss": "log_loss", "loss_threshold": None, "dropout": 0}


class SklearnBackend(Backend):
    name = "sklearn"
    devices = dict.fromkeys(("svm", "rf", "bp"), ("cpu",))

    def make(self, spec: ModelSpec) -> Estimator:
        from gpubench.backends import sklearn_threads as threads

        if spec.family == "svm":
            from sklearn.svm import SVC

            return threads.SplitPrediction(configured(self.name, SVC(), spec), spec.threads)
        if spec.family == "rf":
            from sklearn.ensemble import RandomForestClassifier

            forest = configured(self.name, RandomForestClassifier(), spec)
            return threads.SerialWhenSmall(forest, spec.threads)
        from gpubench.backends.sklearn_network import GlorotMLP, refuse_other_training

        network = configured(self.name, GlorotMLP(), spec)
        refuse_other_training(network)
        return threads.BlasThreads(network, spec.threads)

    def details(self, estimator: Any) -> FitDetails:
        fitted = estimator.estimator
        params = fitted.get_params()
        if "hidden_layer_sizes" not in params:
            return FitDetails(params=params)
        return FitDetails(fitted.n_iter_, {"loss": fitted.loss_curve_}, params=params)


def configured(library: str, estimator: Any, spec: ModelSpec) -> Any:
    """An estimator with scikit-learn's parameters, set to train the model that ours would."""
    params = {**_explicit(spec), "random_state": spec.seed}
    if lacking := sorted(params.keys() - estimator.get_params().keys()):
        raise UnavailableError(f"{library} has no setting {lacking[0]}={params[lacking[0]]!r}")
    for name, value in params.items():
        try:
            estimator.set_params(**{name: value})._validate_params()
        except ValueError:
            raise UnavailableError(f"{library} has no setting {name}={value!r}") from None
    return estimator


def _explicit(spec: ModelSpec) -> Mapping[str, Any]:
    if spec.family == "svm":
        return {**_SVC, **spec.params}
    if spec.family == "rf":
        forest = {**defaults.FOREST, **spec.params, "n_jobs": spec.threads}
        _refuse_older_weights(forest)
        return forest
    from gpubench.engines.neural.settings import read_settings

    layers, training = read_settings(spec.params)
    params = {
        **spec.params,
        **asdict(training),
        "hidden_layer_sizes": layers.hidden_layer_sizes,
        "activation": layers.activation,
        "early_stopping": False,
        # Left alone, it stops when the loss stalls, and so does less work than the others.
        "n_iter_no_change": training.n_iter_no_change or training.max_iter,
    }
    return {name: value for name, value in params.items() if (name, value) not in _NEUTRAL.items()}


def _refuse_older_weights(forest: Mapping[str, Any]) -> None:
    import sklearn
    from sklearn.utils.fixes import parse_version

    weighted = forest["class_weight"] not in (None, "balanced_subsample")
    if weighted and forest["bootstrap"] and parse_version(sklearn.__version__).release < (1, 9):
        raise UnavailableError(
            f"scikit-learn {sklearn.__version__} has no counterpart of class_weight with a "
            "bootstrap: it draws rows by their weight, as our forest does, only from version 1.9"
        )
