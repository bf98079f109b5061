"""Finds the images in a folder, among whatever else people and their systems leave there."""

import os
from collections.abc import Iterator
from pathlib import Path

from lifelong.streams.errors import InputError

READABLE_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm",
    ".tif", ".tiff", ".webp",
}  # fmt: skip
# Phones save these. They count as images, so that they are named rather than passed over.
UNREADABLE_SUFFIXES = {".heic", ".heif"}
SYSTEM_NAMES = {"$recycle.bin", "@eadir", "__macosx", "__pycache__", "desktop.ini", "icon\r", "thumbs.db"}


def image_files(folder: Path) -> list[Path]:
    """Every image at any depth, sorted."""
    return list(filter(is_image, visible_files(folder)))


def is_image(file: Path) -> bool:
    return (suffix := file.suffix.lower()) in READABLE_SUFFIXES or suffix in UNREADABLE_SUFFIXES


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Sorted files at any depth, less hidden ones and the system's. Links are followed, not in circles."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in SYSTEM_NAMES:
                continue
            if entry.is_dir():
                yield from visible_files(folder / entry.name, (*above, real))
            else:
                yield folder / entry.name
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
