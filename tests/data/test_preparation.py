"""Splits, subsets, scaling and the guards against leaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from gpubench.data.loading import load
from gpubench.data.subsets import subset_indices
from gpubench.errors import InputError

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [60, 30, 10])
FRAME = pd.DataFrame({"a": RNG.normal(size=100), "b": RNG.normal(size=100), "label": Y})


@pytest.mark.parametrize("seed", range(10))
def test_subsets_are_nested_stratified_and_hold_every_class(seed):
    rng = np.random.default_rng(seed)
    counts = np.array([1, *rng.integers(2, 400, 4)])
    y = rng.permutation(np.repeat(np.arange(5), counts))
    smaller = set()
    for size in (5, len(y) // 7, len(y) // 2, len(y)):
        rows = subset_indices(y, size, seed)
        assert len(set(rows)) == size
        assert smaller <= set(rows)
        found = np.bincount(y[rows])
        assert found.min() >= 1
        assert np.abs(found - counts * size / len(y)).max() < 3
        smaller = set(rows)


@pytest.mark.parametrize("size", [2, 101])
def test_an_impossible_subset_is_refused(size):
    with pytest.raises(InputError, match="from 3 to 100"):
        subset_indices(Y, size)


def test_the_split_is_stratified_and_follows_its_seed():
    data = load(FRAME)
    assert np.bincount(data.y_test).tolist() == [12, 6, 2]
    assert_array_equal(data.x_test, load(FRAME).x_test)
    assert not np.array_equal(data.x_test, load(FRAME, seed=1).x_test)


def test_a_class_of_one_row_is_trained_on_and_named():
    data = load(FRAME.assign(label=[7, *Y[1:]]))
    assert 7 in data.y_train
    assert "Classes with no test row: '7'." in data.notes


def test_the_summary_says_what_was_read():
    assert load(FRAME).notes == (
        "frame: 80 training and 20 test rows (stratified split, seed 0), 2 features, 3 classes, "
        "label column 'label', not images, standardised on the training rows.",
    )


def test_features_are_standardised_on_the_training_rows_alone():
    # A time stamp loses its spread if it is rounded to float32 first.
    x = np.c_[RNG.normal(size=100), 1.7e9 + RNG.normal(size=100), np.full(100, 0.1)]
    data = load((x, Y), test_data=(x + 5, Y))
    scaler = StandardScaler().fit(x)
    assert_allclose(data.x_train, scaler.transform(x), atol=1e-5)
    assert_allclose(data.x_test, scaler.transform(x + 5), atol=1e-5)


@pytest.mark.parametrize(
    ("top", "scale", "expected"),
    [
        (255, "auto", 1),
        (51, "auto", 0.2),
        (1, "auto", 1),
        (255, "none", 255),
        (1, "pixels", 1 / 255),
    ],
)
def test_pixels_are_scaled_once(top, scale, expected):
    images = RNG.integers(0, 2, (100, 3, 3)) * top
    assert load((images, Y), scale=scale).x_train.max() == np.float32(expected)


@pytest.mark.parametrize("top", [1.2, 16, 2**16])
def test_images_on_another_scale_are_standardised(top):
    data = load((RNG.random((100, 3, 3)) * top, Y))
    assert_allclose(data.x_train.std(axis=0), 1, rtol=1e-5)


def test_pixels_on_two_scales_are_refused():
    images = RNG.integers(0, 256, (100, 3, 3))
    with pytest.raises(InputError, match="one scale"):
        load((images, Y), test_data=(images / 255, Y))


def test_a_value_that_float32_cannot_hold_is_refused():
    with pytest.raises(InputError, match="Feature 2 is too large"):
        load(FRAME.assign(b=1e300), scale="none")


def test_image_shape_must_fit_the_features():
    assert load(FRAME, image_shape="1x2").image_shape == (1, 2, 1)
    with pytest.raises(InputError, match="28x28x1 has 784 values"):
        load(FRAME, image_shape="28x28")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", np.arange(100) * 3),
        ("ID", [f"row-{row}" for row in range(100)]),
        ("PassengerId", np.arange(100) ** 2),
        ("serial", RNG.permutation(100) + 500),
        ("S.No", np.delete(np.arange(101), 40)),
        ("X", np.delete(np.arange(130), np.arange(0, 120, 4))),
        ("shuffled", RNG.permutation(150)[:100]),
        ("one row twice", np.r_[0:50, 49:99]),
        ("with a gap", np.r_[np.nan, 1:100]),
        ("year", np.arange(1900, 2000)),
    ],
)
def test_a_column_that_numbers_the_rows_is_named_and_is_no_feature(name, values):
    data = load(FRAME.assign(**{name: values}))
    assert_array_equal(data.x_train, load(FRAME).x_train)
    assert f"Not features, as they number the rows: {name!r}." in data.notes
    assert load(FRAME.assign(**{name: values}), keep=name).feature_names[2].startswith(name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", RNG.choice([10.5, 20.5, 30.5], 100)),
        ("income", RNG.integers(0, 10**6, 100)),
        ("sorted income", np.sort(RNG.integers(0, 10**6, 100))),
        ("age", RNG.integers(0, 100, 100)),
        ("separates the classes", Y + RNG.random(100)),
    ],
)
def test_a_measurement_is_no_identifier_and_no_copy_of_the_label(name, values):
    assert load(FRAME.assign(**{name: values})).feature_names == ("a", "b", name)


SURVIVED = RNG.integers(0, 2, 400)
ALIVE = np.array(["no", "yes"])[SURVIVED]


@pytest.mark.parametrize(
    "copy",
    [
        ALIVE,
        7 - SURVIVED,
        np.r_[["maybe"], ALIVE[1:]],
        np.r_[np.roll(np.array(["no", "yes"]), 1)[SURVIVED[:1]], ALIVE[1:]],
        np.where(RNG.random(400) < 0.1, None, ALIVE),
        np.where(SURVIVED, "rescued", RNG.choice(["cold", "drowned"], 400)),
        np.where(SURVIVED, RNG.random(400), np.nan),
    ],
    ids=["words", "codes", "an odd word", "a mistake", "gaps", "finer", "filled for one class"],
)
def test_a_column_that_restates_the_label_stops_the_run(copy):
    frame = pd.DataFrame({"survived": SURVIVED, "age": RNG.random(400), "alive": copy})
    options = {"label": "survived", "categorical": ["alive"] * ("maybe" in list(copy))}
    with pytest.raises(InputError, match=r"--drop 'alive'.*--keep 'alive'"):
        load(frame, **options)
    assert load(frame, **options, keep="alive").x_train.shape[1] > 1
    assert load(frame, label="survived", drop="alive").feature_names == ("age",)


def test_a_key_that_fixes_the_label_asks_for_a_group():
    frame = FRAME.assign(patient_id=np.arange(100) // 5 * 37)
    with pytest.raises(InputError, match=r"'patient_id'.*--group"):
        load(frame)
    assert load(frame, group="patient_id").feature_names == ("a", "b")


@pytest.mark.parametrize("seed", range(20))
def test_chance_makes_no_copy_of_a_small_or_lopsided_label(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(12, 60)
    y = np.arange(rows) < rng.integers(2, rows // 2)
    cells = rng.choice(list("abcdefgh")[: rng.integers(2, 9)], (rows, 40))
    assert load(pd.DataFrame(cells).add_prefix("c").assign(label=y)).x_train.shape[1] >= 40


@pytest.mark.parametrize("name", ["index", "acid", "grid"])
def test_a_measurement_with_a_similar_name_stays(name):
    assert load(FRAME.assign(**{name: RNG.normal(size=100)})).x_train.shape[1] == 3


def test_dropped_columns_are_left_out():
    data = load(FRAME.assign(Remark="ok", leak=Y), drop=["remark", "leak"])
    assert_array_equal(data.x_train, load(FRAME).x_train)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_stays_on_one_side(seed):
    patient = np.arange(100) // 5
    frame = FRAME.assign(a=patient, patient=[f"p{number}" for number in patient])
    data = load(frame, group="patient", scale="none", seed=seed)
    assert data.x_train.shape[1] == 2
    assert not set(data.x_train[:, 0]) & set(data.x_test[:, 0])
    assert (len(data.y_test), set(data.y_train)) == (20, {0, 1, 2})


@pytest.mark.parametrize("seed", range(5))
def test_many_groups_stay_whole_and_keep_the_shares_of_the_classes(seed):
    rng = np.random.default_rng(seed)
    patient = rng.integers(0, 3000, 10_000)
    y = rng.choice(3, 3000, p=[0.8, 0.18, 0.02])[patient]
    frame = pd.DataFrame({"a": patient + 0.5, "patient": patient, "label": y})
    data = load(frame, group="patient", scale="none", seed=seed)
    assert not set(data.x_train[:, 0]) & set(data.x_test[:, 0])
    assert_allclose(np.bincount(data.y_test) / np.bincount(y), 0.2, atol=0.03)


def test_groups_that_cannot_be_kept_apart_are_refused():
    frame = FRAME.assign(site=Y)
    with pytest.raises(InputError, match="cannot be split"):
        load(frame, group="site")
    with pytest.raises(InputError, match="Groups '0' have both training and test rows"):
        load(frame, test_data=frame[:5], group="site")


def test_test_rows_that_occur_in_training_are_counted():
    data = load(FRAME[:80], test_data=FRAME[73:])
    assert any(note.startswith("7 of 27 test rows also occur") for note in data.notes)
