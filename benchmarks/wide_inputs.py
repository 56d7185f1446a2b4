"""The inputs of the wide benchmark. All but MNIST and Fashion-MNIST are made from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.datasets import make_classification
from sklearn.preprocessing import normalize

import gpubench
from gpubench.data.dataset import Dataset

TEST_ROWS = 10_000
_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Input:
    about: str
    make: Callable[[], Dataset]
    svm: dict = field(default_factory=lambda: {"C": 10, "gamma": "scale"})
    held_out: bool = False
    """Never timed while the engines were tuned."""


def _split(x, y, image_shape=None):
    x = np.ascontiguousarray(x.reshape(len(x), -1), np.float32)
    train, test = slice(-TEST_ROWS), slice(-TEST_ROWS, None)
    return Dataset("made", x[train], y[train], x[test], y[test], image_shape)


def _standardised(data):
    mean, spread = data.x_train.mean(axis=0), data.x_train.std(axis=0)
    spread[spread == 0] = 1
    return replace(
        data, x_train=(data.x_train - mean) / spread, x_test=(data.x_test - mean) / spread
    )


def table(rows, columns, classes, **options):
    options = {"n_informative": min(columns // 2, 30), "flip_y": 0.01, "class_sep": 1.5, **options}
    x, y = make_classification(
        rows + TEST_ROWS, columns, n_classes=classes, random_state=columns, **options
    )
    return _standardised(_split(x, y))


def mnist(rows=None):
    data = gpubench.load("mnist")
    return replace(data, x_train=data.x_train[:rows], y_train=data.y_train[:rows])


def fashion():
    return gpubench.load(_DEBIAN_FASHION if _DEBIAN_FASHION.exists() else "fashion-mnist")


def _digits(rows):
    data = mnist(rows + TEST_ROWS)
    return data.x_train.reshape(-1, 28, 28), data.y_train


def colour(rows):
    """Tinted digits on smooth coloured noise: 8-bit, with hardly a zero."""
    rng = np.random.default_rng(0)
    digits, y = _digits(rows)
    ink = np.pad(digits, [(0, 0), (2, 2), (2, 2)])[..., None]
    noise = rng.random((len(y), 32, 32, 3), np.float32)
    paper = 0.7 * ndimage.uniform_filter(noise, (1, 3, 3, 1))
    tint = rng.uniform(0.6, 1, (len(y), 1, 1, 3)).astype(np.float32)
    return _split(np.rint(255 * (paper + ink * (tint - paper))) / np.float32(255), y, (32, 32, 3))


def blurred(rows):
    """Digits cropped to 22 x 26, blurred and with sensor noise: images of floats."""
    digits, y = _digits(rows)
    x = ndimage.gaussian_filter(digits[:, 3:25, 1:27], (0, 0.8, 0.8))
    return _split(x + np.random.default_rng(0).normal(0, 0.05, x.shape), y, (22, 26, 1))


def mixed(rows):
    """A table as a business has it: skewed amounts, counts and flags."""
    data = table(rows, 45, 7, weights=[0.36, 0.3, 0.15, 0.1, 0.05, 0.03])
    x = np.concatenate([data.x_train, data.x_test])
    x = np.hstack([np.exp(x[:, :12]), np.rint(np.exp(x[:, 12:25])), x[:, 25:] > 0.8])
    return _standardised(_split(x, np.concatenate([data.y_train, data.y_test])))


def embeddings(rows):
    """Few factors spread over many columns, as a language model's vectors are."""
    data = table(rows, 384, 20, n_redundant=300)
    x = normalize(np.concatenate([data.x_train, data.x_test]))
    return _standardised(_split(x, np.concatenate([data.y_train, data.y_test])))


def survey(rows):
    data = table(rows, 36, 3)
    return replace(
        data, x_train=np.rint(data.x_train).clip(-2, 2), x_test=np.rint(data.x_test).clip(-2, 2)
    )


def thumbnails(rows):
    data = fashion()
    clothes = data.x_train[: rows + TEST_ROWS].reshape(-1, 28, 28)
    small = ndimage.zoom(clothes, (1, 20 / 28, 20 / 28), order=1)
    x = np.rint(40 + 200 * small) / np.float32(255)
    return _split(x, data.y_train[: len(x)], (20, 20, 1))


_SKEWED = [0.5 ** (rank + 1) for rank in range(9)]

INPUTS = {
    "mnist": Input("60,000 x 784, 8-bit, 10 classes", mnist, {}),
    "fashion": Input("60,000 x 784, 8-bit, 10 classes", fashion, {"C": 10, "gamma": 8 / 784}),
    "standardised": Input("MNIST, each pixel standardised", lambda: _standardised(mnist())),
    "colour": Input("10,000 dense 8-bit images of 32 x 32 x 3", partial(colour, 10_000)),
    "continuous": Input("20,000 x 200, 10 classes", partial(table, 20_000, 200, 10)),
    "narrow": Input("50,000 x 30, 2 classes", partial(table, 50_000, 30, 2)),
    "many-classes": Input("25,000 x 50, 50 classes", partial(table, 25_000, 50, 50)),
    "noisy": Input(
        "20,000 x 20, 2 classes, 60% of labels random", partial(table, 20_000, 20, 2, flip_y=0.6)
    ),
    "imbalanced": Input(
        "30,000 x 40, 10 classes from 50% to 0.2%", partial(table, 30_000, 40, 10, weights=_SKEWED)
    ),
    "long": Input(
        "600,000 x 24, 2 classes", partial(table, 600_000, 24, 2, flip_y=0.001, class_sep=2.5)
    ),
    "small-table": Input("500 x 20, 3 classes", partial(table, 500, 20, 3)),
    "small-images": Input("500 rows of MNIST", partial(mnist, 500)),
    "mixed": Input("40,000 x 45 amounts, counts and flags, 7 classes", partial(mixed, 40_000)),
    "blurred": Input("15,000 float images of 22 x 26", partial(blurred, 15_000)),
    "broad": Input("5,000 x 1,000, 4 classes", partial(table, 5000, 1000, 4)),
    "embeddings": Input(
        "12,000 unit vectors of 384, 20 classes", partial(embeddings, 12_000), held_out=True
    ),
    "survey": Input(
        "25,000 x 36 answers on five-point scales", partial(survey, 25_000), held_out=True
    ),
    "thumbnails": Input(
        "20,000 8-bit clothes of 20 x 20 on grey", partial(thumbnails, 20_000), held_out=True
    ),
}
