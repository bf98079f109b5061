"""A task as the agent gets it, and the trial that the simulator keeps around it."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs (N×C×H×W images or N×D vectors; bytes or floats) with labels counted from 0."""

    x: Tensor
    y: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.x[rows], self.y[rows])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(torch.cat([self.x, other.x]), torch.cat([self.y, other.y]))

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
        return hash_arrays(self.x.numpy(), self.y.numpy())


@dataclass(frozen=True, eq=False)
class Task:
    """All that the agent may know about a task. It has no test split. Training rows come shuffled."""

    name: str
    class_names: tuple[str, ...]
    train: Examples
    validation: Examples
    kind: str = "classification"

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.train.x.shape[1:])


@dataclass(frozen=True, eq=False)
class Trial:
    """A task with the test data that only the simulator sees."""

    task: Task
    test: Examples


def hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
