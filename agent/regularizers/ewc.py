"""Elastic weight consolidation (Kirkpatrick et al. 2017), on the exact Fisher of the old tasks' exemplars."""

import torch
from torch import Tensor

from lifelong.agent.fisher.classification import body_fisher
from lifelong.agent.learners.lesson import Lesson, exemplars_of
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Forward

STRENGTH = 1e4


def ewc(lesson: Lesson, network: Network, runtime: Runtime) -> Forward:
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    anchors = {name: weight.detach().clone() for name, weight in weights.items()}
    stiffness = {name: torch.zeros_like(anchor) for name, anchor in anchors.items()}
    for task in lesson.old_tasks:
        for name, entries in body_fisher(network, task.head, exemplars_of(task), runtime).items():
            stiffness[name] += entries

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        drift = [
            (stiffness[name] * (weight - anchors[name]).square()).sum() for name, weight in weights.items()
        ]
        return network(x), STRENGTH / 2 * torch.stack(drift).sum()

    return forward
