"""What a folder's levels mean: tasks, classes and splits."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from lifelong.streams.errors import InputError, some_of, unknown_name
from lifelong.streams.folder_files import has_images, is_image, visible_entries, visible_files

SPLIT_OF_NAME = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)|(?P<test>test(?:ing)?))"
    r"(?:[ _-]?(?:set|data|images))?",
    re.IGNORECASE,
)
MOST_FILES_NAMED = 5

Splits = list[tuple[str, Path]]


@dataclass
class Layout:
    """One task's files with their class names, by split."""

    class_names: list[str] = field(default_factory=list)
    files: dict[str, list[tuple[Path, str]]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)


def task_folders(folder: Path) -> list[tuple[str, Path]]:
    """The names and folders of the tasks in TASK/CLASS/image. CLASS/image is one task."""
    children = [child for child in _subfolders(_training_folder(folder)) if has_images(child)]
    if not children:
        raise InputError(f"{folder}: no folders of images here; lay them out as TASK/CLASS/image")
    if 2 * sum(map(_holds_classes, children)) < len(children):
        children = [folder]
    return [(_name(child), child) for child in children]


def read_layout(folder: Path) -> Layout:
    """The files of CLASS/image, with a note on everything that is left out."""
    layout, empty = Layout(), []
    for split, place in _splits(folder) or _splits_above(folder) or [("train", folder)]:
        for class_folder in _subfolders(place):
            for own_split, part in (place == folder and _splits(class_folder)) or [(split, class_folder)]:
                files = [(file, _name(class_folder)) for file in visible_files(part) if is_image(file)]
                layout.files[own_split] += files
                empty += [] if files else [part]
    layout.class_names = sorted({name for _, name in layout.files["train"]}, key=_natural)
    if not layout.class_names:
        raise InputError("no class folders with images here; lay them out as CLASS/image")
    if layout.files["validation"] and not layout.files["test"]:
        layout.files["test"] = layout.files.pop("validation")
        layout.notes.append("it has no test folder with classes, so its validation folder is the test set")
    known = set(layout.class_names)
    for file, name in layout.files["validation"] + layout.files["test"]:
        if name not in known:
            problem = unknown_name("class", name, layout.class_names)
            raise InputError(f"{file.parent} has no training images: {problem}")
    placed = {file for files in layout.files.values() for file, _ in files}
    others = [file for file in visible_files(folder) if file not in placed]
    for what, paths in (
        ("images that are in no class folder", [file for file in others if is_image(file)]),
        ("files that are not images", [file for file in others if not is_image(file)]),
        ("folders without images", empty),
    ):
        if paths:
            named = some_of([shown(path, folder) for path in paths], most=MOST_FILES_NAMED)
            layout.notes.append(f"left out {what} ({len(paths)}): {named}")
    return layout


def shown(path: Path, folder: Path) -> str:
    """The path from the task's folder, or from above the splits where they lie outside it."""
    base = folder if path.is_relative_to(folder) else folder.parent.parent
    return _plain(path.relative_to(base).as_posix())


def _splits(folder: Path) -> Splits:
    """The folder's train, validation and test folders; none if its level is another one."""
    children = _subfolders(folder)
    found = [(split, child) for child in children if (split := _split_of(child))]
    trains = [child for split, child in found if split == "train"]
    others = [child for child in children if not _split_of(child)]
    if not trains or not others:
        return found if trains else []
    # "train" is also a fair name for a class or a task, which then looks like those beside it.
    is_split = _holds_classes(trains[0]) and (len(found) > 1 or not any(map(_holds_classes, others)))
    return found if is_split else []


def _splits_above(folder: Path) -> Splits:
    """For train/TASK: the task's folder in each split."""
    if _split_of(folder.parent) != "train":
        return []
    places = [(split, place / folder.name) for split, place in _splits(folder.parent.parent)]
    return [(split, place) for split, place in places if place.is_dir()]


def _split_of(folder: Path) -> str | None:
    match = SPLIT_OF_NAME.fullmatch(folder.name)
    return match.lastgroup if match else None


def _training_folder(folder: Path) -> Path:
    return next((place for split, place in _splits(folder) if split == "train"), folder)


def _holds_classes(folder: Path) -> bool:
    """Whether most of its images lie a level further down."""
    place = _training_folder(folder)
    is_deeper = [file.parent != place for file in visible_files(place) if is_image(file)]
    return 2 * sum(is_deeper) > len(is_deeper)


def _subfolders(folder: Path) -> list[Path]:
    folders = [folder / entry.name for entry in visible_entries(folder) if entry.is_dir()]
    return sorted(folders, key=lambda child: _natural(_name(child)))


def _name(folder: Path) -> str:
    return _plain(folder.name)


def _plain(name: str) -> str:
    """Valid text, with accents in one form: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def _natural(name: str) -> tuple[list[int | str], str]:
    """A sorting key that puts "day 2" before "day 10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name
