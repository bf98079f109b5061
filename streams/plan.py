"""From a scenario's task list to the rows and labels of each task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lifelong.streams.datasets import DataSet, load_data_set
from lifelong.streams.errors import InputError, about, some_of
from lifelong.streams.generators import listed_tasks
from lifelong.streams.image_sets import load_image_set
from lifelong.streams.images import Progress
from lifelong.streams.rows import RowPool, balance, stratified
from lifelong.streams.schema import StreamSpec, TaskSpec, Transform, is_path
from lifelong.streams.seeds import derive_seed
from lifelong.streams.table_sets import load_table_sets
from lifelong.streams.task import Column
from lifelong.streams.transforms import ImageChange

TEST_SHARE = 0.2
MOST_CAP_NOTES = 6


@dataclass(frozen=True, eq=False)
class PlannedTask:
    name: str
    spec: TaskSpec
    class_names: tuple[str, ...]
    data: DataSet
    label_of_class: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    change: ImageChange | None


@dataclass(frozen=True)
class Plan:
    tasks: list[PlannedTask]
    notes: list[str]


def plan_stream(
    spec: StreamSpec, seed: int, known: Sequence[tuple[Column, ...]] = (), progress: Progress | None = None
) -> Plan:
    """Check every task against its data and choose its rows, before anything is learned.

    `known` holds the column encodings of tables that an agent has already learned.
    """

    @cache
    def load(data: str) -> DataSet:
        is_folder = is_path(data) and Path(data).is_dir()
        return load_image_set(Path(data), spec.most_side, progress) if is_folder else load_data_set(data)

    pooled = cache(lambda data: load(data).pooled())
    specs = _named(listed_tasks(spec, load))
    tables = load_table_sets({name: task for name, task in specs.items() if task.is_table}, seed, known)
    # If one task drew on a set's test rows for training, no other could be scored on them.
    resplit = {task.data for task in specs.values() if task.resplit}
    pools: dict[tuple[str, int], RowPool] = {}
    role_of_file: dict[bytes, str] = {}
    tasks = []
    for name, task in specs.items():
        with about(f"task {name!r}"):
            data = tables.get(name) or (pooled if task.data in resplit else load)(task.data)
            if (key := (task.data, len(data.train))) not in pools:
                pools[key] = RowPool(
                    len(data.train), derive_seed(seed, "training rows"), data.given_validation
                )
            # One photo may lie in several tasks' folders. Where the split is ours, it keeps its first role.
            files = () if data.is_split else data.file_hashes
            if files:
                pools[key].inherit([role_of_file.get(file, "") for file in files])
            tasks.append(_plan_task(name, task, data, pools[key], seed, spec.fewest_classes))
            for role in ("train", "validation", "test") if files else ():
                role_of_file |= {files[row]: role for row in getattr(tasks[-1], role)}
    return Plan(tasks, [*dict.fromkeys(note for task in tasks for note in task.data.notes), *_caps(tasks)])


def _caps(tasks: Sequence[PlannedTask]) -> list[str]:
    """Notes on the sizes that the data could not meet."""
    caps = [
        (task, size, len(rows))
        for task in tasks
        for size, rows in (
            ("train_size", task.train),
            ("val_size", task.validation),
            ("test_size", task.test),
        )
        if len(rows) < (getattr(task.spec, size) or 0)
    ]
    if len(caps) > MOST_CAP_NOTES:
        listed = some_of([f"{task.name} ({size} {rows})" for task, size, rows in caps], most=MOST_CAP_NOTES)
        return [f"{len(caps)} sizes are capped at all that their data has: {listed}"]
    return [
        f"{task.name}: {size} is capped at {rows}, all that {task.data.name} has for it"
        for task, size, rows in caps
    ]


def _named(specs: Sequence[TaskSpec]) -> dict[str, TaskSpec]:
    if not specs:
        raise InputError("no tasks; add [[tasks]], [split] or [generator]")
    names, named = {task.name for task in specs}, {}
    for position, task in enumerate(specs):
        name = task.name or f"{Path(task.data).stem}-{position + 1}"
        if not task.name and name in names:
            raise InputError(f"task {name!r}: another task has this name; name them both")
        named[name] = task
    return named


def _plan_task(
    name: str, spec: TaskSpec, data: DataSet, pool: RowPool, seed: int, fewest_classes: int
) -> PlannedTask:
    class_names, label_of_class = _relabel(spec, data)
    if len(class_names) < {"generation": 1, "classification": fewest_classes}.get(spec.kind, 2):
        raise InputError(f'it has one class, {class_names[0]!r}; give it at least two, or add rest = "other"')
    if spec.train_size and spec.train_size < len(class_names):
        raise InputError(f"train_size {spec.train_size} cannot cover {len(class_names)} classes")
    train_labels, test_labels = label_of_class[data.train.y.numpy()], label_of_class[data.test.y.numpy()]
    members = data.train.y.numpy() if spec.groups or spec.rest else None
    if spec.kind == "generation" and data.train.x.ndim != 4:
        raise InputError("generation needs images, and this data holds vectors")
    test = _test_rows(spec, test_labels, None if data.is_split else pool, seed)
    if spec.kind == "few-shot":
        train, validation = pool.deal_shots(train_labels, spec.shots, spec.val_size or 0)
    else:
        # A study is cross-validated on all its rows, and a GAN has no use for held-out ones.
        val_size = spec.val_size if spec.kind == "classification" else spec.val_size or 0
        train, validation = pool.deal(train_labels, spec.train_size, val_size, spec.balanced, members)
    notes = "".join(f"\n  {note}" for note in data.notes)  # What was left out may be the cause.
    if len(absent := np.setdiff1d(range(len(class_names)), train_labels[train])):
        raise InputError(f"class {class_names[absent[0]]!r} has no training rows left{notes}")
    if not len(test):
        raise InputError(f"it is empty: {data.name} has no test rows of its classes{notes}")
    _check_episodes(spec, class_names, test_labels[test])
    change = None if spec.transform == Transform() else ImageChange(spec.transform, data.train.x.shape[1:])
    return PlannedTask(
        name, spec, class_names, data, label_of_class, train, validation, np.sort(test), change
    )


def _test_rows(spec: TaskSpec, labels: np.ndarray, unsplit: RowPool | None, seed: int) -> np.ndarray:
    if unsplit is None:
        rows = np.random.default_rng(derive_seed(seed, "test rows")).permutation(len(labels))
        rows = rows[labels[rows] >= 0]
    elif spec.kind == "few-shot":
        size = spec.test_size or int((labels >= 0).sum()) - (spec.val_size or 0) - spec.shots * (
            labels.max() + 1
        )
        rows = unsplit.reserve(labels, max(size, 1), spec.shots)
    else:
        rows = unsplit.reserve(labels, spec.test_size or math.ceil(TEST_SHARE * (labels >= 0).sum()))
    return stratified(balance(rows, labels) if spec.balanced else rows, labels, spec.test_size or len(rows))


def _check_episodes(spec: TaskSpec, class_names: tuple[str, ...], test_labels: np.ndarray) -> None:
    if not spec.episodes:
        return
    if spec.ways > len(class_names):
        raise InputError(f"ways is {spec.ways}, and the task has {len(class_names)} classes")
    sizes = np.bincount(test_labels, minlength=len(class_names))
    if sizes.min() < spec.shots + spec.queries:
        raise InputError(
            f"an episode takes {spec.shots} shots and {spec.queries} queries from a class's test rows, "
            f"and {class_names[sizes.argmin()]!r} has {sizes.min()}"
        )


def _relabel(spec: TaskSpec, data: DataSet) -> tuple[tuple[str, ...], np.ndarray]:
    """The task's class names, and its label for each class of the data set (-1 for those left out)."""
    everything = range(0 if spec.classes or spec.groups else len(data.labels))
    singles = [index for wanted in spec.classes or () for index in data.find(wanted)] or everything
    members = [(data.class_names[index], [index]) for index in singles]
    members += [
        (name, [i for wanted in group for i in data.find(wanted)]) for name, group in spec.groups.items()
    ]
    label_of_class = np.full(len(data.labels), -1)
    for label, (_, classes) in enumerate(members):
        for index in classes:
            if label_of_class[index] >= 0:
                raise InputError(f"class {data.class_names[index]!r} is listed twice")
            label_of_class[index] = label
    names = [name for name, _ in members]
    if spec.rest:
        if (label_of_class >= 0).all():
            raise InputError(f"rest {spec.rest!r} is empty: classes and groups leave nothing over")
        label_of_class[label_of_class < 0] = len(names)
        names.append(spec.rest)
    return tuple(names), label_of_class
