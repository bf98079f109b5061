"""How far the target's inputs lie from the source's, in pixels and in its features. Labels are unused."""

from torch import Tensor

from lifelong.agent.affinity.measure import Measure, Reading, Subject
from lifelong.agent.networks.network import conform

MOST_ROWS = 128


def mean_shift(source: Tensor, target: Tensor) -> float:
    """The squared distance between the means, less what sampling explains, over the source's variance."""
    noise = sum(float(rows.var(0).sum()) / len(rows) for rows in (source, target))
    gap = float((source.mean(0) - target.mean(0)).square().sum())
    return max(0.0, gap - noise) / max(float(source.var(0).sum()), 1e-12)


def _distance(source: Subject, target: Subject) -> Reading:
    samples = [subject.task.train.spread(MOST_ROWS) for subject in (source, target)]
    if min(map(len, samples)) < 2:
        return Reading(1.0, f"memory has too few exemplars of {source.task.name!r}")
    network, runtime = source.solver.network, target.bench.runtime

    def compute() -> float:
        shift = mean_shift(*(runtime.features(network, rows.x) for rows in samples))
        if len(shape := source.task.shape) != 3:
            return shift
        # Pooled features can miss a change as plain as inverting every pixel.
        return max(shift, mean_shift(*(conform(rows.x, shape).flatten(1) for rows in samples)))

    return Reading(runtime.cached(("shift", network, samples), compute))


SHIFT = Measure(_distance, combine=None, family="classifier")
