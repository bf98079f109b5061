"""How well a closed-form head on the source's features solves the target."""

from torch import nn

from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.ridge import fit_ridge
from lifelong.streams.task import Task

MOST_ROWS = 768
ROWS_PER_CLASS = 10


def probe_error(network: nn.Module, task: Task, runtime: Runtime) -> float:
    sample = task.train.spread(max(MOST_ROWS, ROWS_PER_CLASS * task.classes))
    return fit_ridge(runtime.features(network, sample.x), sample.y, task.classes, runtime.meter).error


def _distance(source: Subject, target: Subject) -> float:
    return probe_error(source.solver.network, target.task, target.bench.runtime)


PROBE = Measure(_distance, combine=None)
