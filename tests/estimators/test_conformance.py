"""scikit-learn's contract, for the SVM and the forest."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpubench import SVC, RandomForestClassifier

ESTIMATORS = [SVC(), RandomForestClassifier(5)]
EXCUSED = {"check_sample_weight_equivalence_on_dense_data": "scikit-learn's own is excused"}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXCUSED)
def test_passes_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(), {"svc__gamma": [1e4, 0.1]}),
        (RandomForestClassifier(9), {"randomforestclassifier__min_samples_split": [1000, 2]}),
    ],
)
def test_works_in_a_pipeline_and_a_grid_search(estimator, grid):
    x, y = load_iris(return_X_y=True)
    names = np.array(["a", "b", "c"])[y]
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid).fit(x, names)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([[0.0], [np.nan]], [0, 1], "NaN"),
        ([[0.0], [1.0]], [3, 3], "one class"),
        ([[0.0], [1.0]], [0.5, 1.7], "continuous"),
        ([[0.0], [1.0]], [0, 1, 1], "inconsistent numbers"),
    ],
)
def test_bad_input_names_its_cause(estimator, x, y, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(x, y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_predicts_a_row_whose_new_axis_has_no_stride(estimator):
    x, y = load_iris(return_X_y=True)
    estimator = clone(estimator).fit(x, y)
    assert estimator.predict(x[0].astype(np.float32)[None]) == y[0]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_failed_fit_leaves_no_old_model_beside_new_classes(estimator):
    x = np.float32([[0], [1], [2]])
    estimator = clone(estimator).fit(x, [0, 1, 2])
    with pytest.raises(ValueError, match="negative"):
        estimator.fit(x, ["a", "b", "b"], sample_weight=[1, -1, 1])
    with pytest.raises(NotFittedError):
        estimator.predict(x)
