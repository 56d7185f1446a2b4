"""The cuML adapter: against a stand-in with cuML's quirks, and against the real wheel's source."""

import ast
import json
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC

from gpubench.backends import cuml as adapter
from gpubench.backends.base import ModelSpec
from gpubench.errors import InputError, UnavailableError
from gpubench.families.registry import recipe

NAMES = np.array(["ant", "bee", "cat", "dog", "eel"])


class StandInSVC:
    """As cuML does, fits each pair apart through scikit-learn's wrapper."""

    def __init__(self, output_type, class_weight, **arguments):
        self.svc = SVC(**arguments)

    def fit(self, x, y):
        assert (y.dtype, y.min()) == (np.int32, 0)
        self.dtype = x.dtype
        model = (OneVsOneClassifier(self.svc) if y.max() > 1 else self.svc).fit(x, y)
        self.predict, self.decision_function = model.predict, model.decision_function
        return self


class StandInForest:
    """As cuML does, rounds its share of the rows, and counts each draw towards a leaf's size."""

    def __init__(self, split_criterion, n_bins, n_streams, output_type, **arguments):
        self.share, self.leaf = arguments.pop("max_samples"), arguments.pop("min_samples_leaf")
        self.forest = RandomForestClassifier(criterion=split_criterion, **arguments)

    def fit(self, x, y):
        assert (x.dtype, y.dtype, y.min()) == (np.float32, np.int32, 0)
        assert 0 < self.share <= 1
        if self.forest.bootstrap:
            draws = round(self.share * len(x))
            least = min(0.5, (self.leaf - 0.25) / draws)
            self.forest.set_params(max_samples=draws, min_weight_fraction_leaf=least)
        else:
            self.forest.set_params(min_samples_leaf=self.leaf)
        return self.forest.fit(x, y)


class StandInLogistic:
    """As cuML does, takes no seed, and needs weights that average 1 for a true gradient."""

    def __init__(self, solver, penalty, penalty_normalized, lbfgs_memory, output_type, **arguments):
        assert (solver, penalty, penalty_normalized) == ("qn", "l2", True)
        assert "random_state" not in arguments
        self.logistic = LogisticRegression(**arguments)

    def fit(self, x, y):
        assert (x.dtype, y.dtype, y.min()) == (np.float64, np.int32, 0)
        if weights := self.logistic.class_weight:
            assert np.mean([weights[label] for label in y]) == pytest.approx(1)
        return self.logistic.fit(x, y)


@pytest.fixture
def runtime(monkeypatch):
    runtime = SimpleNamespace(
        deviceSynchronize=lambda: None, getDeviceCount=lambda: 1, CUDARuntimeError=RuntimeError
    )
    modules = {
        "cupy": SimpleNamespace(
            asarray=np.asarray,
            ndarray=type("ndarray", (), {}),
            cuda=SimpleNamespace(runtime=runtime),
        ),
        "cuml": SimpleNamespace(),
        "cuml.svm": SimpleNamespace(SVC=StandInSVC),
        "cuml.ensemble": SimpleNamespace(RandomForestClassifier=StandInForest),
        "cuml.linear_model": SimpleNamespace(LogisticRegression=StandInLogistic),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    return runtime


def make(family, **params):
    return adapter.CumlBackend().make(ModelSpec(family, params, "cuda", seed=7, threads=1))


def table(n_classes=5, n_features=12):
    x, y = make_classification(
        700, n_features, n_informative=6, n_classes=n_classes, flip_y=0.3, random_state=0
    )
    x *= 1 + y[:, None]  # so that each pair has a variance of its own
    return x[:200].astype(np.float32), NAMES[y[:200]], x[200:].astype(np.float32)


def given(family, n_features=12, **params):
    x, y, _ = table(n_features=n_features)
    return adapter.CumlBackend().inspect(family, make(family, **params).fit(x, y)).params


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("gamma", ["scale", "auto", 0.02])
def test_svc_predicts_as_libsvm_does_tied_votes_included(runtime, gamma, n_classes):
    x, y, unseen = table(n_classes)
    params = {"C": 10.0, "gamma": gamma, "tol": 1e-6}
    expected = SVC(**params).fit(x, y).predict(unseen)
    assert np.array_equal(make("svm", **params).fit(x, y).predict(unseen), expected)


def test_svc_breaks_ties_by_confidence_when_asked(runtime):
    x, y, unseen = table()
    params = {"C": 10.0, "gamma": 0.02, "tol": 1e-6}
    expected = SVC(**params, break_ties=True).fit(x, y).predict(unseen)
    assert np.any(expected != SVC(**params).fit(x, y).predict(unseen))
    model = make("svm", **params, break_ties=True)
    assert np.array_equal(model.fit(x, y).predict(unseen), expected)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_scores_are_shaped_and_signed_as_scikit_learns(runtime, n_classes):
    x, y, unseen = table(n_classes)
    params = {"C": 10.0, "gamma": 0.02, "tol": 1e-6}
    expected = SVC(**params).fit(x, y).decision_function(unseen)
    decisions = make("svm", **params).fit(x, y).decision_function(unseen)
    assert decisions == pytest.approx(expected, abs=1e-4)
    expected = RandomForestClassifier(5, random_state=7).fit(x, y).predict_proba(unseen)
    assert make("rf", n_estimators=5).fit(x, y).predict_proba(unseen) == pytest.approx(expected)


def test_svc_is_always_one_against_one(runtime):
    assert given("svm", decision_function_shape="ovr")["decision_function_shape"] == "ovo"


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"criterion": "log_loss", "max_depth": np.int64(3), "max_features": "log2"},
        {"max_features": 5, "max_samples": 50, "min_weight_fraction_leaf": 0.055},
        {"max_features": 0.3, "max_samples": 0.499},
        {"max_samples": 0.001},
        {"bootstrap": False, "min_samples_leaf": 0.02, "min_samples_split": 30},
        {"bootstrap": False, "min_samples_leaf": 3, "min_weight_fraction_leaf": 0.033},
        {"class_weight": "balanced", "min_weight_fraction_leaf": 0.033},
        {"max_features": None, "class_weight": {"bee": 4.0}},
    ],
)
@pytest.mark.filterwarnings("ignore:Using the fractional value")
def test_forest_is_given_the_settings_of_the_reference(runtime, params):
    x, y, unseen = table()
    expected = RandomForestClassifier(5, random_state=7, **params).fit(x, y).predict(unseen)
    assert np.array_equal(make("rf", n_estimators=5, **params).fit(x, y).predict(unseen), expected)


def test_forest_gets_all_256_levels_and_a_python_depth(runtime):
    x, y, _ = table()
    model = make("rf", n_estimators=1, max_depth=np.int64(4)).fit(np.tile(x, (2, 1)), np.tile(y, 2))
    assert model.arguments_["n_bins"] == 256
    assert type(model.arguments_["max_depth"]) is int


@pytest.mark.parametrize(("count", "width"), [(1, 41), (2, 41), (3, 47), (28, 784), (12, 12)])
def test_feature_count_survives_truncation_in_float32(runtime, count, width):
    share = given("rf", width, n_estimators=1, max_features=count)["max_features"]
    assert int(np.float32(share) * np.float32(width)) == count


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": "gain_ratio"},
        {"class_weight": "balanced_subsample"},
        {"ccp_alpha": 1},
        {"min_impurity_decrease": 0.01},
        {"min_samples_leaf": 5},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.1, "class_weight": "balanced", "bootstrap": False},
    ],
)
def test_a_setting_that_cuml_lacks_is_refused_before_any_work(params):
    with pytest.raises(UnavailableError, match="cuML has no"):
        make("rf", **params)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "params",
    [
        {"C": 0.01, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"C": 0.01, "class_weight": {"bee": 9.0}},
    ],
    ids=str,
)
def test_logistic_regression_solves_scikit_learns_problem(runtime, params, n_classes):
    x, y, unseen = table(n_classes)
    exact = LogisticRegression(solver="newton-cg", tol=1e-9, **params).fit(x.astype(float), y)
    model = make("logreg", **params).fit(x, y)
    assert model.predict_proba(unseen) == pytest.approx(exact.predict_proba(unseen), abs=1e-3)
    assert np.mean(model.predict(unseen) == exact.predict(unseen)) > 0.99


def test_another_solver_is_refused():
    with pytest.raises(UnavailableError, match="cuML has no solver 'saga'"):
        make("logreg", solver="saga")


def test_an_iteration_limit_is_refused():
    with pytest.raises(UnavailableError, match="cuML has no counterpart of max_iter=20"):
        make("svm", max_iter=20)


def test_a_sample_size_without_a_bootstrap_is_an_error_as_in_scikit_learn():
    with pytest.raises(InputError, match="max_samples needs bootstrap=True"):
        make("rf", bootstrap=False, max_samples=0.5)


@pytest.mark.parametrize(
    ("params", "dtype"),
    [(recipe("svm").params, np.float32), ({"C": 1e5}, np.float64), ({"tol": 1e-7}, np.float64)],
)
def test_svc_gets_float64_only_where_float32_cannot_meet_the_tolerance(runtime, params, dtype):
    x, y, _ = table()
    assert make("svm", **params).fit(x, y).model_.dtype == dtype


@pytest.mark.parametrize("samples", [201, 1.5])
def test_a_bootstrap_larger_than_the_data_is_refused(runtime, samples):
    with pytest.raises(UnavailableError, match="max_samples above the 200"):
        given("rf", max_samples=samples)


def test_each_reason_to_be_unavailable_names_its_fix(runtime, monkeypatch):
    def reason(version):
        monkeypatch.setattr("gpubench.backends.installed.version", version)
        return adapter.CumlBackend().unavailable("svm", "cuda")

    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    assert reason(lambda name: "26.10.0") is None
    assert "gpubench[cuda]" in reason(lambda name: distribution("no such package"))
    assert "0.0.0a0 is older" in reason(lambda name: "0.0.0a0")
    runtime.getDeviceCount = no_driver
    assert "driver 580.65" in reason(lambda name: "26.10.0")


@pytest.fixture
def source():
    """Reads a file of the installed cuML."""
    try:
        wheel = distribution("cuml-cu13")
    except PackageNotFoundError:
        pytest.skip("cuML is not installed; it comes with the `cuda` extra")
    return lambda path: wheel.locate_file(f"cuml/{path}").read_text("utf-8")


def named(tree, name):
    return next(node for node in tree.body if getattr(node, "name", None) == name)


@pytest.mark.parametrize(
    ("family", "package", "module", "name", "methods"),
    [
        ("svm", "svm", "svc", "SVC", ["predict", "decision_function"]),
        ("rf", "ensemble", "randomforestclassifier", "RandomForestClassifier", ["predict"]),
        (
            "logreg",
            "linear_model",
            "logistic_regression",
            "LogisticRegression",
            ["predict", "predict_proba"],
        ),
    ],
)
def test_real_cuml_takes_every_name_that_we_pass(
    runtime, source, family, package, module, name, methods
):
    assert f"from cuml.{package}.{module} import {name}\n" in source(f"{package}/__init__.py")
    model = named(ast.parse(source(f"{package}/{module}.py")), name)
    accepted = {argument.arg for argument in named(model, "__init__").args.kwonlyargs}
    assert given(family, **recipe(family).params).keys() <= accepted
    assert [argument.arg for argument in named(model, "fit").args.args[:3]] == ["self", "X", "y"]
    for method in methods:
        assert [argument.arg for argument in named(model, method).args.args] == ["self", "X"]


def test_real_cuml_takes_every_value_that_we_pass(runtime, source):
    forest = source("ensemble/randomforest_common.pyx")
    for criterion in ("gini", "entropy", "log_loss"):
        word = given("rf", n_estimators=1, criterion=criterion)["split_criterion"]
        assert f'"{word}": {word.upper()},' in forest
    assert "if max_depth is None:" in forest
    arguments = given("svm")
    assert f'"{arguments["decision_function_shape"]}": OneVsOneClassifier' in source("svm/svc.py")
    assert f'"{arguments["output_type"]}"' in source("internals/outputs.py")
    for kernel in ("rbf", "linear", "poly"):
        assert f'"{kernel}": ' in source("svm/svm_base.pyx")
    arguments, logistic = given("logreg"), source("linear_model/logistic_regression.py")
    assert f'self.solver != "{arguments["solver"]}"' in logistic
    assert f'self.penalty == "{arguments["penalty"]}"' in logistic


def test_real_cuml_scores_several_classes_with_scikit_learns_votes(source):
    wrapper = source("multiclass/multiclass.py")
    assert '"ovo": sklearn.multiclass.OneVsOneClassifier' in wrapper
    assert "self.multiclass_estimator.decision_function(X)" in wrapper


@pytest.mark.usefixtures("source")
def test_real_cuml_builds_our_models(runtime):
    """In a process of its own, since importing cuML replaces CuPy's allocator."""
    script = """
import json, sys
from gpubench.backends.cuml_models import CumlForest, CumlLogistic, CumlSVC
for model, arguments in zip((CumlSVC, CumlForest, CumlLogistic), json.load(sys.stdin)):
    assert arguments.items() <= model({}, 0)._build(arguments).get_params().items()
"""
    families = ("svm", "rf", "logreg")
    arguments = json.dumps([given(family, **recipe(family).params) for family in families])
    subprocess.run([sys.executable, "-c", script], input=arguments, text=True, check=True)


@pytest.mark.usefixtures("source")
def test_real_cupy_has_the_calls_that_we_make():
    import cupy

    assert callable(cupy.cuda.runtime.deviceSynchronize)
    reason = adapter.CumlBackend().unavailable("svm", "cuda")
    assert reason is None or reason.startswith("CuPy cannot start CUDA")
