"""From a CLASS/image folder to a data set at its working resolution."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from lifelong.streams.copies import originals
from lifelong.streams.datasets import DataSet
from lifelong.streams.errors import about, some_of
from lifelong.streams.folder_layout import MOST_FILES_NAMED, read_layout, shown
from lifelong.streams.images import Header, Progress, for_each_image, read_header, read_images
from lifelong.streams.task import Examples

SPLITS = ("train", "validation", "test")


def load_image_set(folder: Path, most_side: int, progress: Progress | None = None) -> DataSet:
    """One of each image is kept, so that no split, episode or fold can meet a copy of its own data."""

    def advanced(label: str, done: int, total: int) -> None:
        if progress:
            progress(f"{folder.name}: {label}", done, total)

    def inspect(row: int) -> tuple[Header, bytes]:
        header = read_header(paths[row])
        with paths[row].open("rb") as file:
            return header, hashlib.file_digest(file, "sha256").digest()

    with about(folder):
        layout = read_layout(folder)
        paths, names = zip(*(entry for split in SPLITS for entry in layout.files[split]), strict=True)
        ends = np.cumsum([len(layout.files[split]) for split in SPLITS]).tolist()
        headers, hashes = zip(*for_each_image(inspect, paths, "checking images", advanced), strict=True)
        images = read_images(paths, working_shape(headers[: ends[0]], most_side), advanced)
    label_of_name = {name: label for label, name in enumerate(layout.class_names)}
    labels = np.array([label_of_name[name] for name in names])

    # A split is compared with those before it only, so that test images never decide what is trained on.
    first = np.empty(0, dtype=int)
    for end in dict.fromkeys(ends):
        first = np.concatenate([first, originals(images[:end], labels[:end])[len(first) :]])
    is_copy = first != np.arange(len(first))
    notes, kept = list(layout.notes), np.flatnonzero(~is_copy)
    for what, rows in (
        ("copies of other images", np.flatnonzero(is_copy & (labels == labels[first]))),
        ("images that are also in another class", np.flatnonzero(labels != labels[first])),
    ):
        if pairs := [f"{shown(paths[row], folder)} = {shown(paths[first[row]], folder)}" for row in rows]:
            notes.append(f"left out {what} ({len(pairs)}): {some_of(pairs, most=MOST_FILES_NAMED)}")

    everything = Examples(images, torch.from_numpy(labels))
    everything = everything[torch.from_numpy(kept)] if is_copy.any() else everything
    training = kept[kept < ends[1]]
    train = everything[: len(training)]
    return DataSet(
        source=str(folder),
        train=train,
        test=everything[len(training) :] if len(training) < len(kept) else train,
        labels=tuple(layout.class_names),
        class_names=tuple(layout.class_names),
        superclasses={},
        digest=hashlib.sha256(repr((ends, names, hashes)).encode()).hexdigest(),
        notes=[f"{shown(folder, folder.parent)}: {note}" for note in notes],
        given_validation=training >= ends[0],
        file_hashes=[hashes[row] for row in training],
    )


def working_shape(headers: Sequence[Header], most_side: int) -> tuple[int, int, int]:
    """The images' typical size and proportions, within `most_side`. Mixed orientations make a square."""
    heights, widths, is_grey = np.array(headers).T
    side = min(most_side, np.median(np.maximum(heights, widths)))
    proportion = np.exp(np.log(heights / widths).mean())
    height, width = (max(1, round(side * min(1, ratio))) for ratio in (proportion, 1 / proportion))
    return 1 if is_grey.all() else 3, height, width
