"""A task as the agent gets it, and the trial that the simulator keeps around it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Column(NamedTuple):
    """An input column of a table. One with `levels` holds categories, and any other holds numbers."""

    name: str
    levels: tuple[str, ...]
    has_gaps: bool


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs (N×C×H×W images or N×D vectors; bytes or floats) with labels counted from 0.

    In a study the label is the treatment, and `outcome` is what followed it. NaN is a gap in a table.
    """

    x: Tensor
    y: Tensor
    outcome: Tensor | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(*(part[rows] for part in self.parts))

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*map(torch.cat, zip(self.parts, other.parts, strict=True)))

    @property
    def parts(self) -> tuple[Tensor, ...]:
        return (self.x, self.y) if self.outcome is None else (self.x, self.y, self.outcome)

    def spread(self, most: int) -> "Examples":
        """At most `most` rows, taken from the classes in turn. Label values play no part in the choice."""
        if len(self) <= most:
            return self
        return self[self.rank_in_class().argsort(stable=True)[:most].sort().values]

    def per_class(self, most: int) -> "Examples":
        """The first `most` rows of each class."""
        return self[self.rank_in_class() < most]

    def rank_in_class(self) -> Tensor:
        labels, order = self.y.sort(stable=True)
        return torch.empty_like(order).index_put(
            (order,), torch.arange(len(self)) - torch.searchsorted(labels, labels)
        )

    def digest(self) -> str:
        """A hash of the content."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return hash_arrays(*(part.numpy() for part in self.parts))


@dataclass(frozen=True, eq=False)
class Task:
    """All that the agent may know about a task. It has no test split. Training rows come shuffled."""

    name: str
    class_names: tuple[str, ...]
    train: Examples
    validation: Examples
    kind: str = "classification"
    columns: tuple[Column, ...] = ()

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.train.x.shape[1:])


@dataclass(frozen=True)
class Episodes:
    count: int
    ways: int
    shots: int
    queries: int


@dataclass(frozen=True, eq=False)
class Reference:
    """The data set behind a generation task: `rows` has all its classes, and `key` names its content."""

    key: str
    rows: Callable[[], Examples]
    label_of_class: Tensor


@dataclass(frozen=True, eq=False)
class Study:
    """Every row of a causal task's table, with the positions of its training and test rows."""

    rows: Examples
    lines: Sequence[int]
    train: Tensor
    test: Tensor
    potential_outcomes: Tensor | None


@dataclass(frozen=True, eq=False)
class Trial:
    """A task with what only the simulator sees: the test data, and whatever else its kind is scored by."""

    task: Task
    test: Examples
    episodes: Episodes | None = None
    reference: Reference | None = None
    study: Study | None = None


def hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
