"""Estimators that a released version fitted and pickled, with the answers that they gave then."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import InconsistentVersionWarning

NAMES = "svc-rbf", "svc-linear", "svc-poly", "forest-pure", "forest-mixed", "mlp", "cnn"


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_of_the_first_release_gives_its_old_answers(name):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        stored = pickle.loads((Path(__file__).parent / "released" / "0.1.0.pickle").read_bytes())
    opened, labels, scores = stored[name]
    for model in opened, pickle.loads(pickle.dumps(opened)):
        score = model.decision_function if name.startswith("svc") else model.predict_proba
        np.testing.assert_array_equal(model.predict(stored["rows"]), labels)
        np.testing.assert_allclose(score(stored["rows"]), scores, atol=1e-5)
    if name == "svc-linear":
        by_pair = opened.set_params(decision_function_shape="ovo").decision_function(stored["rows"])
        plain = stored["rows"] @ opened.coef_.T + opened.intercept_
        np.testing.assert_allclose(plain, by_pair, atol=1e-4)
