"""A linear head in closed form, with its exact leave-one-out error."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.cache import storable
from lifelong.agent.meter import Meter
from lifelong.agent.training.loss import classification_loss

RELATIVE_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
TEMPERATURES = tuple(2 ** (half / 2) for half in range(9))


@storable
@dataclass(frozen=True, eq=False)
class Head:
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return functional.linear(features.float(), self.weight, self.bias)

    def to(self, device: torch.device) -> "Head":
        return Head(self.weight.to(device), self.bias.to(device))


@storable
@dataclass(frozen=True, eq=False)
class RidgeFit:
    """`held_out[i]` holds the logits for row `i` of a head fitted without it."""

    head: Head
    held_out: Tensor
    error: float


def fit_ridge(
    features: Tensor,
    labels: Tensor,
    classes: int,
    meter: Meter,
    penalties: tuple[float, ...] = RELATIVE_PENALTIES,
) -> RidgeFit:
    """Ridge regression on one-hot labels. Leave-one-out picks the penalty, and scales the outputs to logits.

    Penalties are relative to the mean eigenvalue of the centred features' scatter matrix.
    """
    x, y = features.double(), functional.one_hot(labels, classes).double()
    x_mean, y_mean = x.mean(0), y.mean(0)
    x, y = x - x_mean, y - y_mean
    with meter.count():
        left, singular, right = torch.linalg.svd(x, full_matrices=False)
        spectrum, projected = singular.square(), left.T @ y
        unit = (spectrum.sum() / x.shape[1]).clamp(min=1e-12)

        def held_out_residuals(penalty: float) -> Tensor:
            shrink = spectrum / (spectrum + penalty * unit)
            leverage = (left.square() * shrink).sum(1, keepdim=True) + 1 / len(x)
            residuals: Tensor = (y - left @ (shrink[:, None] * projected)) / (1 - leverage).clamp(min=1e-12)
            return residuals

        trials = {penalty: held_out_residuals(penalty) for penalty in penalties}
        best = min(trials, key=lambda penalty: float(trials[penalty].square().sum()))
        weight = (right.T @ ((singular / (spectrum + best * unit))[:, None] * projected)).T
        bias = y_mean - weight @ x_mean
    held_out = y + y_mean - trials[best]
    # As confident as a trained head. A sharper one would leave a Fisher to its few misclassified rows.
    scale = min(TEMPERATURES, key=lambda t: float(classification_loss(held_out * t, labels)))
    error = float((held_out.argmax(1) != labels).double().mean())
    return RidgeFit(Head((weight * scale).float(), (bias * scale).float()), (held_out * scale).float(), error)
