"""MNIST, saved by each format's own library, loads to the same rows and labels."""

import gzip
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_iris

from gpubench.data import limits
from gpubench.data.choices import TableChoices
from gpubench.data.loading import load
from gpubench.data.readers import named
from gpubench.data.sources import read_parts
from gpubench.data.subsets import subset
from gpubench.errors import InputError


@pytest.fixture(scope="module")
def digits():
    return subset(load("mnist"), 150, 50)


@pytest.fixture(scope="module")
def sides(digits):
    """(8-bit images, labels) by side."""
    pairs = {"train": (digits.x_train, digits.y_train), "test": (digits.x_test, digits.y_test)}
    return {
        side: (np.rint(x * 255).astype(np.uint8).reshape(-1, 28, 28), y)
        for side, (x, y) in pairs.items()
    }


def assert_same(data, expected):
    assert data.image_shape == (28, 28, 1)
    assert data.x_train.dtype == np.float32
    assert data.x_train.flags.c_contiguous
    for name in ("x_train", "y_train", "x_test", "y_test"):
        assert_array_equal(getattr(data, name), getattr(expected, name))


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + bytes(
        array.astype(np.uint8)
    )


def write_idx(folder, sides, dash="-", suffix=""):
    for side, prefix in (("train", "train"), ("test", "t10k")):
        for kind, array in zip(("images", "labels"), sides[side], strict=True):
            content = gzip.compress(idx_bytes(array)) if suffix else idx_bytes(array)
            (folder / f"{prefix}-{kind}{dash}idx{array.ndim}-ubyte{suffix}").write_bytes(content)


def frame(x, y):
    return pd.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel").assign(label=y)


def save_images(folder, x, y, suffix=".png"):
    for number, (image, label) in enumerate(zip(x, y, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(label) / f"{number}{suffix}")


@pytest.mark.parametrize(("dash", "suffix"), [("-", ""), ("-", ".gz"), (".", ""), (".", ".gz")])
def test_idx_folder(tmp_path, digits, sides, dash, suffix):
    write_idx(tmp_path, sides, dash, suffix)
    assert_same(load(tmp_path), digits)


def test_an_idx_file_finds_its_labels(tmp_path, digits, sides):
    write_idx(tmp_path, sides)
    train, test = (tmp_path / f"{side}-images-idx3-ubyte" for side in ("train", "t10k"))
    assert_same(load(train, test_data=test), digits)


def test_a_damaged_or_incomplete_idx_folder_is_refused(tmp_path, sides):
    write_idx(tmp_path, sides)
    labels = tmp_path / "t10k-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(InputError, match="t10k-labels-idx1-ubyte is damaged"):
        load(tmp_path)
    labels.unlink()
    with pytest.raises(InputError, match="not the labels"):
        load(tmp_path)


WRITERS = {
    "csv": lambda path, x, y: frame(x, y).to_csv(path, index=False),
    "csv.gz": lambda path, x, y: frame(x, y).to_csv(path, index=False, header=False),
    "tsv": lambda path, x, y: frame(x, y).to_csv(path, sep="\t"),
    "tsv.gz": lambda path, x, y: frame(x, y).to_csv(path, sep="\t", index=False),
    "parquet": lambda path, x, y: frame(x, y).to_parquet(path),
    "npz": lambda path, x, y: np.savez(path, X=x.reshape(len(x), -1), y=y),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_for_each_side(tmp_path, digits, sides, suffix):
    for side, (x, y) in sides.items():
        WRITERS[suffix](tmp_path / f"{side}.{suffix}", x, y)
    assert_same(load(tmp_path / f"train.{suffix}", test_data=tmp_path / f"test.{suffix}"), digits)


def test_keras_npz(tmp_path, digits, sides):
    arrays = {f"{v}_{side}": a for side in sides for v, a in zip("xy", sides[side], strict=True)}
    np.savez_compressed(tmp_path / "mnist.npz", **arrays, x_val=arrays["x_test"])
    data = load(tmp_path / "mnist.npz")
    assert_same(data, digits)
    assert "Arrays not used: 'x_val'." in data.notes


def test_a_folder_with_the_name_of_a_data_set_is_never_passed_over_in_silence(
    tmp_path, monkeypatch, digits, sides
):
    monkeypatch.chdir(tmp_path)
    for name in ("mnist", "Fashion_MNIST"):
        (tmp_path / name).mkdir()
        write_idx(tmp_path / name, sides)
    assert "give ./mnist" in load("mnist").notes[1]
    assert_same(load("./mnist"), digits)
    assert_same(load(tmp_path / "Fashion_MNIST"), digits)
    assert named.canonical_name("Fashion_MNIST") is None


@pytest.mark.parametrize("options", [{"zero_based": False}, {"comment": "counted from zero"}])
def test_libsvm_keeps_each_pixel_in_place_though_the_margins_are_empty(
    tmp_path, digits, sides, options
):
    for side, (x, y) in sides.items():
        dump_svmlight_file(x.reshape(len(x), -1).astype(int), y, str(tmp_path / side), **options)
    assert_same(load(tmp_path / "train", test_data=tmp_path / "test", image_shape="28x28"), digits)


def test_libsvm_files_share_their_first_index_and_width(tmp_path):
    (tmp_path / "a.txt").write_text("+1 0:1 1:2\r\n-1 1:3\r\n", encoding="utf-8-sig")
    (tmp_path / "b.txt").write_text("-1 1:4 2:5\n")
    data = load(tmp_path / "a.txt", test_data=tmp_path / "b.txt", scale="none")
    assert data.x_train.tolist() == [[1, 2, 0], [0, 3, 0]]
    assert data.x_test.tolist() == [[0, 4, 5]]
    assert data.y_train.tolist() == [1, -1]


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("as_libsvm", ["train", "test"])
@pytest.mark.parametrize("image_shape", ["28x28", None])
def test_libsvm_beside_another_format_is_not_shifted(
    tmp_path, digits, sides, zero_based, as_libsvm, image_shape
):
    for side, (x, y) in sides.items():
        if side == as_libsvm:
            rows = x.reshape(len(x), -1).astype(int)
            dump_svmlight_file(rows, y, str(tmp_path / side), zero_based=zero_based)
        else:
            frame(x, y).to_csv(tmp_path / side, index=False)
    data = load(tmp_path / "train", test_data=tmp_path / "test", image_shape=image_shape)
    assert_same(data, digits)


def test_libsvm_that_fits_the_other_side_either_way_is_refused(tmp_path):
    (tmp_path / "test.svm").write_text("0 1:1\n1 1:2\n")
    with pytest.raises(InputError, match="start at 0 or at 1"):
        load(([[1, 1], [2, 2]], [0, 1]), test_data=tmp_path / "test.svm")


def test_wide_libsvm_takes_little_more_memory_than_its_float32_rows(tmp_path):
    x = sparse.random(1000, 20_000, density=0.001, format="lil", random_state=0)
    x[0, -1] = 1
    dump_svmlight_file(x, np.arange(1000) % 2, str(tmp_path / "wide.svm"), zero_based=False)
    tracemalloc.start()
    try:
        data = load(tmp_path / "wide.svm")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * (data.x_train.nbytes + data.x_test.nbytes)
    assert_allclose(data.x_test, load((x.toarray(), np.arange(1000) % 2)).x_test, rtol=1e-6)


def test_a_table_of_pixels_is_held_as_bytes_until_it_is_scaled(tmp_path, sides):
    frame(*sides["train"]).to_csv(tmp_path / "pixels.csv", index=False)
    (part,) = read_parts(tmp_path / "pixels.csv", None, TableChoices(), None, 0)
    assert part.x[:].dtype == np.uint8


def test_a_bad_libsvm_line_is_named(tmp_path):
    (tmp_path / "a.svm").write_text("1 1:2\n" * 6 + "0 1:x\n" + "0 2:1\n" * 9)
    with pytest.raises(InputError, match="line 7:"):
        load(tmp_path / "a.svm")


def test_image_folders(tmp_path, digits, sides):
    for side, (x, y) in sides.items():
        save_images(tmp_path / side, x, y)
    (tmp_path / "train" / "3" / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "train" / "3" / "notes.txt").write_text("blurred")
    data = load(tmp_path)
    assert data.image_shape == (28, 28, 1)
    assert "1 file(s)" in data.notes[1]
    assert "*.txt" in data.notes[1]
    for side in sides:
        found, expected = (
            sorted(np.c_[getattr(d, f"y_{side}"), getattr(d, f"x_{side}")].tolist())
            for d in (data, digits)
        )
        assert found == expected


@pytest.mark.parametrize(
    "names", [("training_set", "test_set"), ("seg_train", "seg_test"), ("Training", "Val")]
)
def test_the_sides_of_an_image_folder_are_never_its_classes(tmp_path, sides, names):
    for name, (x, y) in zip(names, sides.values(), strict=True):
        save_images(tmp_path / "nested" / name, x[:30], y[:30])
        save_images(tmp_path / "flat", x[:30], [name] * 30)
    assert sorted(load(tmp_path / "nested").y_test) == sorted(sides["test"][1][:30])
    with pytest.raises(InputError, match="no folders of images by class"):
        load(tmp_path / "flat")


def test_a_class_may_be_called_train(tmp_path, sides):
    save_images(tmp_path, sides["test"][0][:10], ["bus", "train"] * 5)
    assert set(load(tmp_path).y_train) == {"bus", "train"}


def test_images_of_mixed_sizes_and_modes_need_only_a_shape(tmp_path):
    for name, mode, colour, size in [
        ("red/a.PNG", "RGB", (255, 0, 0), (6, 4)),
        ("red/b.gif", "RGB", (255, 0, 0), (9, 9)),
        ("white/a.bmp", "L", 255, (6, 4)),
        ("white/b.png", "RGBA", (0, 0, 0, 0), (6, 4)),
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new(mode, size, colour).save(tmp_path / name)
    with pytest.raises(InputError, match=r"b\.gif is 9x9.*--image-shape"):
        load(tmp_path)
    data = load(tmp_path, image_shape=(2, 3, 3))
    for x, y in ((data.x_train, data.y_train), (data.x_test, data.y_test)):
        assert y.tolist() == ["red", "white"]
        assert x.tolist() == [[1, 0, 0] * 6, [1, 1, 1] * 6]


def sixteen_bit_png(colour_type, channels):
    def chunk(kind, content):
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, colour_type, 0, 0, 0))
    pixel = chunk(b"IDAT", zlib.compress(b"\0" + b"\x01\xff" * channels))
    return b"\x89PNG\r\n\x1a\n" + header + pixel + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("colour.png", sixteen_bit_png(2, 3)),
        ("grey-and-alpha.png", sixteen_bit_png(4, 2)),
        ("colour.ppm", b"P6 1 1 65535 " + b"\x01\xff" * 3),
    ],
)
def test_an_image_never_loses_its_low_byte(tmp_path, name, content):
    for label in "ab":
        (tmp_path / label).mkdir()
        for number in "12":
            (tmp_path / label / f"{number}.png").write_bytes(sixteen_bit_png(0, 1))
    assert load(tmp_path, scale="none").x_train.tolist() == [[0x01FF]] * 2
    (tmp_path / "a" / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} has 16 bits"):
        load(tmp_path)


@pytest.mark.parametrize(("dtype", "top"), [(np.float32, 1), (np.uint16, 4095)])
def test_resizing_keeps_deep_pixels_in_their_range(tmp_path, sides, dtype, top):
    x, y = sides["test"]
    save_images(tmp_path, ((x > 99) * top).astype(dtype), y, ".tiff")
    resized = load(tmp_path, image_shape="20x20", scale="none").x_train
    assert (resized.min(), resized.max()) == (0, top)


def test_a_broken_image_is_named_rather_than_dropped(tmp_path, sides):
    save_images(tmp_path, *sides["test"])
    (tmp_path / "3" / "torn.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"torn\.png"):
        load(tmp_path)


def test_arrays_and_frames_from_python(digits, sides):
    (x, y), (x_test, y_test) = train, test = sides.values()
    one_hot = np.eye(10)
    for source in [
        (train, test),
        (x, y, x_test, y_test),
        (x, x_test, y, y_test),
        (x, x_test, one_hot[y], one_hot[y_test]),
        (x[:, None], y[:, None], x_test[:, None], y_test[:, None]),
        (x[..., None] / np.float32(255), one_hot[y], x_test / np.float32(255), one_hot[y_test]),
        (sparse.csr_array(x.reshape(-1, 784)), y, x_test.reshape(-1, 784).tolist(), y_test),
    ]:
        assert_same(load(source), digits)
    assert_same(load(frame(*train), test_data=frame(*test)), digits)


def test_a_scikit_learn_bunch_loads():
    assert load(load_iris(as_frame=True)).x_train.shape == (120, 4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (([[1, 2], [3, np.inf]], [0, 1]), "row 2, feature 2: inf"),
        ((np.full((2, 2, 2), np.nan), [0, 1]), "row 1, feature 1: nan"),
        ((sparse.csr_array([[0, 1], [0, np.nan]]), [0, 1]), "row 2, feature 2: nan"),
        (([[1], [2], [3]], [0, 1]), "3 rows but 2 labels"),
        (([1, 2], [0, 1]), r"shape \(2,\)"),
        (([[1], [2]], ["a", None]), "row 2: the label is missing"),
        ({"a": 1}, "Name the arrays X and y"),
        (dict.fromkeys(["x_train", "labels", "x_test", "y_test"]), "x_train but no y_train"),
        ((np.array([[1], [pd.NA]]), [0, 1]), "Cannot read the array"),
        (np.zeros((4, 4)), r"\(X, y\)"),
        ("fashon-mnist", "Did you mean 'fashion-mnist'"),
    ],
)
def test_a_bad_source_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.savez(tmp_path / "objects.npz", X=np.array([trap]), y=[0])
    for name in ("data.pkl", "data.npz", "data.csv"):
        (tmp_path / name).write_bytes(pickle.dumps(trap))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(InputError):
            load(path)
    assert not trap.path.exists()


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    (tmp_path / "wide.svm").write_text("0 1:1\n1 2000000000:1\n")
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        load(tmp_path / "wide.svm")
    with pytest.raises(InputError, match="the limit is 10,000"):
        load((np.zeros((30_003, 1)), np.arange(30_003) // 3))
    with pytest.raises(InputError, match="GiB"):
        load("synthetic:100000000000x1000")
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    (tmp_path / "large.csv").write_text("1,2\n" * 5000)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 5000))
    np.savez_compressed(tmp_path / "packed.npz", X=np.zeros((5000, 2)), y=np.zeros(5000))
    for name in ("large.csv", "packed.csv.gz", "packed.npz"):
        with pytest.raises(InputError, match="the limit"):
            load(tmp_path / name)


def test_mnist_loads_without_the_heavy_libraries():
    code = (
        "import sys; from gpubench.data.loading import load; load();"
        "print({'torch', 'pandas', 'sklearn', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
