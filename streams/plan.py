"""From a scenario's task list to the rows and labels of each task."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from lifelong.streams.datasets import DataSet, load_data_set
from lifelong.streams.errors import InputError
from lifelong.streams.rows import RowPool, balance, stratified
from lifelong.streams.schema import Sampling, SplitSpec, StreamSpec, TaskSpec, Transform
from lifelong.streams.seeds import derive_seed
from lifelong.streams.transforms import ImageChange


@dataclass(frozen=True, eq=False)
class PlannedTask:
    name: str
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


def plan_stream(spec: StreamSpec, seed: int) -> Plan:
    """Check every task against its data and choose its rows, before anything is learned."""
    load = cache(load_data_set)
    pools: dict[str, RowPool] = {}
    plan = Plan()
    specs = _split_tasks(spec.split, load) if spec.split else spec.tasks
    if not specs:
        raise InputError("no tasks; add [[tasks]] or [split]")
    names = {task.name for task in specs}
    for position, task in enumerate(specs):
        name = task.name or f"{Path(task.data).stem}-{position + 1}"
        try:
            if not task.name and name in names:
                raise InputError("another task has this name; name them both")
            data = load(task.data)
            if task.data not in pools:
                pools[task.data] = RowPool(len(data.train), derive_seed(seed, "training rows"))
            planned = _plan_task(name, task, data, pools[task.data], seed)
        except InputError as error:
            raise InputError(f"task {name!r}: {error}") from None
        plan.tasks.append(planned)
        for key, rows in (
            ("train_size", planned.train),
            ("val_size", planned.validation),
            ("test_size", planned.test),
        ):
            if len(rows) < (getattr(task, key) or 0):
                plan.notes.append(f"{name}: {key} is capped at {len(rows)}, all that {data.name} has for it")
    return plan


def _split_tasks(split: SplitSpec, load: Callable[[str], DataSet]) -> tuple[TaskSpec, ...]:
    try:
        data = load(split.data)
    except InputError as error:
        raise InputError(f"split.data: {error}") from None
    classes = len(data.labels)
    if split.tasks > classes // 2:
        raise InputError(
            f"split.tasks: {classes} classes make at most {classes // 2} tasks, not {split.tasks}"
        )
    order, names = np.arange(classes), [f"task-{number + 1}" for number in range(split.tasks)]
    if split.order == "shuffled":
        order = np.random.RandomState(split.order_seed).permutation(classes)
    parts = [part.tolist() for part in np.array_split(order, split.tasks)]
    if split.order == "coarse":
        if split.tasks != len(data.superclasses):
            raise InputError(
                f"split.tasks: {data.name} has {len(data.superclasses)} superclasses, not {split.tasks}"
            )
        names, parts = list(data.superclasses), list(data.superclasses.values())
    shared = {key: getattr(split, key) for key in Sampling.model_fields}
    return tuple(
        TaskSpec(name=name, classes=tuple(data.labels[index] for index in part), **shared)
        for name, part in zip(names, parts, strict=True)
    )


def _plan_task(name: str, spec: TaskSpec, data: DataSet, pool: RowPool, seed: int) -> PlannedTask:
    class_names, label_of_class = _relabel(spec, data)
    if spec.train_size and spec.train_size < len(class_names):
        raise InputError(f"train_size {spec.train_size} cannot cover {len(class_names)} classes")
    train_labels, test_labels = label_of_class[data.train.y.numpy()], label_of_class[data.test.y.numpy()]
    members = data.train.y.numpy() if spec.groups or spec.rest else None
    train, validation = pool.deal(train_labels, spec.train_size, spec.val_size, spec.balanced, members)

    test = np.random.default_rng(derive_seed(seed, "test rows")).permutation(len(test_labels))
    test = test[test_labels[test] >= 0]
    test = stratified(
        balance(test, test_labels) if spec.balanced else test, test_labels, spec.test_size or len(test)
    )
    if not len(test):
        raise InputError(f"it is empty: {data.name} has no test rows of its classes")
    change = None if spec.transform == Transform() else ImageChange(spec.transform, data.train.x.shape[1:])
    return PlannedTask(name, class_names, data, label_of_class, train, validation, np.sort(test), change)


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
    if len(names) < 2:
        raise InputError('it has one class; list at least two, or add rest = "other"')
    return tuple(names), label_of_class
