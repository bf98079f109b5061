"""From a scenario's task list to the rows and labels of each task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from lifelong.streams.datasets import DataSet, load_data_set
from lifelong.streams.errors import InputError, about
from lifelong.streams.generators import listed_tasks
from lifelong.streams.rows import RowPool, balance, stratified
from lifelong.streams.schema import StreamSpec, TaskSpec, Transform
from lifelong.streams.seeds import derive_seed
from lifelong.streams.table_sets import load_table_sets
from lifelong.streams.task import Column
from lifelong.streams.transforms import ImageChange

TEST_SHARE = 0.2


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


@dataclass
class Plan:
    tasks: list[PlannedTask] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plan_stream(spec: StreamSpec, seed: int, known: Sequence[tuple[Column, ...]] = ()) -> Plan:
    """Check every task against its data and choose its rows, before anything is learned.

    `known` holds the column encodings of tables that an agent has already learned.
    """
    load = cache(load_data_set)
    pooled = cache(lambda data: load(data).pooled())
    specs = _named(listed_tasks(spec, load))
    tables = load_table_sets({name: task for name, task in specs.items() if task.is_table}, seed, known)
    # If one task drew on a set's test rows for training, no other could be scored on them.
    resplit = {task.data for task in specs.values() if task.resplit}
    pools: dict[tuple[str, int], RowPool] = {}
    plan = Plan()
    for name, task in specs.items():
        with about(f"task {name!r}"):
            data = tables.get(name) or (pooled if task.data in resplit else load)(task.data)
            if (key := (task.data, len(data.train))) not in pools:
                pools[key] = RowPool(len(data.train), derive_seed(seed, "training rows"))
            planned = _plan_task(name, task, data, pools[key], seed)
            fewest = {"generation": 1, "classification": spec.fewest_classes}.get(task.kind, 2)
            if len(planned.class_names) < fewest:
                raise InputError(
                    f"it has one class, {planned.class_names[0]!r}; give it at least two, "
                    'or add rest = "other"'
                )
        plan.tasks.append(planned)
        plan.notes += [note for note in data.notes if note not in plan.notes]
        sizes = {"train_size": planned.train, "val_size": planned.validation, "test_size": planned.test}
        for size, rows in sizes.items():
            if len(rows) < (getattr(task, size) or 0):
                plan.notes.append(f"{name}: {size} is capped at {len(rows)}, all that {data.name} has for it")
    return plan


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


def _plan_task(name: str, spec: TaskSpec, data: DataSet, pool: RowPool, seed: int) -> PlannedTask:
    class_names, label_of_class = _relabel(spec, data)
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
    if len(absent := np.setdiff1d(range(len(class_names)), train_labels[train])):
        raise InputError(f"class {class_names[absent[0]]!r} has no training rows left")
    if not len(test):
        raise InputError(f"it is empty: {data.name} has no test rows of its classes")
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
