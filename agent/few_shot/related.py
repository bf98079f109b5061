"""Ranks base classes by their affinity to a few-shot target (Le's dissertation, section 4.4)."""

import math
from collections.abc import Hashable

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from lifelong.agent.affinity.fisher import hellinger
from lifelong.agent.few_shot.centroids import TEMPERATURE, class_means
from lifelong.agent.fisher.layers import linear_squares
from lifelong.agent.meter import Meter
from lifelong.streams.task import Examples

ROWS_PER_CLASS = 5
CLOSEST_SHARE = 8 / 2000  # The dissertation keeps the closest 8 of 2,000.


def adapter_fisher(rows: Examples, weight: Tensor) -> Tensor:
    """The unit-trace Fisher of an identity layer between the shared features and a head with this weight."""
    error = (rows.x @ weight.T).softmax(1) - functional.one_hot(rows.y, len(weight))
    fisher = linear_squares(rows.x, error @ weight)["weight"]
    return fisher / fisher.sum().clamp(min=1e-30)


def source_distances(
    base: Examples, target: Examples, count: int, rng: np.random.Generator, meter: Meter
) -> dict[tuple[int, ...], float]:
    """`fisher-source` for up to `count` tasks drawn from the base classes. Both arguments hold embeddings."""
    classes, wanted = int(base.y.max()) + 1, int(target.y.max()) + 1
    ways = max(2, min(wanted, classes // 2))
    centroids = class_means(base, classes)
    gaps = torch.cdist(centroids, class_means(target, wanted)).numpy()
    # As many rows a class on both sides, or a Fisher's sampling noise would differ between them.
    base, target = base.per_class(ROWS_PER_CLASS), target.per_class(ROWS_PER_CLASS)
    sources: set[tuple[int, ...]] = set()
    while len(sources) < min(count, math.comb(classes, ways)):
        sources.add(tuple(sorted(rng.permutation(classes)[:ways].tolist())))

    def relabelled(rows: Examples, size: int, order: np.ndarray) -> Examples:
        labels = torch.full((size,), -1).index_put((torch.from_numpy(order),), torch.arange(len(order)))[
            rows.y
        ]
        return Examples(rows.x, labels)[labels >= 0]

    distances = {}
    known: dict[Hashable, int] = {}
    for source in sorted(sources):
        chosen = np.array(source)
        matches = linear_sum_assignment(gaps[chosen])[1]
        weight = TEMPERATURE * functional.normalize(centroids[chosen], dim=1)
        sides = relabelled(base, classes, chosen), relabelled(target, wanted, matches)
        with meter.count(known, sum(map(len, sides))):
            distances[source] = hellinger(*(adapter_fisher(side, weight) for side in sides))
    return distances


def ranked_classes(distances: dict[tuple[int, ...], float], classes: int) -> list[int]:
    """Most related first. A source task votes for its classes with its lead, fading after the closest few."""
    votes, farthest = np.zeros(classes), max(distances.values())
    for place, source in enumerate(sorted(distances, key=distances.__getitem__)):
        votes[list(source)] += (farthest - distances[source]) ** 2 * 0.5 ** (
            place / (CLOSEST_SHARE * len(distances))
        )
    return list(np.argsort(-votes, kind="stable").tolist())
