"""Thumbnails of the test images that models get wrong, kept so that a report needs no data set."""

import io
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError
from gpubench.protocol import Array
from gpubench.results.schema import Record
from gpubench.results.store import MISTAKES_FILE

PER_CASE = 24
MAX_IMAGES = 400
MAX_SIDE = 48


def encode(record: Record, data: Dataset) -> bytes | None:
    """The file's content: each case's mistakes that most other cases share. None for no images."""
    rows = _chosen_rows(record)
    if data.image_shape is None or not rows.size:
        return None
    images = np.stack([_thumbnail(data.x_test[row].reshape(data.image_shape)) for row in rows])
    output = io.BytesIO()
    np.savez_compressed(output, rows=rows, images=images)
    return output.getvalue()


def read(folder: Path) -> dict[int, Array]:
    """The thumbnails by test row, the most often mistaken first."""
    path = folder / MISTAKES_FILE
    if not path.exists():
        return {}
    try:
        with np.load(path, allow_pickle=False) as stored:
            return dict(zip(stored["rows"].tolist(), stored["images"], strict=True))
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
