"""Folders of images: one folder a class, optionally under `train` and `test`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

from gpubench.data import limits
from gpubench.data.part import Part, noted
from gpubench.data.readers.arrays import from_arrays
from gpubench.data.readers.files import reading
from gpubench.data.wording import listed
from gpubench.errors import InputError
from gpubench.protocol import Array, ImageShape

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm"),
}
_TRAIN = re.compile("train(ing)?")
_TEST = ("test", "testing", "val", "valid", "validation")
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini"}


def read_image_folder(folder: Path, shape: ImageShape | None) -> list[Part]:
    """The training side and, if the folder has one, the test side. `shape` resizes."""
    inner = {path.name.lower(): path for path in _entries(folder) if path.is_dir()}
    sides = _sides(inner)
    if not sides:
        return [_read_classes(folder, shape)]
    parts = [_read_classes(side, shape) for side in sides]
    if unused := [path.name for path in inner.values() if path not in sides]:
        return noted(parts, f"Folders not read: {listed(unused)}.")
    return parts


def _sides(folders: dict[str, Path]) -> list[Path]:
    """`train` and `test`, also within longer names such as `training_set`. Empty for classes."""
    for name in sorted(filter(_TRAIN.search, folders), key=len):
        partners = (_TRAIN.sub(word, name) for word in _TEST)
        if test := next((folders[other] for other in partners if other in folders), None):
            return [folders[name], test]
        # A class may be called `train` too, but it holds images rather than folders.
        if _TRAIN.fullmatch(name) and any(path.is_dir() for path in _entries(folders[name])):
            return [folders[name]]
    return []


def _entries(folder: Path) -> list[Path]:
    """What a person sees in the folder, in an order that is the same on every system."""
    paths = (path for path in folder.iterdir() if path.name.lower() not in _SYSTEM_FILES)
    return sorted((path for path in paths if path.name[0] != "."), key=lambda path: path.name)


def _files(path: Path) -> list[Path]:
    return [file for entry in _entries(path) for file in _files(entry)] if path.is_dir() else [path]


def _read_classes(folder: Path, shape: ImageShape | None) -> Part:
    paths, labels, skipped = [], [], []
    for entry in _entries(folder):
        for path in _files(entry):
            if path != entry and path.suffix.lower() in _SUFFIXES:
                paths.append(path)
                labels.append(entry.name)
            else:
                skipped.append(path.relative_to(folder))
    if not paths:
        found = f" It holds {listed(skipped)}; to read one file, name it." if skipped else ""
        raise InputError(f"{folder} holds no IDX files and no folders of images by class.{found}")
    part = from_arrays(_stack(paths, shape, folder), labels, str(folder))
    if skipped:
        # Notes are stored, and a file's name may tell whose it is: give only its class and kind.
        kinds = dict.fromkeys(Path(*path.parts[:-1][:1], f"*{path.suffix}") for path in skipped)
        note = f"Not images of a class, so not read: {len(skipped):,} file(s), {listed([*kinds])}."
        return replace(part, notes=(note,))
    return part


def _stack(paths: list[Path], shape: ImageShape | None, folder: Path) -> Array:
    """(images, height, width, channels), grey unless some image has colour."""
    if shape is not None:
        if shape[2] not in (1, 3):
            raise InputError("Image files are read with 1 or 3 channels: change --image-shape.")
        limits.check_shape(len(paths), shape[0] * shape[1] * shape[2], str(folder))
    images: list[Array] = []
    largest = 0
    for path in paths:
        images.append(pixels := _decode(path, shape))
        first = images[0]
        if pixels.shape[:2] != first.shape[:2]:
            raise InputError(
                f"{path} is {pixels.shape[0]}x{pixels.shape[1]} but {paths[0]} is "
                f"{first.shape[0]}x{first.shape[1]}. Resize them all with --image-shape HxW[xC]."
            )
        if pixels.dtype != first.dtype:
            raise InputError(f"{path} and {paths[0]} differ in bit depth. Save them alike.")
        if pixels.size > largest:
            largest = pixels.size
            limits.check_shape(len(paths), largest, f"{folder} (see --image-shape)")
    channels = shape[2] if shape else max(image.shape[2] for image in images)
    stack = np.empty((len(images), *images[0].shape[:2], channels), images[0].dtype)
    for index, image in enumerate(images):
        stack[index] = image
    return stack


def _would_lose_bits(file: ImageFile.ImageFile) -> bool:
    """Pillow keeps 16 bits only for grey. The arguments of its decoder show the file's depth."""
    if file.mode.startswith(("I", "F")) or not file.tile:
        return False
    arguments = file.tile[0][3]
    layout, *rest = arguments if isinstance(arguments, tuple) else (arguments,)
    if file.format == "PPM":
        return bool(rest) and rest[-1] > 255
    return re.search(";16[BLN]", str(layout)) is not None


def _decode(path: Path, shape: ImageShape | None) -> Array:
    """(height, width, 1 or 3), upright, on white where it is transparent."""
    try:
        with reading(path), Image.open(path, formats=_FORMATS) as file:
            if _would_lose_bits(file):
                raise InputError(
                    f"{path} has 16 bits a channel in colour or with transparency, of which only 8 "
                    "could be read. Save the images with 8 bits, or give them as an npz file."
                )
            image = ImageOps.exif_transpose(file) or file
            if image.mode.startswith(("I", "F")):
                image = image.convert("F")
            else:
                if image.has_transparency_data:
                    white = Image.new("RGBA", image.size, "white")
                    image = Image.alpha_composite(white, image.convert("RGBA"))
                grey = image.mode in ("1", "L") or (shape is not None and shape[2] == 1)
                image = image.convert("L" if grey else "RGB")
            if shape is not None:
                # The sharper filter overshoots, and only 8-bit pixels are clipped to their range.
                smooth = Image.Resampling.BILINEAR if image.mode == "F" else None
                image = image.resize((shape[1], shape[0]), smooth)
            pixels = np.atleast_3d(np.asarray(image))
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels
