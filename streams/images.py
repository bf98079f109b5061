"""The one image decoder, for learning and for prediction."""

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from lifelong.streams.errors import InputError, some_of
from lifelong.streams.folder_files import UNREADABLE_SUFFIXES, image_files
from lifelong.streams.limits import MOST_PIXELS, require_room

__all__ = ["Header", "Progress", "for_each_image", "image_files", "read_header", "read_images"]

# Pillow would otherwise try every format that it knows on any file, PostScript included.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
MODE_OF_CHANNELS = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
QUARTER_TURNS = (5, 6, 7, 8)
MOST_THREADS, FILES_A_JOB = 8, 8
TOO_LARGE = f"past the limit of {MOST_PIXELS:,} pixels"

Progress = Callable[[str, int, int], None]
T = TypeVar("T")


class Header(NamedTuple):
    """An image's size as it is shown, after any EXIF rotation."""

    height: int
    width: int
    is_grey: bool


def read_images(paths: Sequence[Path], shape: Sequence[int], progress: Progress | None = None) -> Tensor:
    """Bytes shaped N×C×H×W, for a `shape` of (C, H, W). Each image is resized whole, never cropped.

    `progress` hears a label, the images done and their total. Damaged images are named in one `InputError`.
    """
    if len(shape) != 3 or shape[0] not in MODE_OF_CHANNELS:
        raise InputError(f"image files cannot be read as inputs of shape {tuple(shape)}")
    channels, height, width = shape
    require_room(len(paths) * channels * height * width, f"{len(paths):,} images at {width}×{height} take")
    images = np.empty((len(paths), channels, height, width), dtype=np.uint8)

    def store(row: int) -> None:
        images[row] = np.atleast_3d(_decode(paths[row], channels, (width, height))).transpose(2, 0, 1)

    for_each_image(store, paths, "reading images", progress)
    return torch.from_numpy(images)


def read_header(path: Path) -> Header:
    with _open(path) as image:
        # PNG's own `getexif` decodes the whole image, and a TIFF's size comes turned already.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        is_turned = orientation in QUARTER_TURNS and image.format != "TIFF"
        width, height = image.size[::-1] if is_turned else image.size
        return Header(height, width, Image.getmodebase(image.mode) == "L")


def for_each_image(
    work: Callable[[int], T], paths: Sequence[Path], label: str, progress: Progress | None
) -> list[T]:
    """`work` on each position in `paths`, in threads: Pillow releases the interpreter while it decodes."""

    def attempt(row: int) -> T | InputError:
        try:
            return work(row)
        except Exception as error:  # Pillow's decoders raise many types on damaged files.
            return InputError(f"{paths[row]} ({_fault(paths[row], error)})")

    jobs = [range(len(paths))[start : start + FILES_A_JOB] for start in range(0, len(paths), FILES_A_JOB)]
    outcomes: list[T | InputError] = []
    if progress:
        progress(label, 0, len(paths))
    pool = ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1))
    try:
        # Pillow warns of odd metadata, and of sizes that are within our limit.
        with warnings.catch_warnings(action="ignore"):
            for part in pool.map(lambda rows: list(map(attempt, rows)), jobs):
                outcomes += part
                if progress:
                    progress(label, len(outcomes), len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    if faults := [outcome for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(
            f"cannot read {len(faults)} of {len(paths)} images; replace or remove:\n  "
            + some_of(faults, "\n  ")
        )
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def _fault(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        is_from_phone = path.suffix.lower() in UNREADABLE_SUFFIXES
        return "HEIC is not supported; convert it to JPEG" if is_from_phone else "damaged, or not an image"
    if isinstance(error, InputError):
        return str(error)
    return getattr(error, "strerror", None) or f"damaged: {error}"


def _open(path: Path) -> Image.Image:
    image = Image.open(path, formats=FORMATS)
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise InputError(TOO_LARGE)
    return image


def _decode(path: Path, channels: int, size: tuple[int, int]) -> np.ndarray:
    mode = MODE_OF_CHANNELS[channels]
    with _open(path) as opened:
        # A JPEG can be decoded at an eighth of its size, which spares most of the time and memory.
        opened.draft(None, (2 * max(size),) * 2)
        ImageOps.exif_transpose(opened, in_place=True)
        image = _eight_bit(opened)
        if image.has_transparency_data and not mode.endswith("A"):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image if image.mode == mode else image.convert(mode)
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deeper pixels at 255 instead of scaling them."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    pixels, white = np.asarray(image, dtype=np.float32), 1 if image.mode == "F" else 2**16 - 1
    if not 0 <= pixels.min() <= pixels.max() <= white:
        raise InputError(f"its pixels lie outside 0 to {white}; save it with 8 or 16 bits")
    return Image.fromarray((pixels * (255 / white)).round().astype(np.uint8))
