"""Tables as people have them load as the clean one does, or are refused with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpubench.data.loading import load
from gpubench.errors import InputError

ROWS = 40
RNG = np.random.default_rng(0)
Y = np.arange(ROWS) % 4
X = RNG.normal(0, 30, (ROWS, 3)).round(2)
PIXELS = RNG.integers(0, 256, (ROWS, 16))
PIXELS[0, 5:7] = 0, 255
CLEAN = pd.DataFrame(X, columns=["width", "height", "mass"]).assign(label=Y)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def lines(*rows):
    return "\n".join(rows) + "\n"


def label_first(frame, name="label"):
    return frame[[name, *frame.columns.drop(name)]]


def pixel_frame(names):
    return label_first(pd.DataFrame(PIXELS, columns=names).assign(label=Y))


def with_cell(row, column, value, frame=CLEAN):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return csv(frame)


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def assert_holds(data, x, y):
    """The two sides together are exactly these rows, each with its label."""
    found_x = np.vstack([data.x_train, data.x_test])
    found_y = np.concatenate([data.y_train, data.y_test])
    assert sorted(zip(found_x.tolist(), found_y.tolist(), strict=True)) == sorted(
        zip(np.float32(x).tolist(), np.asarray(y).tolist(), strict=True)
    )


SEMICOLONS = csv(CLEAN, sep=";", decimal=",")
FORMS = {
    "clean": TEXT,
    "label first": csv(label_first(CLEAN)),
    "label in the middle": csv(CLEAN[["width", "label", "height", "mass"]]),
    "label in capitals": TEXT.replace("label", "LABEL"),
    "label called Class": TEXT.replace("label", "Class"),
    "label of another name": TEXT.replace("label", "grade"),
    "labels with a point": csv(CLEAN.astype(float)),
    "no header": csv(CLEAN, header=False),
    "no header, label first": csv(label_first(CLEAN), header=False),
    "no header, index": csv(CLEAN, header=False, index=True),
    "no header, title": "Measurements\n\n" + csv(CLEAN, header=False),
    "pandas index": csv(CLEAN, index=True),
    "pandas index with gaps": csv(CLEAN.set_axis(np.arange(ROWS)[::-1] * 7), index=True),
    "pandas index saved twice": csv(CLEAN.rename_axis("Unnamed: 0").reset_index(), index=True),
    "R row names": csv(CLEAN.rename(index="r{}".format), index=True, index_label=False),
    "numbers for names": csv(CLEAN.set_axis([0, 1, 2, "label"], axis=1)),
    "wavelengths for names": csv(CLEAN.set_axis([400.5, 410, 420, "class"], axis=1)),
    "numpy header": "# " + csv(label_first(CLEAN)),
    "tabs": csv(CLEAN, sep="\t"),
    "spaces": csv(CLEAN, sep=" "),
    "semicolons": csv(CLEAN, sep=";"),
    "decimal commas": SEMICOLONS,
    "decimal commas, no header": csv(CLEAN, sep=";", decimal=",", header=False),
    "decimal commas, tabs": csv(CLEAN, sep="\t", decimal=","),
    "decimal commas, quoted": csv(CLEAN, decimal=","),
    "exponents": csv(CLEAN, float_format="%.6E"),
    "all quoted": csv(CLEAN, quoting=1),
    "space after commas": TEXT.replace(",", ", "),
    "tab after commas": TEXT.replace(",", ",\t"),
    "BOM": "\ufeff" + csv(label_first(CLEAN)),
    "BOM, no header": "\ufeff" + csv(CLEAN, header=False),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no final newline": TEXT.strip(),
    "blank rows": lines("", HEADER, "", *LINES[:5], "   ", ",,,", *LINES[5:], "", ",,,"),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator below the header": lines(HEADER, *(line + "," for line in LINES)),
    "title": "Survey of 2024, final\n\n" + TEXT,
    "title with commas": "Width, height, mass, and kind\n" + TEXT,
    "padded title": "Survey,,,\nRows,40,,\n,,,\n" + TEXT,
    "aligned with spaces": CLEAN.to_string(index=False) + "\n",
    "aligned, with an index": CLEAN.to_string() + "\n",
    "spaces and decimal commas": csv(CLEAN, sep=" ", decimal=","),
    "a doubled tab": csv(CLEAN, sep="\t").replace("\t0\n", "\t\t0\n", 2),
    "no name for the first column, the label": csv(label_first(CLEAN)).removeprefix("label,"),
    "no name for the last column, the label": TEXT.replace(",label", ""),
    "typographic minus": TEXT.replace("-", "\u2212"),
    "an empty column": csv(CLEAN.assign(remark="")),
    "units": lines(HEADER, "cm,cm,kg,", *LINES),
    "units in brackets": lines("a,b,c,kind", "(cm),(m),(kg),(-)", *LINES),
    "groups of names": lines("size,,,target", HEADER, *LINES),
    "a remark below": TEXT + "\nSource: our own survey\n",
    "Windows-1252": TEXT.replace("mass", "Größe").encode("cp1252"),
    "UTF-16": csv(CLEAN, sep="\t").encode("utf-16"),
    "all that Excel does": "\ufeff" + ("sep=;\nÜbersicht;;;\n" + SEMICOLONS).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_rows_and_the_same_split(write, form):
    data = load(write(FORMS[form]), scale="none")
    assert_holds(data, X, Y)
    assert_array_equal(data.x_test, load((X, Y), scale="none").x_test)
    assert data.image_shape is None


KAGGLE = pixel_frame([f"pixel{at}" for at in range(16)])
IMAGE_FORMS = {
    "Kaggle": csv(KAGGLE),
    "counted from one": csv(pixel_frame([f"Pixel{at + 1}" for at in range(16)])),
    "row x column": csv(pixel_frame([f"{r}x{c}" for r in range(1, 5) for c in range(1, 5)])),
    "row_column": csv(pixel_frame([f"pixel_{r}_{c}" for r in range(4) for c in range(4)])),
    "columns sorted as text": csv(KAGGLE[sorted(KAGGLE.columns)]),
    "label of another name": csv(KAGGLE.rename(columns={"label": "glyph"})),
    "no header": csv(KAGGLE, header=False),
    "no header, label last": csv(pd.DataFrame(PIXELS).assign(label=Y), header=False),
    "an array saved by pandas": csv(pd.DataFrame(np.c_[Y, PIXELS]), index=True),
    "an array saved by pandas, no index": csv(pd.DataFrame(np.c_[PIXELS, Y])),
}


@pytest.mark.parametrize("form", IMAGE_FORMS)
def test_pixel_tables_are_images_divided_by_255(write, form):
    data = load(write(IMAGE_FORMS[form]))
    assert data.image_shape == (4, 4, 1)
    assert_holds(data, np.float32(PIXELS) / np.float32(255), Y)


def test_a_corner_pixel_with_a_few_values_is_not_taken_for_the_label(write):
    pixels = PIXELS.copy()
    pixels[:, -1] = [3, 9] + [0] * (ROWS - 2)
    data = load(write(csv(pd.DataFrame(np.c_[Y, pixels]), header=False)), scale="none")
    assert_holds(data, pixels, Y)


@pytest.mark.parametrize("name", ["gene{}", "2024_{}"])
def test_named_columns_of_bytes_are_not_images(write, name):
    assert load(write(csv(pixel_frame(list(map(name.format, range(16))))))).image_shape is None


@pytest.mark.parametrize(
    "classes",
    [
        ["cat", "dog", "NA", "None"],
        ["a", "A", "0", "1"],
        ["猫", "é", "a,b", 'say "no"'],
        [-2, -1, 0, 1],
        [1, 2, 3, 4],
        [3, 70, 500, 10**12],
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_labels_stay_as_given(write, classes, header):
    y = np.array(classes)[Y]
    assert_holds(load(write(csv(CLEAN.assign(label=y), header=header)), scale="none"), X, y)


def test_spaces_and_the_form_of_an_accent_do_not_make_a_new_class(write):
    text = csv(CLEAN.assign(label=np.array(["café", "cafe\u0301", " tea ", "tea"])[Y]))
    assert set(load(write(text)).y_train) == {"café", "tea"}


@pytest.mark.parametrize("label", ["grade", "GRADE", "4", 4, "last"])
def test_label_option_settles_an_ambiguous_table(write, label):
    frame = CLEAN.rename(columns={"label": "Grade"}).assign(width=Y % 2)
    path = write(csv(frame))
    with pytest.raises(InputError, match=r"could be column 'width', 'Grade'.*--label"):
        load(path)
    assert_holds(load(path, label=label, scale="none"), frame.iloc[:, :3].to_numpy(), Y)


def test_a_text_column_is_not_guessed_over_a_column_of_flags(write):
    frame = pd.DataFrame({"sex": np.array(["f", "m"])[Y // 2], "age": X[:, 0], "died": Y % 2})
    with pytest.raises(InputError, match="could be column 'sex', 'died'"):
        load(write(csv(frame)))


@pytest.mark.parametrize("name", ["table.csv.gz", "TABLE.TSV.GZ"])
def test_gzipped_tables_load(write, name):
    text = csv(CLEAN, sep="\t" if "TSV" in name else ",")
    assert_holds(load(write(gzip.compress(text.encode()), name), scale="none"), X, Y)


def test_a_decimal_comma_far_down_the_file_is_seen(write):
    text = "a;label\n" + "".join(f"{row % 7};{row % 2}\n" for row in range(500)) + "2,5;1\n"
    data = load(write(text), scale="none")
    assert 2.5 in np.vstack([data.x_train, data.x_test])


@pytest.mark.parametrize("late", [256, -1, 0.5])
def test_a_late_value_that_is_no_byte_is_kept(write, late):
    x, y = np.c_[np.r_[np.arange(500) % 7, late]], np.arange(501) % 2
    text = lines("a,label", *(f"{a:g},{label}" for (a,), label in zip(x, y, strict=True)))
    assert_holds(load(write(text), scale="none"), x, y)


WORDS = CLEAN.assign(label=np.array(["cat", "dog"])[Y % 2])
REFUSED = {
    "word": (with_cell(2, "mass", "heavy"), r"line 4, column 'mass': 'heavy' is not.*--drop"),
    "word in the first row": (with_cell(0, "mass", "heavy"), r"line 2, column 'mass': 'heavy'"),
    "unknown, once": (with_cell(2, "mass", "unknown"), r"line 4, column 'mass': 'unknown'"),
    "word among a few codes": (with_cell(2, "mass", "x", CLEAN.assign(mass=Y % 3)), r"line 4"),
    "infinity": (with_cell(0, "width", "inf"), r"line 2, column 'width': 'inf'"),
    "bad cell below a title and blank rows": (
        lines("Title", "", HEADER, LINES[0], "", ",,,", "1,x,2,3", *LINES),
        r"line 7, column 'height': 'x'",
    ),
    "bad first row, no header": (lines("1,x,2,3", *LINES), r"line 1, column '2'.*--header"),
    "bad cell among decimal commas": (SEMICOLONS + "1,5;x;2;1\n", r"line 42, column 'height'"),
    "thousands in tabs": ("a\tlabel\n" + "900\t0\n1,200\t1\n" * 5, r"column 'a'.*--decimal"),
    "thousands or decimals": (
        "rent;label\n" + "939;0\n1.143;1\n2.750;0\n" * 5,
        r"line 3, column 'rent': '1.143' is 1.143 with --decimal '.' and 1143 with --decimal ','",
    ),
    "day or month first": (
        csv(CLEAN.assign(day=["01/02/2024", "03/04/2024"] * 20)),
        r"line 2, column 'day'.* is 2024-02-01 with --date-order dmy and 2024-01-02",
    ),
    "no such day": (csv(CLEAN.assign(day=["2024-02-30", *["2024-02-03"] * 39])), r"not a date"),
    "no label in a row": (with_cell(5, "label", ""), r"line 7, column 'label'.*missing"),
    "NA for a label": (with_cell(5, "label", "NA"), r"line 7, column 'label'.*missing"),
    "word among numeric labels": (with_cell(5, "label", "#REF!"), r"line 7.*occurs once"),
    "label in another case": (with_cell(5, "label", "Dog", WORDS), r"line 7.*'Dog' occurs once"),
    "totals row": (csv(WORDS) + "1,2,3,Total\n", r"line 42 is a row of 'Total'"),
    "a class of one row, last, without features": (TEXT + ",,,cat\n", r"line 42.*occurs once"),
    "short row": (lines(HEADER, *LINES, "1,2"), r"line 42: 2 cell"),
    "long row": (lines(HEADER, LINES[0] + ",9", *LINES), r"line 2: 5 cell"),
    "unclosed quote": (csv(WORDS) + '1,2,3,"cat\n4,5,6,dog\n', r"line 42.*quotation mark"),
    "two headers": (
        lines("a,b,c,d", "cm,m,kg,kind", *LINES),
        r"lines 1 and 2 both look like a header",
    ),
    "header of numbers": (lines("400,410,420,kind") + csv(WORDS, header=False), "--header"),
    "Kaggle's test.csv": (csv(KAGGLE.drop(columns="label")), r"no label column.*test\.csv"),
    "pixels alone": (csv(pd.DataFrame(PIXELS), header=False), r"no label column"),
    "two labels": (csv(CLEAN.assign(target=Y)), r"could be column 'label', 'target'"),
    "one name twice": (TEXT.replace("height", "width"), r"two columns named 'width'"),
    "continuous target": (csv(CLEAN.assign(label=X[:, 0])), r"continuous"),
    "prices for a target": (csv(CLEAN.assign(label=np.arange(ROWS) * 9)), r"continuous"),
    "one class": (csv(CLEAN.assign(label=1)), r"only one class"),
    "header alone": (lines(HEADER), r"no rows"),
    "empty": ("", r"is empty"),
    "not text": (bytes(range(256)), r"not text.*--encoding"),
    "a comma too many in each row": (lines("height,mass,label", *LINES[:5] * 8), r"3 names but"),
    "one column": (csv(CLEAN[["label"]]), r"needs a column of labels and at least one"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_table_is_refused_with_the_place_and_the_fix(write, fault):
    text, message = REFUSED[fault]
    with pytest.raises(InputError, match=message):
        load(write(text))


RENTS = "rent;label\n" + "939;0\n1.143;1\n2.750;0\n939;1\n" * 5


@pytest.mark.parametrize(
    ("text", "options", "rents"),
    [
        (RENTS, {"decimal": ","}, {939, 1143, 2750}),
        (RENTS, {"decimal": "."}, {939, 1.143, 2.75}),
        (RENTS + "0,5;1\n", {}, {939, 1143, 2750, 0.5}),
        (RENTS + "939;0\n" * 200 + "1.000.000;1\n", {}, {939, 1143, 2750, 1e6}),
        (RENTS + "939;0\n" * 200 + "12.5;1\n", {}, {939, 1.143, 2.75, 12.5}),
        (RENTS.replace(";", ","), {}, {939, 1.143, 2.75}),
        (RENTS.replace(";", ":"), {"delimiter": ":", "decimal": ","}, {939, 1143, 2750}),
    ],
)
def test_the_file_or_an_option_settles_the_decimal_mark(write, text, options, rents):
    data = load(write(text), scale="none", **options)
    assert set(np.vstack([data.x_train, data.x_test]).ravel()) == set(map(np.float32, rents))


def test_the_header_option_overrules_the_guess(write):
    years = write(lines("2019,2020,2021,2022", *LINES))
    assert_holds(load(years, header=True, scale="none"), X, Y)
    rows = ["rare,odd,yes", *["a,b,yes", "a,c,no", "d,b,no", "d,c,yes"] * 5]
    data = load(write(lines(*rows)), header=False, label="last")
    assert len(data.y_train) + len(data.y_test) == len(rows)


def test_the_encoding_option_names_a_code_page(write):
    path = write(csv(CLEAN.assign(label=np.array(["да", "нет"])[Y % 2])).encode("cp1251"))
    assert "--encoding" in load(path).notes[1]
    assert set(load(path, encoding="cp1251").y_train) == {"да", "нет"}
    with pytest.raises(InputError, match="not in the --encoding utf-8"):
        load(path, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("seed", range(10))
def test_any_few_accents_and_signs_are_decoded(write, encoding, seed):
    rng = np.random.default_rng(seed)
    letters = list("abcdeäéßñÅç€£°µ½±§…" + ("" if encoding == "cp1252" else "\u2212猫ж🎨"))
    names = [f"{kind}{''.join(rng.choice(letters, rng.integers(1, 6)))}" for kind in "pq"]
    path = write(csv(CLEAN.assign(label=np.array(names)[Y % 2])).encode(encoding))
    assert set(load(path).y_train) == set(names)


@pytest.mark.parametrize(
    "option",
    [{"delimiter": ";;"}, {"decimal": "comma"}, {"encoding": "hex"}, {"date_order": "ymd"}],
)
def test_a_bad_option_is_refused_before_any_reading(option):
    with pytest.raises(InputError, match=next(iter(option)).split("_")[0]):
        load("no such file.csv", **option)


@pytest.mark.parametrize("classes", [["01", "1", "001", "010"], ["1.1", "1.2", "1.1", "1.10"]])
@pytest.mark.parametrize("name", ["label", "kind"])
def test_labels_that_only_look_like_one_number_stay_apart(write, tmp_path, classes, name):
    y = np.array(classes)[Y]
    frame = CLEAN.drop(columns="label").assign(**{name: y})
    frame.to_parquet(tmp_path / "table.parquet")
    for source in (frame, tmp_path / "table.parquet", write(csv(frame)), (frame.iloc[:, :3], y)):
        label = None if isinstance(source, tuple) else "last"
        assert_holds(load(source, label=label, scale="none"), X, y)


def test_a_label_with_a_leading_zero_far_down_the_file_is_its_own_class(write):
    y = ["1", "2"] * 200 + ["01"] * 10
    text = lines("a,kind", *(f"{row % 7 / 2},{label}" for row, label in enumerate(y)))
    assert set(load(write(text)).y_train) == {"01", "1", "2"}


def test_a_class_of_travel_or_a_flag_is_not_taken_for_the_label():
    rng = np.random.default_rng(0)
    columns = {"survived": rng.integers(0, 2, 900), "age": rng.random(900)}
    frame = pd.DataFrame({**columns, "class": rng.choice(["first", "third"], 900)})
    for order in (["survived", "class", "age"], ["age", "survived", "class"]):
        with pytest.raises(InputError, match=r"could be column 'survived', 'class'.*--label"):
            load(frame[order])
    for plant in (np.arange(900) % 150, np.char.add("p", (np.arange(900) % 150).astype(str))):
        frame = pd.DataFrame({"sex": columns["survived"], "age": columns["age"], "plant": plant})
        with pytest.raises(InputError, match=r"could be column 'sex', 'plant'.*--label"):
            load(frame)


def test_the_only_words_are_the_label_unless_they_may_be_a_category():
    rng = np.random.default_rng(0)
    grades = pd.DataFrame(rng.integers(0, 9, (400, 5))).add_prefix("f")
    letters = grades.assign(letter=rng.choice(list("abcdefghijklmnop"), 400))
    for frame in (letters, label_first(letters, "letter")):
        assert "label column 'letter'" in load(frame).notes[0]
    with pytest.raises(InputError, match="could be column 'sex', 'f4'"):
        load(label_first(grades.assign(sex=rng.choice(["f", "m"], 400)), "sex"))


def test_a_misspelt_column_gets_the_nearest_name(write):
    with pytest.raises(InputError, match=r"--drop.*Did you mean 'height'"):
        load(write(TEXT), drop="heigth")


def test_skipped_title_lines_are_reported(write):
    assert "Skipped 2 line(s)" in load(write(FORMS["padded title"])).notes[1]


def test_test_columns_are_matched_by_name(write):
    shuffled = CLEAN[["mass", "label", "width", "height"]].rename(columns=str.upper)
    test = write(csv(shuffled.assign(remark="ok")[:8], sep=";"), "test.csv")
    data = load(write(TEXT), test_data=test, scale="none")
    assert_array_equal(data.x_train, np.float32(X))
    assert_array_equal(data.x_test, np.float32(X[:8]))
    assert_array_equal(data.y_test, Y[:8])
    assert "Only in the test data, so not used: 'remark'." in data.notes


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (csv(CLEAN.drop(columns="label")), r"no label column 'label'.*leave out --test-data"),
        (csv(CLEAN.drop(columns="mass")), r"lacks columns.*'mass'"),
        (csv(CLEAN.drop(columns="mass"), header=False), r"has 3 columns"),
        (csv(WORDS), r"No label of the test data"),
    ],
)
def test_a_test_table_that_does_not_fit_is_refused(write, test, message):
    with pytest.raises(InputError, match=message):
        load(write(TEXT), test_data=write(test, "test.csv"))


def test_frames_and_parquet_leave_out_the_index_and_take_any_column_type(tmp_path):
    frame = CLEAN.assign(label=pd.Categorical(np.array(["a", "b", "c", "d"])[Y]), flag=Y > 1)
    frame = frame.astype({"mass": "Float64"}).set_axis(pd.Index(Y * 5, name="visit"))
    frame.to_parquet(tmp_path / "table.parquet")
    pair = (frame.drop(columns="label"), frame["label"])
    for source in (frame, tmp_path / "table.parquet", pair):
        assert_holds(load(source, scale="none"), np.c_[X, Y > 1], frame["label"])


@pytest.mark.parametrize("train", [CLEAN, (CLEAN.drop(columns="label"), Y)])
@pytest.mark.parametrize("test", [CLEAN.iloc[:, ::-1], (CLEAN[["mass", "height", "width"]], Y)])
def test_columns_are_matched_by_name_wherever_the_labels_are(train, test):
    data = load(train, test_data=test, scale="none")
    assert_array_equal(data.x_test, np.float32(X))
    assert_array_equal(data.y_test, Y)
    assert len(data.notes) == 2  # The summary, and the count of repeated rows.


def test_a_feature_called_y_is_not_confused_with_the_labels_beside_a_frame():
    frame = CLEAN.rename(columns={"mass": "y"})
    features = frame.drop(columns="label")
    for train, test in [(frame, (features, Y)), ((features, Y), frame)]:
        data = load(train, test_data=test, scale="none")
        assert_array_equal(np.c_[data.x_test, data.y_test], np.c_[np.float32(X), Y])
    with pytest.raises(InputError, match=r"lacks columns.*'y'"):
        load(frame, test_data=(features.drop(columns="y"), Y))


@pytest.mark.parametrize("labels", [CLEAN["label"], CLEAN[["label"]]])
def test_labels_that_are_still_among_the_features_are_refused(labels):
    with pytest.raises(InputError, match="also a column of the features"):
        load((CLEAN, labels))


@pytest.mark.parametrize("features", [X, CLEAN.drop(columns="label")])
@pytest.mark.parametrize(("dtype", "classes"), [("string", "ab"), ("boolean", [True, False])])
def test_a_missing_label_of_pandas_is_no_class(features, dtype, classes):
    labels = pd.Series([*classes] * (ROWS // 2 - 1) + [None] * 2, dtype=dtype)
    with pytest.raises(InputError, match=r"row 39.*label is missing"):
        load((features, labels))


@pytest.mark.parametrize("habit", [str, lambda t: t.replace(",", ", "), lambda t: t + ",,,,\n"])
def test_true_and_false_read_alike_however_the_table_is_spaced(write, habit):
    data = load(write(habit(csv(CLEAN.assign(label=Y > 1, flag=Y == 1)))), scale="none")
    assert_holds(data, np.c_[X, Y == 1], (Y > 1).astype(str))


def test_codes_keep_their_zeros_where_one_side_holds_only_digits(write):
    codes = np.array(["01", "02", "10", "X"])[Y]
    frame = CLEAN.assign(label=codes)
    data = load(write(csv(frame)), test_data=write(csv(frame[codes != "X"]), "test.csv"))
    assert_array_equal(data.y_test, codes[codes != "X"])


def test_a_bad_cell_of_a_frame_is_named():
    frame = CLEAN.astype({"mass": object})
    frame.loc[3, "mass"] = "heavy"
    with pytest.raises(InputError, match="row 4, column 'mass': 'heavy'"):
        load(frame)


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_habits_keeps_every_value(write, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 10.0 ** rng.integers(-3, 6), (ROWS, rng.integers(1, 9)))
    frame = pd.DataFrame(x).add_prefix("f").assign(label=Y)
    separator, decimal = [",.", ";,", ";.", "\t."][rng.integers(4)]
    text = csv(
        label_first(frame) if rng.integers(2) else frame,
        sep=separator,
        decimal=decimal,
        header=bool(rng.integers(2)),
        index=bool(rng.integers(2)),
        quoting=int(rng.integers(3)),
    )
    text = rng.choice(["", "\ufeff"]) + rng.choice(["", "A title\n\n"]) + text
    assert_holds(load(write(text.replace("\n", rng.choice(["\n", "\r\n"]))), scale="none"), x, Y)
