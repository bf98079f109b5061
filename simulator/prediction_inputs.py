"""Reads what a user wants answered, in the form in which the tasks concerned were learned."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from lifelong.agent.networks.network import Architecture
from lifelong.agent.records import TaskRecord
from lifelong.simulator.watcher import Watcher
from lifelong.streams.cells import categories_of
from lifelong.streams.columns import encode
from lifelong.streams.datasets import inputs_of
from lifelong.streams.errors import InputError, about, some_of
from lifelong.streams.images import image_files, read_images
from lifelong.streams.inputs import scale_for
from lifelong.streams.limits import require_room
from lifelong.streams.table import read_table

FORM_OF_SUFFIX = {".csv": "table", ".tsv": "table", ".txt": "table", ".npy": "array", ".npz": "array"}


class Batch(NamedTuple):
    """Rows, where each came from, and the tasks that can take them."""

    x: Tensor
    origins: list[dict[str, Any]]
    tasks: list[TaskRecord]


def batches_of(inputs: Any, tasks: list[TaskRecord], watcher: Watcher) -> Iterator[Batch]:
    """`inputs` is an array, or paths: of images, folders of images, tables and arrays."""
    given = [inputs] if isinstance(inputs, str | Path) else inputs
    if not (isinstance(given, Sequence) and all(isinstance(one, str | Path) for one in given)):
        yield _array(inputs, None, tasks)
        return
    if not given:
        raise InputError("give at least one file")
    for form, group in groupby(_files(given), lambda file: FORM_OF_SUFFIX.get(file.suffix.lower())):
        files = list(group)
        if form is None:
            yield _images(files, tasks, watcher)
        else:
            yield from (
                _table(file, tasks, watcher) if form == "table" else _array_file(file, tasks)
                for file in files
            )


def _files(paths: Sequence[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file")
        if not (found := image_files(path) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no images")
        files += found
    return files


def _images(files: list[Path], tasks: list[TaskRecord], watcher: Watcher) -> Batch:
    if not (pictured := [task for task in tasks if len(task.shape) == 3]):
        raise _unfit(f"{files[0]} is no table or array, and is taken for an image", tasks)
    for task in pictured:
        x = task.exemplars.x
        if x.ndim == 4 and x.is_floating_point() and len(x) and not 0 <= x.min() <= x.max() <= 1:
            raise InputError(
                f"task {task.name!r} was learned from arrays that were already normalised, in a way that "
                "the run does not know; pass arrays prepared like those, not image files"
            )
    shape = max((task.shape for task in pictured), key=lambda shape: (shape[0] == 3, math.prod(shape)))
    return Batch(read_images(files, shape, watcher.advanced), [{"file": str(f)} for f in files], pictured)


def _table(file: Path, tasks: list[TaskRecord], watcher: Watcher) -> Batch:
    if not (tabular := [task for task in tasks if task.columns]):
        raise _unfit(f"{file} is a table", tasks)
    table = read_table(file, {column.name for task in tabular for column in task.columns})
    lacks = [[column.name for column in task.columns if column.name not in table.titles] for task in tabular]
    if all(lacks):
        missing, task = min(zip(lacks, tabular, strict=True), key=lambda pair: len(pair[0]))
        raise InputError(f"{file} lacks columns of task {task.name!r}: {some_of(list(map(repr, missing)))}")
    fitting = [task for task, missing in zip(tabular, lacks, strict=True) if not missing]
    if len(fitting) > 1 and any(t.kind == "causal" or t.columns != fitting[0].columns for t in fitting):
        names = some_of([repr(task.name) for task in fitting])
        raise InputError(f"{file} has the columns of {names}; choose one with --task")
    for column in fitting[0].columns:
        if column.levels and (new := set(categories_of(table.texts(column.name))) - {"", *column.levels}):
            watcher.note(
                f"{file}: column {table.titles[column.name]!r} has values that training did not, which "
                f"count as gaps: {some_of(sorted(map(repr, new)))}"
            )
    with about(file):
        x = encode(table, fitting[0].columns)
    return Batch(x, [{"file": str(file), "line": line} for line in table.lines.tolist()], fitting)


def _array_file(file: Path, tasks: list[TaskRecord]) -> Batch:
    with about(file):
        try:
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive, np.load(file, allow_pickle=False) as arrays:
                    require_room(sum(member.file_size for member in archive.infolist()), "it unpacks to")
                    rows = arrays["x" if "x" in arrays else "x_test"]
            else:
                rows = np.load(file, mmap_mode="r", allow_pickle=False)
        except KeyError:
            raise InputError("it needs an array named x or x_test") from None
        except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot be read as plain arrays ({error})") from None
        return _array(rows, str(file), tasks)


def _array(rows: Any, file: str | None, tasks: list[TaskRecord]) -> Batch:
    try:
        array = np.array(rows.numpy(force=True) if isinstance(rows, Tensor) else rows)
    except ValueError:
        raise InputError("the inputs must be paths, or an array whose rows have one shape") from None
    x = inputs_of(array, "the array")
    fitting = [t for t in tasks if not t.columns and Architecture(shape=t.shape).accepts(x.shape[1:])]
    if not fitting:
        raise _unfit(f"the array's rows are shaped {tuple(x.shape[1:])}", tasks)
    return Batch(scale_for(x)(x), [{"file": file, "row": row} for row in range(len(x))], fitting)


def _unfit(given: str, tasks: Sequence[TaskRecord]) -> InputError:
    def form(task: TaskRecord) -> str:
        return "tables" if task.columns else "images" if len(task.shape) == 3 else "arrays"

    wanted = [f"{t.name!r} takes {form(t)}" + ("" if t.columns else f" shaped {t.shape}") for t in tasks]
    return InputError(f"{given}, but {some_of(wanted, most=5)}")
