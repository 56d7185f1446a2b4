"""A model's scores for the test rows, and the compact form in which they are kept.

ROC AUC and average precision depend only on the order within each class's column, and log loss on
the leading digits. A narrower float would tie scores that differ, as confident probabilities do
just under 1. So each score keeps its leading bits, and as many more as tell it from its
neighbours. The rest become zeros, which compress to nothing.
"""

import hashlib
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from gpubench.errors import InputError
from gpubench.protocol import Array

ScoreKind = Literal["probabilities", "decisions"]

MAX_SCORES = 2_000_000
"""Test rows times classes, in one trial."""

_LEADING_BITS = 17
"""A relative error under 1e-5, which is how far scikit-learn lets probabilities miss a sum of 1."""


@dataclass(frozen=True)
class Scores:
    kind: ScoreKind
    file: str
    """Named for its content, so that equal scores are stored once and damage shows."""
    source: bytes | Path = field(repr=False, compare=False)
    """The content, or the folder that holds it: a large run's scores need not fit in memory."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(ScoreKind) or not re.fullmatch(r"\w+\.npz", self.file):
            raise ValueError(f"no scores are stored as {self}")

    @classmethod
    def packed(cls, kind: ScoreKind, values: Array) -> Self:
        """From a (rows, classes) array of float32 or float64."""
        columns = np.stack([_shortened(column) for column in values.T])
        # Like bytes compress best side by side: all the first bytes, then all the second.
        planes = np.moveaxis(columns[..., None].view(np.uint8), -1, 0)
        output = io.BytesIO()
        np.savez_compressed(output, planes=np.ascontiguousarray(planes))
        return cls.from_content(kind, output.getvalue())

    @classmethod
    def from_content(cls, kind: ScoreKind, content: bytes) -> Self:
        return cls(kind, _name_of(content), content)

    def content(self) -> bytes:
        """Raises FileNotFoundError for a file that was deleted, or not copied with its record."""
        if isinstance(self.source, bytes):
            return self.source
        path = self.source / self.file
        content = path.read_bytes()
        if _name_of(content) != self.file:
            raise InputError(f"{path} is damaged. Delete it to go on without those scores.")
        return content

    def read(self) -> Array:
        """(test rows, classes): column `i` is for the class with the index `i`."""
        with np.load(io.BytesIO(self.content())) as file:
            planes = file["planes"]
        return np.stack(planes, axis=-1).view(f"<f{len(planes)}")[..., 0].T


def _name_of(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:32]}.npz"


def _shortened(column: Array) -> Array:
    """`column` in the same order and with the same ties, but with its trailing bits zero."""
    levels, positions = np.unique(column + 0.0, return_inverse=True)  # The sum turns -0 into 0.
    bits = levels.view(f"u{levels.itemsize}")
    most = 1 << (np.finfo(levels.dtype).nmant - _LEADING_BITS)
    # The highest bit of an exclusive or is the first at which two neighbours differ. All the bits
    # under it can go, if the neighbour on the other side does not need them.
    differences = np.pad(np.minimum(bits[1:] ^ bits[:-1], most), 1, constant_values=most)
    spare = np.log2(np.minimum(differences[1:], differences[:-1])).astype(bits.dtype)
    shortened: Array = (bits >> spare << spare).view(levels.dtype)
    return shortened[positions]
