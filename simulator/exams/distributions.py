"""Statistics that compare generated images with real ones."""

import torch
from torch import Tensor


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of features. It is exact with fewer rows than features too."""

    def root(rows: Tensor) -> Tensor:
        centred = (rows - rows.mean(0)) / max(len(rows) - 1, 1) ** 0.5
        return torch.as_tensor(torch.linalg.qr(centred, mode="r").R)

    first, second = first.double(), second.double()
    a, b = root(first), root(second)
    gap = (first.mean(0) - second.mean(0)).square().sum()
    return max(
        0.0, float(gap + a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum())
    )


def inception_style_score(probabilities: Tensor) -> float:
    """exp E[KL(p(y|x) ‖ p(y))]: from 1 up to the number of classes that the samples clearly show."""
    ratios = probabilities / probabilities.mean(0).clamp(min=1e-30)
    return float(torch.xlogy(probabilities, ratios).sum(1).mean().exp())


def variety(samples: Tensor, real: Tensor) -> float | None:
    """The samples' mean distance from each other over that of real images: near 0 for a collapsed mode."""
    spread = float(torch.pdist(real).mean()) if len(real) > 1 else 0
    return float(torch.pdist(samples).mean()) / spread if spread else None


def novelty(samples: Tensor, real: Tensor, train: Tensor) -> float | None:
    """The samples' median distance to the nearest training image over that of unseen ones: 0 for copies."""
    ours, theirs = (float(torch.cdist(rows, train).amin(1).median()) for rows in (samples, real))
    return ours / theirs if theirs else None
