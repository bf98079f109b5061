"""Counterfactual balancing (Shalit, Johansson and Sontag 2017)."""

import torch
from torch import Tensor

ITERATIONS = 10
BLUR = 0.1
ROWS_PER_ARM = 32


def wasserstein(first: Tensor, second: Tensor, iterations: int = ITERATIONS) -> Tensor:
    """Sinkhorn's transport cost between two clouds for each member; the blur is a share of the mean cost."""
    norms = first.square().sum(2)[:, :, None] + second.square().sum(2)[:, None]
    cost = torch.baddbmm(norms, first, second.transpose(1, 2), alpha=-2).clamp(min=1e-8).sqrt()
    with torch.no_grad():
        kernel = (-cost / (BLUR * cost.mean((1, 2), keepdim=True))).exp() + 1e-20
        columns = torch.ones_like(kernel[:, :1])
        for _ in range(iterations):
            rows = 1 / (kernel.shape[1] * (kernel * columns).sum(2, keepdim=True))
            columns = 1 / (kernel.shape[2] * (kernel * rows).sum(1, keepdim=True))
    return (rows * kernel * columns * cost).sum((1, 2))


def imbalance(features: Tensor, arms: Tensor) -> Tensor:
    """For each member, how far the other arms' representations lie from those of the first row's arm."""
    clouds = [features[(arms == arm).nonzero()[:ROWS_PER_ARM, 0]] for arm in dict.fromkeys(arms.tolist())]
    first, *others = (cloud.transpose(0, 1) for cloud in clouds)
    distances = [wasserstein(first, other) for other in others]
    return torch.stack(distances).mean(0) if distances else features.new_zeros(features.shape[1])
