"""Trains an ensemble under several priors at once, and keeps those that predict held-out outcomes best."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from lifelong.agent.causal.balance import imbalance
from lifelong.agent.causal.tarnet import FOLDS, Tarnet, folds_of
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import PRESETS, AgentSettings
from lifelong.agent.training.engine import train
from lifelong.streams.task import Examples

RATE, ANCHORED_RATE, BATCH = 0.02, 0.01, 256
EPOCH_SHARE, MOST_STEPS_FACTOR = 1 / 15, 5
SMALLEST_SHARE = 0.02


class Prior(NamedTuple):
    """Penalties on squared weights, on the length of each input's weights, and on squared calibrations."""

    squares: float
    inputs: float = 0
    calibration: float = 0


def fit(
    model: Tarnet,
    rows: Examples,
    priors: Sequence[Prior],
    settings: AgentSettings,
    runtime: Runtime,
    *,
    anchored: bool = False,
    penalty: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Tarnet:
    """Train in place, `FOLDS` members for each prior. Weights are drawn to zero, or else to their start.

    `penalty` gets a batch's covariates and their representations, and gives a loss for each member.
    """
    assert rows.outcome is not None
    outcome, members = rows.outcome, len(model.share)
    squares, inputs, calibration = torch.tensor(priors).float().repeat_interleave(FOLDS, 0).T
    trains_on = folds_of(rows)[:, None] != torch.arange(members) % FOLDS
    weights = trains_on * arm_weights(rows.y)[:, None]
    decayed = [weight for name, weight in model.named_parameters() if anchored or name.endswith("weight")]
    free = [model.trunk] if model.trunk.first.weight.requires_grad else []
    calibrations = [
        values for part in (*free, *model.arms) for values in part.get_submodule("calibration").buffers()
    ] * anchored
    starts = [values.clone() for values in calibrations]
    anchors = [weight.detach().clone() * anchored for weight in decayed]

    def batches() -> Iterator[Tensor]:
        while True:
            order = torch.randperm(len(rows))
            yield from order.split(BATCH)[: max(1, len(rows) // BATCH)]

    def loss_of(batch: Tensor) -> Tensor:
        x, arms = rows.x[batch], rows.y[batch]
        features = model.trunk(x)
        losses = model.losses(model.heads(features), arms, outcome[batch])
        mean = (losses * weights[batch]).sum(0) / weights[batch].sum(0).clamp(min=1e-6)
        model.noise.lerp_(mean.detach(), 0.1)
        moves = [weight - anchor for weight, anchor in zip(decayed, anchors, strict=True)]
        size = squares * torch.stack([move.square().flatten(1).sum(1) for move in moves]).sum(0)
        for values, start in zip(calibrations, starts, strict=True):
            size = size + calibration * (values - start).square().sum(1)
        size = size + inputs * (moves[0].square().sum(2) + 1e-8).sqrt().sum(1)
        # The log is the Gaussian likelihood at its best variance: a prior then means the same at any noise.
        loss: Tensor = torch.where(model.is_binary > 0, mean, (mean + 1e-6).log() / 2) + size / len(rows)
        if settings.causal.balance:
            loss = loss + settings.causal.balance * imbalance(features, arms)
        return (loss + penalty(x, features) if penalty else loss).sum()

    fewest = PRESETS[settings.preset].causal_steps
    steps = math.ceil(fewest * min(max(1, EPOCH_SHARE * len(rows) / BATCH), MOST_STEPS_FACTOR))
    trainable: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
    trainable += [values.requires_grad_() for values in calibrations]
    rate = (ANCHORED_RATE if anchored else RATE) * settings.learning_rate_scale
    optimiser = torch.optim.Adam(trainable, rate, (0.9, 0.99), fused=True)
    train(loss_of, batches(), [optimiser], steps, runtime)
    for values in calibrations:
        values.requires_grad_(False)
    return model


def arm_weights(arms: Tensor) -> Tensor:
    """Each arm counts equally, whatever its size."""
    return len(arms) / (len(arms.unique()) * arms.bincount()[arms])


def blend(model: Tarnet, rows: Examples, runtime: Runtime) -> Tensor:
    """The convex mix of priors with the least held-out factual error. No counterfactual is involved."""
    assert rows.outcome is not None
    everything = torch.arange(len(rows))
    held_out = model.outcomes(rows.x, runtime).unflatten(1, (-1, FOLDS))[
        everything, :, folds_of(rows), rows.y
    ]
    errors = ((held_out - rows.outcome[:, None]) * arm_weights(rows.y).sqrt()[:, None]).numpy()
    # With errors as columns, any positive solution of this is the best mix once it is scaled to sum to 1.
    system = np.vstack([errors / (np.linalg.norm(errors, axis=0).min() or 1), np.ones(errors.shape[1])])
    shares = torch.from_numpy(nnls(system, np.append(np.zeros(len(errors)), 1))[0]).float()
    shares[shares < SMALLEST_SHARE * shares.sum()] = 0
    return shares / shares.sum()


def with_shares(model: Tarnet, shares: Tensor) -> Tarnet:
    """Only the members that have a share."""
    model.share[:] = shares.repeat_interleave(FOLDS) / FOLDS
    return model.members(model.share > 0)
