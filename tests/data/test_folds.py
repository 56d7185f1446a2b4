"""Folds are stratified, keep groups whole, and are each prepared from their own training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpubench.data.loading import load
from gpubench.errors import InputError


def table(seed, rows=400, groups=None):
    rng = np.random.default_rng(seed)
    patient = rng.integers(0, groups or rows, rows)
    y = rng.choice(3, groups or rows, p=[0.6, 0.3, 0.1])[patient]
    return pd.DataFrame({"row": np.arange(rows) + 0.5, "patient": patient + 0.5, "label": y})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("folds", [2, 5, 7])
def test_each_row_is_tested_once_in_folds_of_even_classes(seed, folds):
    frame = table(seed)
    data = load(frame, folds=folds, scale="none", seed=seed)
    assert sorted(np.concatenate([fold.x_test[:, 0] for fold in data.folds])) == list(frame["row"])
    for fold in data.folds:
        assert sorted(np.r_[fold.x_train[:, 0], fold.x_test[:, 0]]) == list(frame["row"])
    counts = np.array([np.bincount(fold.y_test) for fold in data.folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize(("rows", "groups"), [(400, 60), (3000, 900)])
def test_a_group_is_tested_in_one_fold(rows, groups):
    frame = table(0, rows, groups).assign(key=lambda frame: frame["patient"])
    data = load(frame, group="key", keep="patient", folds=4, scale="none")
    for fold in data.folds:
        assert not set(fold.x_train[:, 1]) & set(fold.x_test[:, 1])
        assert len(fold.y_test) == pytest.approx(rows / 4, rel=0.2)


def test_each_fold_learns_its_own_scale_and_levels():
    frame = table(0).assign(shop=["rare", *["north", "south", "east"] * 133])
    folds = load(frame, folds=5).folds
    for fold in folds:
        assert_allclose(fold.x_train[:, :2].mean(axis=0), 0, atol=1e-6)
    assert sum("shop=rare" in fold.feature_names for fold in folds) == 4


def test_a_class_of_one_row_is_always_trained_on():
    frame = table(0)
    frame.loc[0, "label"] = 9
    data = load(frame, folds=5)
    assert all(9 in fold.y_train for fold in data.folds)
    assert "Classes with no test row: '9'." in data.notes


def test_a_test_set_of_its_own_takes_no_part():
    frame = table(0)
    data, alone = load(frame[:300], test_data=frame[300:], folds=3), load(frame[:300], folds=3)
    assert_array_equal(data.x_test, alone.x_test)
    assert any("test rows are not used" in note for note in data.notes)


@pytest.mark.parametrize(
    ("folds", "message"), [(1, "from 2 to"), (2.5, "whole"), (9, "too few rows")]
)
def test_impossible_folds_are_refused(folds, message):
    with pytest.raises(InputError, match=message):
        load(table(0)[:8].assign(label=[0, 1] * 4), folds=folds)
