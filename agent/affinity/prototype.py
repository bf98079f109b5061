"""PAR's distance: a nearest-prototype estimate of the divergence between two tasks' features."""

import math
from statistics import fmean

import torch
from torch import Tensor

from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.streams.task import Examples

ROWS_PER_CLASS = 200
TINY = 1e-12


def prototype_distance(target: Examples, source_means: Tensor) -> float:
    """Sums, over the target's classes, how much nearer a class lies to its own mean than to the source's.

    A row is left out of its own class mean, which would otherwise draw it in and inflate small tasks.
    """
    classes = [target.x[target.y == label].double() for label in target.y.unique()]
    gaps = [(rows - rows.mean(0)).norm(dim=1) * len(rows) / max(len(rows) - 1, 1) for rows in classes]
    # A class of one row has no spread of its own: it borrows the others', or the distance to its neighbour.
    spreads = [gap for gap in gaps if len(gap) > 1]
    borrowed = torch.cat(spreads).mean() if spreads else torch.pdist(target.x.double()).min()
    q = 0.0
    for rows, gap in zip(classes, gaps, strict=True):
        to_source = torch.cdist(rows, source_means.double()).min(1).values
        to_own = gap if len(rows) > 1 else borrowed
        q += max(0.0, float(((to_source + TINY) / (to_own + TINY)).log().mean()))
    return min(q, 1 - math.exp(-2 * q))


def _features(subject: Subject) -> Examples:
    def extract() -> Examples:
        sample = subject.task.train.per_class(ROWS_PER_CLASS)
        runtime, network = subject.bench.runtime, subject.bench.extractor()
        features = runtime.cached(("features", network, sample), lambda: runtime.features(network, sample.x))
        return Examples(features, sample.y)

    return subject.once("prototype features", extract)


def _class_means(subject: Subject) -> Tensor:
    def means() -> dict[str, Tensor]:
        rows = _features(subject)
        return {"means": torch.stack([rows.x[rows.y == label].mean(0) for label in rows.y.unique()])}

    return subject.keep("prototype", means)["means"]


def _distance(source: Subject, target: Subject) -> float:
    return prototype_distance(_features(target), _class_means(source))


PROTOTYPE = Measure(_distance, prepare=_class_means, combine=fmean, family="classifier")
