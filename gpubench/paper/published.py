"""What the paper publishes, and which recipe answers to each column of its Table 1."""

from dataclasses import dataclass
from typing import Literal

CITATION = (
    'Xiao Chi, "Comparative study of four machine learning algorithms on the MNIST dataset", 2020'
)
FAMILY_NAMES = {"svm": "SVM", "rf": "RF", "bp": "BP", "cnn": "CNN"}

FIGURE_7 = "cnn"
"""The recipe whose loss and accuracy by epoch the paper plots."""

Setting = Literal["stated", "reconstructed", "both"]


@dataclass(frozen=True)
class Entry:
    """One of our recipes, beside the published accuracies that it is compared with."""

    model: str
    family: str
    setting: Setting
    train_accuracy: float
    test_accuracy: float

    @property
    def label(self) -> str:
        name = FAMILY_NAMES[self.family]
        return name if self.setting == "both" else f"{name} {self.setting}"


_TABLE_1 = {
    "svm": (0.9471, 0.9446),
    "rf": (1.0, 0.9691),
    "bp": (0.9234, 0.9227),
    "cnn": (0.9948, 0.9911),
}
_RECIPES: tuple[tuple[str, str, Setting], ...] = (
    ("svm", "svm", "stated"),
    ("svm-reconstructed", "svm", "reconstructed"),
    ("rf", "rf", "both"),
    ("bp", "bp", "stated"),
    ("bp-reconstructed", "bp", "reconstructed"),
    ("cnn", "cnn", "both"),
)
ENTRIES = {
    model: Entry(model, family, setting, *_TABLE_1[family]) for model, family, setting in _RECIPES
}

RECONSTRUCTION_NOTE = (
    "Stated: the settings that the paper describes. Reconstructed: settings found by searching "
    "for the published accuracy. They are a plausible explanation, not the author's known "
    "settings, and they agree with Table 1 by construction, which confirms nothing."
)
