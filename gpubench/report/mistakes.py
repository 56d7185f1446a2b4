"""Thumbnails of the test images that models get wrong, kept so that a report needs no data set.

They are kept only of public data, or where the user asked. Release 0.1.0 kept them of any data, so
a file that does not say that it may be shown is taken to be private.
"""

import io
from collections.abc import Mapping
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.paper.study import SETTINGS_KEY
from gpubench.protocol import Array
from gpubench.results.schema import Record
from gpubench.results.store import MISTAKES_FILE

PER_CASE = 24
MAX_IMAGES = 400
MAX_SIDE = 48

_PUBLIC_SHA256 = (
    "61a226793fb7ad4c4b94348a6714c2d794b2fa5d7efa0f4509f51c7edc09b03c",
    "0311a8d2df8f85698f06c259162414b19f23474e3a1457f06838ade47d2546cf",
)
"""MNIST and Fashion-MNIST as `load` gives them. A stored name could be that of a user's file."""


def encode(record: Record, data: Dataset) -> bytes | None:
    """The file's content: each case's mistakes that most other cases share. None for no images."""
    rows = _chosen_rows(record)
    if data.image_shape is None or not rows.size or not data.is_showable:
        return None
    images = np.stack([_thumbnail(data.test_row(row).reshape(data.image_shape)) for row in rows])
    output = io.BytesIO()
    np.savez_compressed(output, rows=rows, images=images, showable=True)
    return output.getvalue()


def read(record: Record, asked: bool = False) -> dict[int, Array]:
    """The thumbnails by test row, the most often mistaken first. Private ones only if `asked`."""
    stored = _stored(record)
    if not stored or not (asked or _is_showable(record, stored)):
        return {}
    return dict(zip(stored["rows"].tolist(), stored["images"], strict=True))


def notice(record: Record, asked: bool) -> str | None:
    """What to tell someone whose page does not show the images that they might expect."""
    stored = _stored(record)
    if stored and not asked and not _is_showable(record, stored):
        return (
            f"{record.folder / MISTAKES_FILE} holds images that may be your own, so the page "
            "leaves them out. Add --thumbnails to show them, or delete that file before you share "
            "the folder."
        )
    if asked and not stored and record.info.data.image_shape:
        return (
            f"{record.folder} holds no images. To add them, repeat its run with --thumbnails "
            f"--out {record.folder} --resume."
        )
    return None


def _is_showable(record: Record, stored: Mapping[str, Array]) -> bool:
    is_public = SETTINGS_KEY in record.info.settings or record.info.data.sha256 in _PUBLIC_SHA256
    return is_public or "showable" in stored


def _stored(record: Record) -> dict[str, Array]:
    path = record.folder / MISTAKES_FILE
    if not path.exists():
        return {}
    try:
        with np.load(path, allow_pickle=False) as file:
            if len(file["rows"]) != len(file["images"]):
                raise ValueError("the rows do not match the images")
            return dict(file)
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged. Delete it to report without images.") from error


def _chosen_rows(record: Record) -> Array:
    y_test = record.info.data.y_test
    predictions = [
        t.predictions for t in record.trials if t.predictions is not None and not t.repeat
    ]
    misses = np.zeros(len(y_test), dtype=np.int64)
    for predicted in predictions:
        misses += predicted != y_test
    hardest_first = np.argsort(-misses, kind="stable")
    # A row's place in the queue of the case that wants it most, so that the cap hits all alike.
    place = np.full(len(y_test), PER_CASE)
    for predicted in predictions:
        wrong = np.flatnonzero((predicted != y_test)[hardest_first])[:PER_CASE]
        place[wrong] = np.minimum(place[wrong], np.arange(len(wrong)))
    wanted = np.argsort(place, kind="stable")[: min(MAX_IMAGES, int((place < PER_CASE).sum()))]
    return hardest_first[np.sort(wanted)]


def _thumbnail(pixels: Array) -> Array:
    """An 8-bit grey or colour image from (height, width, channels) on any scale."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    low, high = min(0.0, float(pixels.min())), max(1.0, float(pixels.max()))
    image = Image.fromarray(np.round((pixels - low) / (high - low) * 255).astype(np.uint8))
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return np.asarray(image)
