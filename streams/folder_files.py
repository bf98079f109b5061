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


def has_images(folder: Path) -> bool:
    return any(map(is_image, visible_files(folder)))


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Sorted files at any depth. Links are followed, but not in circles."""
    if (real := folder.resolve()) in above:
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from visible_files(folder / entry.name, (*above, real))
        else:
            yield folder / entry.name


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """What the folder holds, less what is hidden or the system's."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return [one for one in entries if not one.name.startswith(".") and one.name.lower() not in SYSTEM_NAMES]
