"""Builds the Avalanche benchmark of a planned stream."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from lifelong.streams.plan import PlannedTask
from lifelong.streams.task import Examples

# A transform group without the task's image change, which is much quicker to apply to whole splits.
UNCHANGED = "unchanged"


class _Rows(Dataset[tuple[Tensor, int]]):
    """One split of a task, as a view of its data set."""

    def __init__(self, task: PlannedTask, source: Examples, rows: np.ndarray) -> None:
        self._x, self._rows = source.x, rows.tolist()
        self.targets: list[int] = task.label_of_class[source.y.numpy()[rows]].tolist()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._x[self._rows[index]], self.targets[index]


def build_benchmark(tasks: Sequence[PlannedTask]) -> Any:
    """A benchmark with `train_stream`, `valid_stream` and `test_stream`, and task labels."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Importing Avalanche warns about solvers that we do not use.
        from avalanche.benchmarks import benchmark_from_datasets
        from avalanche.benchmarks.utils import AvalancheDataset, DataAttribute
        from avalanche.benchmarks.utils.transform_groups import TransformGroups

    def labelled(rows: _Rows, position: int) -> Any:
        attributes = [
            DataAttribute(rows.targets, "targets"),
            DataAttribute([position] * len(rows), "targets_task_labels", use_in_getitem=True),
        ]
        change = tasks[position].change
        groups = TransformGroups({"train": change, "eval": change, UNCHANGED: None})
        return AvalancheDataset([rows], data_attributes=attributes, transform_groups=groups)

    return benchmark_from_datasets(
        train=[labelled(_Rows(task, task.data.train, task.train), i) for i, task in enumerate(tasks)],
        valid=[labelled(_Rows(task, task.data.train, task.validation), i) for i, task in enumerate(tasks)],
        test=[labelled(_Rows(task, task.data.test, task.test), i) for i, task in enumerate(tasks)],
    )
