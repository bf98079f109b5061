"""A closed-form head on a frozen network, fitted to a sample of a task."""

from torch import nn

from lifelong.agent.runtime import Runtime
from lifelong.agent.training.ridge import RidgeFit, fit_ridge
from lifelong.streams.task import Task

MOST_ROWS = 768
ROWS_PER_CLASS = 10


def probe(network: nn.Module, task: Task, runtime: Runtime, most: int = MOST_ROWS) -> RidgeFit:
    sample = task.train.spread(max(most, ROWS_PER_CLASS * task.classes))
    return runtime.cached(
        ("probe", network, sample, task.classes),
        lambda: fit_ridge(runtime.features(network, sample.x), sample.y, task.classes, runtime.meter),
    )
