"""A user's model is named for the library that does its learning."""

import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpubench
from tests.toys import Centroids, blobs

lightgbm = pytest.importorskip("lightgbm")
BOOSTED = lightgbm.LGBMClassifier()
SCALED = make_pipeline(StandardScaler(), BOOSTED)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (BOOSTED, "lightgbm"),
        (SCALED, "lightgbm"),
        (GridSearchCV(SCALED, {"lgbmclassifier__num_leaves": [3, 7]}), "lightgbm"),
        (VotingClassifier([("a", SCALED), ("b", gpubench.SVC())]), "lightgbm+native"),
        (CalibratedClassifierCV(gpubench.SVC()), "native"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "sklearn"),
        (make_pipeline(StandardScaler(), Centroids()), "custom"),
    ],
)
def test_the_row_names_the_library_and_the_results_hold_its_version(model, name):
    results = gpubench.run(model, data=blobs(), device="cpu", dry_run=True, quiet=True)
    assert results.rows[0].case.backend == name
    stored = results.info.environment["versions"].get("lightgbm")
    assert stored == (lightgbm.__version__ if "lightgbm" in name else None)
