"""Categories, booleans, dates and gaps, against what pandas and scikit-learn make of them."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gpubench.data.dataset import InputForm
from gpubench.data.loading import load
from gpubench.data.subsets import subset, subset_indices
from gpubench.errors import InputError

ROWS = 120
RNG = np.random.default_rng(0)


def with_gaps(values):
    return pd.Series(values).mask(RNG.random(ROWS) < 0.1)


TABLE = pd.DataFrame(
    {
        "city": with_gaps(RNG.choice(["New York", "Zürich", "Köln, Nord"], ROWS)),
        "age": with_gaps(RNG.integers(1, 80, ROWS)),
        "balance": RNG.normal(0, 9000, ROWS).round(2),
        "member": RNG.random(ROWS) < 0.5,
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 999, ROWS), "D"),
        "children": RNG.choice(["None", "One", "3+"], ROWS),
        "remark": [f"caller {row} asked about the bill" for row in range(ROWS)],
        "label": RNG.choice(["stay", "leave"], ROWS),
    }
)
CLEAN = load(TABLE)
TRAIN, TEST = TABLE[:90], TABLE[90:]


def assert_like_clean(data):
    assert data.feature_names == CLEAN.feature_names
    for name in ("x_train", "y_train", "x_test", "y_test"):
        assert_array_equal(getattr(data, name), getattr(CLEAN, name))


def test_the_prepared_rows_are_those_of_a_pipeline_fitted_on_the_training_rows():
    def numbers(rows):
        day = rows["joined"].dt
        seconds = (rows["joined"] - pd.Timestamp("1970-01-01")).dt.total_seconds()
        return np.c_[
            rows[["age", "balance", "member"]].astype(float), seconds, day.month, day.day_of_week
        ]

    test = TEST.assign(balance=TEST["balance"].mask(TEST["member"]) + 1e4, children="Twelve")
    data = load(TRAIN, test_data=test)
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(numbers(TRAIN))
    words = ["city", "children"]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(TRAIN[words])
    for x, rows in ((data.x_train, TRAIN), (data.x_test, test)):
        expected = (
            scaler.transform(numbers(rows)),
            rows["age"].isna(),
            encoder.transform(rows[words]),
        )
        assert_allclose(x, np.column_stack(expected), atol=1e-5)
    assert data.feature_names == (
        *("age", "balance", "member", "joined", "joined (month)", "joined (weekday)"),
        *("age (missing)", "city=Köln, Nord", "city=New York", "city=Zürich", "city=(missing)"),
        *("children=3+", "children=None", "children=One"),
    )


def test_the_notes_name_every_column_and_no_value():
    assert CLEAN.notes[1:] == (
        "Numbers: 'age', 'balance'.",
        "Booleans: 'member'.",
        "Dates: 'joined'.",
        "Categories (levels): 'city' (3), 'children' (3).",
        f"Gaps (rows): 'city' ({TABLE.city.isna().sum()}), 'age' ({TABLE.age.isna().sum()}).",
        "Not features, as they are free text or differ in most rows: 'remark'.",
    )
    assert "14 features from 6 columns" in CLEAN.notes[0]


def spelt(name, spell):
    return TABLE.assign(**{name: TABLE[name].map(spell, na_action="ignore")})


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    **{f"gaps as {gap}": (TABLE, {"na_rep": gap}) for gap in ("", "NA", "?", "null", "#N/A", " ")},
    "unknown ages": (TABLE.astype({"age": object}).fillna({"age": "unknown"}), {}),
    "semicolons": (TABLE, {"sep": ";", "decimal": ","}),
    "tabs in UTF-16": (TABLE, {"sep": "\t", "encoding": "utf-16"}),
    "spaces": (TABLE, {"sep": " ", "na_rep": "NA"}),
    "single spaces and empty cells": (TABLE[["label", *TABLE.columns[:-1]]], {"sep": " "}),
    "commas in every row, between tabs": (
        spelt("remark", "a, b, c, d, e, f, g, h, {}".format),
        {"sep": "\t"},
    ),
    "commas in every row, between semicolons": (
        spelt("remark", "a, b, c, d, e, f, g, h, {}".format),
        {"sep": ";"},
    ),
    "semicolons in every row": (spelt("remark", "a;b;c;d;e;f;g;h;{}".format), {}),
    "long text": (spelt("remark", lambda text: text * (9000 if " 3 " in text else 40)), {}),
    "quotes after a backslash": (
        spelt("remark", '"{}", twice'.format),
        {"escapechar": "\\", "doublequote": False, "quoting": 1},
    ),
    "Windows-1252": (TABLE, {"encoding": "cp1252"}),
    "all quoted": (TABLE, {"quoting": 1}),
    "one word in every row": (TABLE.assign(source="survey"), {}),
    "index": (TABLE, {"index": True}),
    "thousands commas": (spelt("balance", "{:,.2f}".format), {}),
    "thousands points": (spelt("balance", german), {"sep": ";"}),
    "thousands spaces": (
        spelt("balance", lambda n: german(n).replace(".", "\u202f")),
        {"sep": ";"},
    ),
    "dollars": (spelt("balance", lambda n: f"${n:,.2f}" if n > 0 else f"(${-n:,.2f})"), {}),
    "euros": (spelt("balance", lambda n: f"{german(n)} €"), {"sep": ";"}),
    "percent": (spelt("balance", lambda n: f"{n * 100:.0f}%"), {}),
    "yes and no": (spelt("member", lambda flag: "Yes" if flag else "no"), {}),
    "decomposed accents": (spelt("city", lambda city: city.replace("ü", "u\u0308")), {}),
    "line breaks in text": (spelt("remark", lambda text: text.replace(" the", "\nthe")), {}),
    **{
        f"dates as {form}": (TABLE, {"date_format": form})
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d")
    },
    "dates with times": (TABLE, {"date_format": "%m/%d/%Y %I:%M %p"}),
    "dates with a zone": (TABLE, {"date_format": "%Y-%m-%dT02:00:00+02:00"}),
}


@pytest.mark.parametrize("habit", SAVED)
def test_each_way_of_saving_gives_the_clean_rows(tmp_path, habit):
    table, options = SAVED[habit]
    table.to_csv(tmp_path / "table.csv", **{"index": False, **options})
    assert_like_clean(load(tmp_path / "table.csv"))


def test_a_space_before_a_quoted_cell_does_not_split_it(tmp_path):
    rows = (", ".join(f'"{cell}"' for cell in row) for row in [TABLE.columns, *TABLE.to_numpy()])
    (tmp_path / "table.csv").write_text("\n".join(rows), "utf-8")
    assert_like_clean(load(tmp_path / "table.csv"))


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words_alone_is_not_split_at_its_spaces(tmp_path, header):
    answers = ["1 to 3 years of college", "10 or more years", "[10.000-15.000)"]
    table = pd.DataFrame(RNG.choice(answers, (ROWS, 5))).add_prefix("question ")
    table.to_csv(tmp_path / "survey.csv", index=False, header=header)
    data = load(tmp_path / "survey.csv", label=1)
    assert_array_equal(data.x_train, load(table, label=1).x_train)
    assert data.x_train.shape[1] == 12


def test_aligned_columns_keep_the_single_spaces_in_their_cells(tmp_path):
    cells = [TABLE.columns, *TABLE.astype({"joined": str}).to_numpy()]
    rows = ("  ".join(f"{cell!s:>12}" for cell in row) for row in cells)
    (tmp_path / "table.txt").write_text("\n".join(rows), "utf-8")
    assert_like_clean(load(tmp_path / "table.txt"))


def test_a_row_of_totals_is_left_out(tmp_path):
    totals = f"Total,{TABLE.age.sum()},{TABLE.balance.sum():.2f},,,,,\n"
    (tmp_path / "table.csv").write_text(TABLE.to_csv(index=False) + totals, "utf-8")
    data = load(tmp_path / "table.csv")
    assert_like_clean(data)
    assert any("1 row(s) of totals" in note for note in data.notes)


def test_typed_sources_give_the_clean_rows(tmp_path):
    TABLE.to_parquet(tmp_path / "table.parquet")
    TABLE.to_excel(tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    for source in (
        tmp_path / "table.parquet",
        tmp_path / "table.xlsx",
        TABLE.convert_dtypes(),
        TABLE.astype(object),
        TABLE.astype({"city": "category", "label": "category"}),
        (TABLE.drop(columns="label"), TABLE["label"]),
    ):
        assert_like_clean(load(source))


def test_a_workbook_gives_its_one_table_or_asks_which(tmp_path):
    def save(*sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            for name, table in sheets:
                table.to_excel(book, sheet_name=name, index=False)
        return tmp_path / "book.xlsx"

    assert_like_clean(load(save(("notes", TABLE[["remark"]][:3]), ("all", TABLE))))
    path = save(("north", TEST), ("all", TABLE))
    with pytest.raises(InputError, match=r"'all', 'north'.*--sheet"):
        load(path)
    assert_like_clean(load(path, sheet="All"))
    with pytest.raises(InputError, match=r"row 5, column 'age': 'old'"):
        load(save(("all", TABLE.assign(age=[1, 2, 3, "old", *TABLE.age[4:]]))))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="Cannot read"):
        load(path)


ARFF = """% Customers
@RELATION customers
@attribute city {'New York', Zürich, 'Köln, Nord'}
@attribute age integer
@attribute balance integer
@attribute member {True, False}
@attribute joined date "yyyy-MM-dd"
@attribute children {None, One, 3+}
@attribute remark string
@attribute fate {stay, leave}
@data
"""


def test_arff_gives_the_clean_rows_and_its_last_attribute_is_the_label(tmp_path):
    rows = TABLE.to_csv(index=False, header=False, na_rep="?", quotechar="'")
    rows = rows.replace("New York", "'New York'").replace("caller", "'caller")
    (tmp_path / "table.arff").write_text(ARFF + rows.replace("bill", "bill'"), "utf-8")
    data, expected = load(tmp_path / "table.arff"), load(TABLE, categorical="member")
    assert_array_equal(data.x_train, expected.x_train)
    assert_array_equal(data.y_train, expected.y_train)
    (tmp_path / "table.arff").write_text(ARFF + "Paris,1,1,True,?,One,x,stay\n", "utf-8")
    with pytest.raises(InputError, match=r"Paris.*line 12"):
        load(tmp_path / "table.arff")


@pytest.mark.parametrize(
    ("values", "options", "names"),
    [
        (["0", "1", "2", "3+"], {}, ["0", "1", "2", "3+"]),
        ([10, 2, np.nan], {"categorical": "c"}, ["10", "2", "(missing)"]),
        (pd.Categorical([10, 2]), {}, ["10", "2"]),
        (pd.cut([1, 3], [0, 2, 4]), {}, ["(0, 2]", "(2, 4]"]),
        (["$5", "€5", "£5"], {}, ["$5", "£5", "€5"]),
    ],
)
def test_what_counts_as_a_category(values, options, names):
    cells = pd.Series(values).take(np.arange(ROWS) % len(values)).reset_index(drop=True)
    data = load(pd.DataFrame({"c": cells, "label": TABLE["label"]}), **options)
    assert data.feature_names == tuple(f"c={name}" for name in names)


def test_the_date_order_option_settles_a_doubt():
    days = pd.DataFrame({"day": ["01/02/2024", "03/04/2024"] * 60, "label": TABLE["label"]})
    for order, months in (("dmy", {2, 4}), ("mdy", {1, 3})):
        data = load(days, date_order=order, scale="none")
        assert set(data.x_train[:, data.feature_names.index("day (month)")]) == months
        assert_array_equal(data.transform(days[:1]), data.transform(days)[:1])


def test_many_levels_take_little_memory_and_keep_the_common_ones():
    rng = np.random.default_rng(0)
    shop = np.where(rng.random(100_000) < 0.1, 0, rng.integers(0, 40_000, 100_000))
    table = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "label": shop % 2})
    table["label"] ^= rng.random(100_000) < 0.3
    tracemalloc.start()
    try:
        data = load(table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6
    assert len(data.feature_names) == 101
    assert (data.x_test.sum(axis=1) == 1).all()
    places = data.transform(pd.DataFrame({"shop": ["s0", "a new shop"]})).argmax(axis=1)
    assert [data.feature_names[at] for at in places] == ["shop=s0", "shop=(other)"]
    assert len(pickle.dumps(data.preparation)) < 20_000


def test_transform_prepares_raw_rows_in_any_form(tmp_path):
    data = load(TRAIN, test_data=TEST)
    TEST.to_csv(tmp_path / "new.csv", index=False, date_format="%d.%m.%Y")
    unlabelled = TEST.drop(columns="label")
    for rows in (
        TEST,
        TEST.iloc[:, ::-1].rename(columns=str.upper),
        TEST.drop(columns=["label", "remark"]),
        pd.read_csv(tmp_path / "new.csv"),  # Which makes a gap of the answer None.
        unlabelled.to_dict("records"),
        unlabelled.to_numpy(),
    ):
        assert_array_equal(data.transform(rows), data.x_test)
    for row in range(len(TEST)):
        assert_array_equal(data.transform(TEST.iloc[row]), data.x_test[[row]])
    with pytest.raises(InputError, match=r"lacks columns.*'age'"):
        data.transform(TEST.drop(columns="age"))
    with pytest.raises(InputError, match="column 'balance': 'much'"):
        data.transform(TEST.assign(balance="much"))


def test_transform_finds_levels_that_pandas_has_made_numbers_of():
    levels = ["007", "08", "TRUE", "x"]
    data = load(pd.DataFrame({"code": levels * 30, "label": TABLE["label"]}))
    for values, places in (([7, 8], [0, 1]), ([8.0], [1]), ([True], [2])):
        assert data.transform(pd.DataFrame({"code": values})).tolist() == np.eye(4)[places].tolist()


def test_transform_scales_arrays_and_orders_pixels():
    images, y = RNG.integers(0, 256, (ROWS, 4, 4)), TABLE["label"].to_numpy()
    assert_allclose(load((images, y)).transform(images), images.reshape(-1, 16) / 255, rtol=1e-6)
    table = pd.DataFrame(images.reshape(-1, 16)).add_prefix("pixel").sort_index(axis=1)
    data = load((table, y))
    for rows in (table, table.to_numpy()):
        assert_allclose(data.transform(rows), images.reshape(-1, 16) / 255, rtol=1e-6)
    with pytest.raises(InputError, match="have 3 features, and the data has 16"):
        load((images, y)).transform(np.zeros((1, 3)))


def test_gaps_in_an_array_are_imputed():
    x = np.c_[TABLE["age"], TABLE["balance"]]
    data = load((x, TABLE["label"].to_numpy()))
    assert data.feature_names == ("x0", "x1", "x0 (missing)")
    assert_array_equal(data.x_train, load(TABLE[["age", "balance", "label"]]).x_train)


def test_the_coded_form_has_the_gaps_and_one_column_for_a_category():
    data = load(TRAIN, test_data=TEST.assign(children="Twelve"), scale="none")
    train, test = data.in_form(InputForm.CODES, slice(50))
    assert data.categorical(InputForm.CODES) == (6, 7)
    assert_array_equal(train[:, 0], TRAIN["age"][:50])
    city = TRAIN["city"].map({"Köln, Nord": 0, "New York": 1, "Zürich": 2})
    assert_array_equal(train[:, 6], city[:50])
    assert np.isnan(test[:, 7]).all()


def test_the_raw_form_has_the_same_rows_as_the_prepared_one(tmp_path):
    spelt("balance", german).to_csv(tmp_path / "table.csv", sep=";", date_format="%d.%m.%Y")
    data = subset(load(tmp_path / "table.csv"), 60, 20)
    rows = subset_indices(data.y_train, 30)
    train, test = data.in_form(InputForm.FRAME, rows)
    assert_array_equal(data.transform(train), data.x_train[rows])
    assert_array_equal(data.transform(test), data.x_test)
    original = TABLE.set_index("remark").loc[train["remark"]].reset_index()[train.columns]
    pd.testing.assert_frame_equal(train, original, check_dtype=False)
    assert "label" not in train


def test_arrays_that_were_replaced_by_hand_are_not_mixed_with_stale_forms():
    changed = replace(CLEAN, x_train=CLEAN.x_train + 0.5, x_test=CLEAN.x_test + 0.5)
    assert_array_equal(changed.in_form(InputForm.CODES, slice(None))[0], changed.x_train)
    assert changed.categorical(InputForm.CODES) == ()
    with pytest.raises(InputError, match="were replaced"):
        changed.in_form(InputForm.FRAME, slice(None))
