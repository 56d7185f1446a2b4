"""From a name to a `Dataset`."""

import gzip
import hashlib
from pathlib import Path

import numpy as np

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, unknown
from gpubench.protocol import Array

_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}


def load(source: str = "mnist") -> Dataset:
    """Read, split and scale a data set."""
    if source != "mnist":
        raise unknown("data set", source, ["mnist"])
    x_train, y_train, x_test, y_test = (_read(name) for name in _MD5)
    return Dataset(
        name="mnist",
        x_train=np.divide(x_train.reshape(-1, 784), np.float32(255), dtype=np.float32),
        y_train=y_train.astype(np.int64),
        x_test=np.divide(x_test.reshape(-1, 784), np.float32(255), dtype=np.float32),
        y_test=y_test.astype(np.int64),
        image_shape=(28, 28, 1),
    )


def _read(name: str) -> Array:
    path = Path(__file__).parent / "mnist" / f"{name}.gz"
    content = gzip.decompress(path.read_bytes())
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != _MD5[name]:
        raise InputError(f"{path} is damaged. Reinstall gpubench.")
    return np.frombuffer(content, np.uint8, offset=4 + 4 * content[3])
