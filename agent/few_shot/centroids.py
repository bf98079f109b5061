"""The nearest-centroid classifier, in a space where base classes are tight."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.training.ridge import Head
from lifelong.streams.task import Examples

SHRINKAGE = 6.0
TEMPERATURE = 10.0


def class_means(rows: Examples, classes: int) -> Tensor:
    totals = rows.x.new_zeros(classes, rows.x.shape[1]).index_add(0, rows.y, rows.x)
    return totals / rows.y.bincount(minlength=classes).clamp(min=1)[:, None]


@dataclass(frozen=True, eq=False)
class Embedding:
    """Centres features, damps the directions in which one class varies, and scales them to unit length."""

    centre: Tensor
    whitening: Tensor

    @classmethod
    def fitted(cls, features: Examples) -> "Embedding":
        spread = (features.x - class_means(features, int(features.y.max()) + 1)[features.y]).double()
        variances, directions = torch.linalg.eigh(spread.T @ spread / len(spread))
        whitening = directions / (variances / (variances.mean() + 1e-12) + SHRINKAGE).sqrt()
        return cls(features.x.mean(0), whitening.float())

    def __call__(self, features: Tensor) -> Tensor:
        return functional.normalize((features - self.centre) @ self.whitening, dim=-1)

    def head(self, support: Examples, classes: int) -> Head:
        """The nearest centroid by cosine. A row's own length never changes its answer, so this is linear."""
        centroids = functional.normalize(class_means(Examples(self(support.x), support.y), classes), dim=1)
        length = ((support.x - self.centre) @ self.whitening).norm(dim=1).mean().clamp(min=1e-12)
        weight = TEMPERATURE / length * centroids @ self.whitening.T
        return Head(weight, -weight @ self.centre)
