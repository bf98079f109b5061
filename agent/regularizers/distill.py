"""Learning without forgetting (Li and Hoiem 2016), as PAR uses it: the old heads stay frozen."""

import torch
from torch import Tensor

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Forward
from lifelong.agent.training.loss import divergence

STRENGTH = 3.0


def distill(lesson: Lesson, network: Network, runtime: Runtime) -> Forward:
    teacher = lesson.source.network(runtime.device)
    heads = [task.head.to(runtime.device) for task in lesson.old_tasks]

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            before = teacher(x)
        features = network(x)
        with torch.autocast(runtime.device.type, enabled=False):
            penalty = torch.stack([divergence(head(features), head(before)) for head in heads]).sum()
        # Heads mostly agree on which features matter, so a plain sum would freeze an expert with many tasks.
        return features, STRENGTH / len(heads) ** 0.5 * penalty

    return forward
