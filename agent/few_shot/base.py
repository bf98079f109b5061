"""The base classes: every class that memory holds exemplars of."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lifelong.agent.networks.network import Network, conform
from lifelong.agent.records import TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.streams.task import Examples


@dataclass(frozen=True, eq=False)
class BaseClass:
    task: str
    name: str
    source: Tensor
    rows: Tensor

    def images(self, which: Tensor | slice, shape: Sequence[int]) -> Tensor:
        return conform(self.source[self.rows[which]], shape)


def base_classes(tasks: Sequence[TaskRecord]) -> list[BaseClass]:
    """Those with two exemplars or more."""
    return [
        BaseClass(task.name, name, task.exemplars.x, rows)
        for task in tasks
        for label, name in enumerate(task.class_names)
        if len(rows := (task.exemplars.y == label).nonzero()[:, 0]) > 1
    ]


def base_features(network: Network, base: Sequence[BaseClass], most: int, runtime: Runtime) -> Examples:
    """Of the first `most` exemplars of each class."""
    images = [one.images(slice(most), network.architecture.shape) for one in base]
    labels = torch.arange(len(base)).repeat_interleave(torch.tensor(list(map(len, images))))
    return Examples(runtime.features(network, torch.cat(images)), labels)
