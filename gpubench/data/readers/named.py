"""Data sets by name: the packaged MNIST, downloads that are kept in a cache, and synthetic rows."""

import gzip
import hashlib
import os
import re
import socket
import string
import tarfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from gpubench.data import limits
from gpubench.data.labels import Coded
from gpubench.data.part import Part
from gpubench.data.readers import idx
from gpubench.data.readers.arrays import from_arrays
from gpubench.data.readers.files import read_bytes, reading
from gpubench.errors import InputError

# Of the unpacked files: training images and labels, then test images and labels.
_MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte.gz": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte.gz": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte.gz": "27ae3e4e09519cfbb04c329615203637",
}
_MNIST_FOLDER = Path(__file__).parent.parent / "mnist"

# The character of each label. The labels of `letters` start at 1.
_MERGED = string.digits + string.ascii_uppercase + "abdefghnqrt"
_EMNIST_CLASSES = {
    "balanced": _MERGED,
    "bymerge": _MERGED,
    "byclass": string.digits + string.ascii_uppercase + string.ascii_lowercase,
    "letters": " " + string.ascii_lowercase,
    "digits": string.digits,
    "mnist": string.digits,
}

# torchvision's own CIFAR10 class unpickles; the authors' binary edition needs no pickle.
_CIFAR_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
_CIFAR_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"

_SYNTHETIC_DEFAULT = (10_000, 50, 10)
_STALL_SECONDS = 30


def cache_folder() -> Path:
    """Laid out as torchvision lays out its root, so that one folder can serve both."""
    return Path(os.environ.get("GPUBENCH_DATA") or "~/.cache/gpubench").expanduser()


def _download(sources: list[tuple[str, str]], folder: Path) -> None:
    """Fetch each (url, md5) that `folder` lacks. Only a whole, verified file gets its name."""
    from torchvision.datasets import utils

    missing = [(url, md5) for url, md5 in sources if not (folder / Path(url).name).exists()]
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_STALL_SECONDS)  # torchvision sets none, and would wait for ever.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while missing:
            url, md5 = missing[0]
            with TemporaryDirectory(dir=folder) as scratch:
                utils.download_url(url, scratch, md5=md5)
                Path(scratch, Path(url).name).replace(folder / Path(url).name)
            del missing[0]
    except (OSError, RuntimeError, HTTPException) as error:
        urls = "".join(f"\n  {url}" for url, _ in missing)
        raise InputError(
            f"The download failed ({error}). Fetch these files and put them in {folder}:{urls}"
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)


def _mnist() -> list[Part]:
    arrays = []
    for name, md5 in _MNIST_MD5.items():
        content = read_bytes(_MNIST_FOLDER / name)
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise InputError(f"{_MNIST_FOLDER / name} fails its checksum. Reinstall gpubench.")
        arrays.append(idx.decode(content, name))
    return [from_arrays(x, y, "mnist") for x, y in (arrays[:2], arrays[2:])]


def _like_mnist(torchvision_name: str) -> list[Part]:
    folder = cache_folder() / torchvision_name / "raw"
    paths = [folder / name for name in _MNIST_MD5]
    if not all(path.exists() or path.with_suffix("").exists() for path in paths):
        from torchvision import datasets

        source = getattr(datasets, torchvision_name)
        _download([(source.mirrors[0] + name, md5) for name, md5 in source.resources], folder)
    return idx.read_idx_folder(folder)


def _emnist(split: str) -> list[Part]:
    path = cache_folder() / "EMNIST" / "raw" / "gzip.zip"
    if not path.exists():
        from torchvision.datasets import EMNIST

        _download([(EMNIST.url, EMNIST.md5)], path.parent)
    characters = np.array(list(_EMNIST_CLASSES[split]))
    parts = []
    with reading(path), ZipFile(path) as archive:
        for side in ("train", "test"):
            names = [
                f"gzip/emnist-{split}-{side}-{kind}-ubyte.gz"
                for kind in ("images-idx3", "labels-idx1")
            ]
            if absent := set(names) - set(archive.namelist()):
                raise InputError(f"{path} lacks {min(absent)}. Delete it to download it again.")
            images, labels = (idx.decode(gzip.decompress(archive.read(n)), n) for n in names)
            # EMNIST stores each image column by column.
            part = from_arrays(images.transpose(0, 2, 1), labels, f"emnist-{split}")
            if _EMNIST_CLASSES[split] != string.digits:
                part = replace(part, y=Coded.of(characters[part.y.names], part.y.codes))
            parts.append(part)
    return parts


def _cifar10() -> list[Part]:
    path = cache_folder() / Path(_CIFAR_URL).name
    if not path.exists():
        _download([(_CIFAR_URL, _CIFAR_MD5)], path.parent)
    batches = {}
    with reading(path), tarfile.open(path, "r|gz") as archive:
        for member in archive:
            if member.name.endswith(".bin") and (file := archive.extractfile(member)):
                # A record is a label, then the red, green and blue planes.
                records = np.frombuffer(file.read(), np.uint8).reshape(-1, 1 + 3 * 32 * 32)
                batches[Path(member.name).stem] = records
    parts = []
    for names in ([f"data_batch_{number}" for number in range(1, 6)], ["test_batch"]):
        if absent := set(names) - set(batches):
            raise InputError(f"{path} lacks {min(absent)}.bin. Delete it to download it again.")
        records = np.concatenate([batches[name] for name in names])
        parts.append(from_arrays(records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0], "cifar-10"))
    return parts


def _synthetic(size: str, seed: int) -> list[Part]:
    if not re.fullmatch(r"(\d+(x\d+){0,2})?", size):
        raise InputError(
            f"The size of synthetic data is ROWS[xFEATURES[xCLASSES]], as in "
            f"synthetic:100000x50x10, not {size!r}."
        )
    given = [int(number) for number in size.split("x") if number]
    rows, features, classes = *given, *_SYNTHETIC_DEFAULT[len(given) :]
    limits.check_shape(rows + rows // 4, features, "The synthetic data")
    # Each class is two clusters, on the corners of a cube in the informative features.
    informative = max(min(features // 2, 50), (2 * classes - 1).bit_length())
    if not 2 <= classes <= min(rows // 4, limits.MAX_CLASSES) or informative > features:
        raise InputError(
            f"Synthetic data needs 2 to {limits.MAX_CLASSES:,} classes, four rows a class and, "
            f"for {classes:,} classes, {informative} features or more."
        )
    from sklearn.datasets import make_classification

    x, y = make_classification(
        rows + rows // 4,
        features,
        n_informative=informative,
        n_redundant=0,
        n_classes=classes,
        random_state=seed,
    )
    return [from_arrays(x[side], y[side], "synthetic") for side in (slice(rows), slice(rows, None))]


READERS: dict[str, Callable[[], list[Part]]] = {
    "mnist": _mnist,
    "fashion-mnist": partial(_like_mnist, "FashionMNIST"),
    "kmnist": partial(_like_mnist, "KMNIST"),
    "emnist": partial(_emnist, "balanced"),
    **{f"emnist-{split}": partial(_emnist, split) for split in _EMNIST_CLASSES},
    "cifar-10": _cifar10,
}
NAMES = (*READERS, "synthetic")


def canonical_name(text: str) -> str | None:
    """The name that `text` spells, as `fashion-mnist` for `FashionMNIST`, or None.

    A file or folder wins over all but the exact spelling.
    """
    if text not in NAMES and os.path.exists(text):  # noqa: PTH110 (it never raises)
        return None
    name, colon, size = text.lower().partition(":")
    if name == "synthetic":
        return name + colon + size
    if name == "openml" and colon:
        return f"openml:{text.partition(':')[2]}"
    bare = re.sub("[-_ ]", "", text.lower())
    return next((name for name in READERS if name.replace("-", "") == bare), None)


def read_named(name: str, seed: int) -> list[Part]:
    """The training and test sides of the data set with this canonical name."""
    return READERS[name]() if name in READERS else _synthetic(name.partition(":")[2], seed)
