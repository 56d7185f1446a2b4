"""Named data sets, from files laid in the cache and from a stand-in for the download."""

import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from torchvision import datasets

from gpubench.data.loading import load
from gpubench.data.readers import named
from gpubench.errors import InputError
from tests.data.test_formats import idx_bytes, write_idx

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 28, 28), np.uint8)
SCALED = IMAGES.reshape(4, -1) / np.float32(255)
SIDES = {"train": (IMAGES, np.array([0, 1, 0, 1])), "test": (IMAGES[:2], np.array([0, 1]))}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, on a machine whose downloads stop half way."""

    def fail(url, root, md5):
        Path(root, Path(url).name).write_bytes(b"half")
        raise URLError("no route")

    monkeypatch.setenv("GPUBENCH_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(datasets.utils, "download_url", fail)
    return tmp_path / "cache"


def test_mnist_is_what_torchvision_reads_from_the_same_files(tmp_path):
    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for path in named._MNIST_FOLDER.glob("*.gz"):
        (raw / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    data, oracle = load("mnist"), datasets.MNIST(tmp_path, train=False)
    assert data.x_train.shape == (60_000, 784)
    assert_array_equal(data.x_test, oracle.data.numpy().reshape(-1, 784) / np.float32(255))
    assert_array_equal(data.y_test, oracle.targets)


def test_an_altered_copy_of_mnist_is_refused(tmp_path, monkeypatch):
    write_idx(tmp_path, SIDES, suffix=".gz")
    monkeypatch.setattr(named, "_MNIST_FOLDER", tmp_path)
    with pytest.raises(InputError, match="fails its checksum"):
        load("mnist")


@pytest.mark.parametrize(("name", "source"), [("Fashion_MNIST", "FashionMNIST"), ("kmnist",) * 2])
def test_a_data_set_is_downloaded_once_with_its_checksums(tmp_path, monkeypatch, name, source):
    write_idx(tmp_path, SIDES, suffix=".gz")
    fetched = []

    def download(url, root, md5):
        fetched.append((Path(url).name, md5))
        shutil.copy(tmp_path / Path(url).name, root)

    monkeypatch.setattr(datasets.utils, "download_url", download)
    for _ in range(2):
        assert_array_equal(load(name).x_train, SCALED)
    assert fetched == getattr(datasets, source.replace("kmnist", "KMNIST")).resources


@pytest.mark.parametrize(
    ("name", "folder", "file"),
    [
        ("kmnist", "KMNIST/raw", "t10k-labels-idx1-ubyte.gz"),
        ("emnist", "EMNIST/raw", "gzip.zip"),
        ("cifar10", "", "cifar-10-binary.tar.gz"),
    ],
)
def test_a_failed_download_says_which_file_to_put_where(cache, name, folder, file):
    with pytest.raises(InputError) as error:
        load(name)
    assert f"put them in {cache / folder}:" in str(error.value)
    assert str(error.value).endswith(f"/{file}")
    assert not any((cache / folder).iterdir())


@pytest.mark.parametrize("split", datasets.EMNIST.splits)
def test_emnist_is_upright_and_labelled_with_its_characters(cache, split):
    characters = datasets.EMNIST.classes_split_dict[split]
    labels = np.array([1, len(characters) - 1] * 2)
    (cache / "EMNIST" / "raw").mkdir(parents=True)
    with zipfile.ZipFile(cache / "EMNIST" / "raw" / "gzip.zip", "w") as archive:
        for side in ("train", "test"):
            for kind, array in (("images-idx3", IMAGES.swapaxes(1, 2)), ("labels-idx1", labels)):
                name = f"gzip/emnist-{split}-{side}-{kind}-ubyte.gz"
                archive.writestr(name, gzip.compress(idx_bytes(array)))
    data = load(f"emnist-{split}")
    assert_array_equal(data.x_test, SCALED)
    assert data.y_train.astype(str).tolist() == [characters[label] for label in labels]


def test_cifar_planes_become_interleaved_channels(cache):
    cache.mkdir()
    with tarfile.open(cache / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for label, name in enumerate(["test_batch", *(f"data_batch_{n}" for n in range(1, 6))]):
            record = bytes([label or 5] + [255] * 1024 + [0] * 1024 + [51] * 1024)
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = len(record)
            archive.addfile(member, io.BytesIO(record))
    data = load("cifar-10")
    assert data.image_shape == (32, 32, 3)
    assert data.y_train.tolist() == [1, 2, 3, 4, 5]
    assert_array_equal(data.x_test, np.float32([[1, 0, 0.2] * 1024]))


def test_synthetic_data_has_the_size_asked_for_and_follows_its_seed():
    data = load("synthetic:400x12x3")
    assert (data.x_train.shape, len(data.y_test)) == ((400, 12), 100)
    assert set(data.y_train) == {0, 1, 2}
    assert_array_equal(data.x_train, load("synthetic:400x12x3").x_train)
    assert not np.array_equal(data.x_train, load("synthetic:400x12x3", seed=1).x_train)


@pytest.mark.parametrize("size", ["big", "100x2x10", "100x5x1", "0"])
def test_an_impossible_synthetic_size_is_refused(size):
    with pytest.raises(InputError, match="ynthetic data"):
        load(f"synthetic:{size}")
