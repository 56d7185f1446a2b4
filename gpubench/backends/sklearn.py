"""scikit-learn on all cores: the reference for most families."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from gpubench.backends import defaults
from gpubench.backends.base import Adapter, Backend, FitDetails, ModelSpec
from gpubench.engines.neural.settings import read_settings
from gpubench.errors import UnavailableError
from gpubench.protocol import Estimator

# Ten times the default cache. It holds the whole kernel of a pair of classes up to 22,000 rows.
_SVC = {**defaults.SVM, "shrinking": True, "cache_size": 2000}
# Our networks' extra parameters, at the values with which scikit-learn's does the same.
_NEUTRAL = {"loss": "log_loss", "loss_threshold": None, "dropout": 0}


def _svm(spec: ModelSpec) -> Estimator:
    from sklearn.svm import SVC

    from gpubench.backends.sklearn_threads import SplitPrediction

    return SplitPrediction(configured("sklearn", SVC(), svm_params(spec)), spec.threads)


def _forest(spec: ModelSpec) -> Estimator:
    from sklearn.ensemble import RandomForestClassifier

    from gpubench.backends.sklearn_threads import SerialWhenSmall

    forest = configured("sklearn", RandomForestClassifier(), forest_params(spec))
    return SerialWhenSmall(forest, spec.threads)


def _network(spec: ModelSpec) -> Estimator:
    from gpubench.backends.sklearn_network import GlorotMLP, refuse_other_training
    from gpubench.backends.sklearn_threads import BlasThreads

    network = configured("sklearn", GlorotMLP(), _network_params(spec))
    refuse_other_training(network)
    return BlasThreads(network, spec.threads)


def _boosting(spec: ModelSpec) -> Estimator:
    from sklearn.ensemble import HistGradientBoostingClassifier

    from gpubench.backends.sklearn_boosting import HistogramBoosting

    params = {**seeded_params(spec), "categorical_features": list(spec.categorical) or None}
    boosting = configured("sklearn", HistGradientBoostingClassifier(), params)
    return HistogramBoosting(boosting, spec.threads)


def _logistic(spec: ModelSpec) -> Estimator:
    from sklearn.linear_model import LogisticRegression

    from gpubench.backends.sklearn_logistic import Float64Logistic

    logistic = configured("sklearn", LogisticRegression(), seeded_params(spec))
    return Float64Logistic(logistic, spec.threads)


def _details(wrapper: Any) -> FitDetails:
    return FitDetails(params=wrapper.estimator.get_params())


def _network_details(wrapper: Any) -> FitDetails:
    fitted = wrapper.estimator
    return FitDetails(fitted.n_iter_, {"loss": fitted.loss_curve_}, params=fitted.get_params())


class SklearnBackend(Backend):
    name = "sklearn"
    adapters = {
        "svm": Adapter(_svm, details=_details),
        "rf": Adapter(_forest, details=_details),
        "bp": Adapter(_network, details=_network_details),
        "gbt": Adapter(_boosting, details=_details),
        "logreg": Adapter(_logistic, details=_details),
    }


def configured(library: str, estimator: Any, params: Mapping[str, Any]) -> Any:
    """An estimator with scikit-learn's parameters, set to train the model that ours would."""
    if lacking := sorted(params.keys() - estimator.get_params().keys()):
        raise UnavailableError(f"{library} has no setting {lacking[0]}={params[lacking[0]]!r}")
    for name, value in params.items():
        try:
            estimator.set_params(**{name: value})._validate_params()
        except ValueError:
            raise UnavailableError(f"{library} has no setting {name}={value!r}") from None
    return estimator


def seeded_params(spec: ModelSpec) -> Mapping[str, Any]:
    return {**spec.params, "random_state": spec.seed}


def svm_params(spec: ModelSpec) -> Mapping[str, Any]:
    return {**_SVC, **seeded_params(spec)}


def forest_params(spec: ModelSpec) -> Mapping[str, Any]:
    forest = {**defaults.FOREST, **spec.params, "n_jobs": spec.threads, "random_state": spec.seed}
    _refuse_older_weights(forest)
    return forest


def _network_params(spec: ModelSpec) -> Mapping[str, Any]:
    layers, training = read_settings(spec.params)
    params = {
        **spec.params,
        **asdict(training),
        "hidden_layer_sizes": layers.hidden_layer_sizes,
        "activation": layers.activation,
        "early_stopping": False,
        "random_state": spec.seed,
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
