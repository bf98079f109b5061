"""Trains a network and a new head on labelled examples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.network import Architecture, Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.batches import Batches
from lifelong.agent.training.engine import train
from lifelong.agent.training.loss import classification_loss, divergence, grouped_loss
from lifelong.agent.training.mirror import mirror_is_harmless
from lifelong.agent.training.optimiser import optimisers_for
from lifelong.agent.training.ridge import Head
from lifelong.streams.task import Examples, Task

SKELETON_LOGIT_SCALE = 0.25
UNMIRRORED_SHARE = 0.25

# Runs the network on a batch: gives the batch's features, and a penalty to add to the loss.
Forward = Callable[[Tensor], tuple[Tensor, Tensor | float]]


def features_of(network: nn.Module, x: Tensor, mirror: bool, runtime: Runtime) -> Tensor:
    features = runtime.features(network, x)
    return (features + runtime.features(network, x.flip(3))) / 2 if mirror else features


@dataclass(frozen=True, eq=False)
class Classifier:
    """With `mirror`, a prediction averages over the image and its mirror image."""

    network: nn.Module
    head: Head
    mirror: bool = False

    def logits(self, x: Tensor, runtime: Runtime) -> Tensor:
        features = features_of(self.network, x, self.mirror, runtime)
        with runtime.meter.count():
            return self.head(features)

    def accuracy(self, examples: Examples, runtime: Runtime) -> float:
        return int((self.logits(examples.x, runtime).argmax(1) == examples.y).sum()) / len(examples)


class TrainableHead(nn.Module):
    def __init__(self, network: Network, task: Task, runtime: Runtime, start: Head | None = None) -> None:
        super().__init__()
        self._scale = SKELETON_LOGIT_SCALE if network.architecture.cell else 1.0
        if start is None:
            width = runtime.features(network, task.train.x[:1]).shape[1]
            start = Head(torch.zeros(task.classes, width), torch.zeros(task.classes))
        self.weight = nn.Parameter(start.weight.to(runtime.device) / self._scale)
        self.bias = nn.Parameter(start.bias.to(runtime.device) / self._scale)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features.float(), self.weight, self.bias) * self._scale

    def frozen(self) -> Head:
        return Head(self.weight.detach().cpu() * self._scale, self.bias.detach().cpu() * self._scale)


def new_network(architecture: Architecture, task: Task, runtime: Runtime) -> Network:
    network = Network(architecture).to(runtime.device)
    network.calibrate(task.train.x, runtime)
    return network


def train_classifier(
    network: Network,
    task: Task,
    settings: AgentSettings,
    runtime: Runtime,
    *,
    steps: int | None = None,
    body_scale: float = 1.0,
    start: Head | None = None,
    forward: Forward | None = None,
    teacher: Classifier | None = None,
    groups: Tensor | None = None,
    label: str = "training",
) -> Classifier:
    """Train `network` in place. `body_scale` lowers its learning rate, for fine-tuning.

    `groups` holds the first label of each of several tasks; a row then competes only within its own.
    """
    steps = steps or settings.steps(len(task.train))
    head = TrainableHead(network, task, runtime, start)
    batches = Batches(task.train, network.architecture.shape, settings, runtime.device)

    def with_mirror_trial() -> Iterator[Examples]:
        for _ in range(0 if settings.flip == "always" else int(steps * UNMIRRORED_SHARE) + 1):
            yield next(batches)
        so_far = Classifier(network, head.frozen())
        batches.flip = mirror_is_harmless(lambda x: so_far.logits(x, runtime), task, settings)
        yield from batches

    labels = torch.arange(task.classes)
    group_of = None if groups is None else torch.bucketize(labels, groups, right=True).to(runtime.device)
    taught = teacher.head.to(runtime.device) if teacher else None

    def loss_of(batch: Examples) -> Tensor:
        with runtime.autocast():
            features, penalty = forward(batch.x) if forward else (network(batch.x), 0.0)
        logits = head(features)
        if group_of is not None:
            return grouped_loss(logits, batch.y, group_of)
        if teacher and taught:
            with torch.no_grad(), runtime.autocast():
                taught_features = teacher.network(batch.x)
            penalty = penalty + divergence(logits, taught(taught_features))
        return classification_loss(logits, batch.y) + penalty

    network.train()
    optimisers = optimisers_for([network], head, body_scale, settings.learning_rate_scale, runtime.bf16)
    train(loss_of, with_mirror_trial(), optimisers, steps, runtime, label)
    return Classifier(network.eval(), head.frozen(), batches.flip)
