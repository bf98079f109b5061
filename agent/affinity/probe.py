"""How well a closed-form head on the source's features solves the target."""

from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.agent.training.probe import probe


def _distance(source: Subject, target: Subject) -> float:
    return probe(source.solver.network, target.task, target.bench.runtime).error


PROBE = Measure(_distance, combine=None, family="classifier")
