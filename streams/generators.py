"""Task lists written by rule: a data set's classes divided up, or a named generator's long stream."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from lifelong.streams.datasets import DataSet
from lifelong.streams.errors import InputError, about
from lifelong.streams.schema import (
    Permutations,
    RandomClasses,
    Rotations,
    Sampling,
    SplitSpec,
    StreamSpec,
    TaskSpec,
)

Load = Callable[[str], DataSet]


def listed_tasks(spec: StreamSpec, load: Load) -> tuple[TaskSpec, ...]:
    """No list depends on the run's seed. NumPy keeps `RandomState`'s draws the same in every version."""
    match spec.generator:
        case RandomClasses() as generator:
            return tuple(_random_classes(generator, load, spec.fewest_classes))
        case Permutations() as generator:
            seeds = np.random.RandomState(generator.seed).randint(2**31, size=generator.tasks - 1)
            return _views(generator, "permute", [None, *seeds.tolist()])
        case Rotations() as generator:
            return _views(generator, "rotate", np.linspace(0, generator.degrees, generator.tasks).tolist())
    return _split(spec.split, load, spec.fewest_classes) if spec.split else spec.tasks


def _task(sampling: Sampling, **keys: object) -> TaskSpec:
    return TaskSpec.model_validate({key: getattr(sampling, key) for key in Sampling.model_fields} | keys)


def _split(split: SplitSpec, load: Load, fewest_classes: int) -> tuple[TaskSpec, ...]:
    with about("split.data"):
        data = load(split.data)
    classes = len(data.labels)
    if split.tasks > (most := classes // fewest_classes):
        raise InputError(f"split.tasks: {classes} classes make at most {most} tasks, not {split.tasks}")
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
    return tuple(
        _task(split, name=name, classes=[data.labels[index] for index in part])
        for name, part in zip(names, parts, strict=True)
    )


def _views(generator: Permutations | Rotations, key: str, values: list[float | None]) -> tuple[TaskSpec, ...]:
    return tuple(
        _task(generator, name=f"task-{number}", transform=generator.transform.model_copy(update={key: value}))
        for number, value in enumerate(values, 1)
    )


def _random_classes(generator: RandomClasses, load: Load, fewest_classes: int) -> Iterator[TaskSpec]:
    for source in generator.data:
        with about("generator.data"):
            most = len(load(source).labels)
        if not fewest_classes <= generator.classes <= most:
            raise InputError(
                f"generator.classes: a task on {Path(source).name} takes {fewest_classes} to {most} classes, "
                f"not {generator.classes}"
            )
    rng, large = np.random.RandomState(generator.seed), generator.large
    chances = large.chances if large else (0.0,)
    stretch = max(1, generator.tasks // len(chances))
    for position in range(generator.tasks):
        source = generator.data[rng.randint(len(generator.data))]
        labels = load(source).labels
        classes = np.sort(rng.choice(len(labels), generator.classes, replace=False))
        is_large = rng.random() < chances[min(position // stretch, len(chances) - 1)]
        sizes = large if large and is_large else generator
        yield TaskSpec(
            data=source,
            classes=tuple(labels[index] for index in classes),
            train_size=sizes.train_size,
            val_size=sizes.val_size,
            test_size=generator.test_size,
            transform=generator.transforms[rng.randint(len(generator.transforms))],
        )
