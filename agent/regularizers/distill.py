"""Learning without forgetting (Li and Hoiem 2016), as PAR uses it: the old heads stay frozen."""

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Forward

TEMPERATURE = 2.0
STRENGTH = 8.0


def distill(lesson: Lesson, network: Network, runtime: Runtime) -> Forward:
    teacher = lesson.source.network(runtime.device)
    heads = [task.head.to(runtime.device) for task in lesson.old_tasks]

    def divergence(student: Tensor, target: Tensor) -> Tensor:
        student, target = (functional.log_softmax(logits / TEMPERATURE, 1) for logits in (student, target))
        return functional.kl_div(student, target, reduction="batchmean", log_target=True) * TEMPERATURE**2

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            before = teacher(x)
        features = network(x)
        with torch.autocast(runtime.device.type, enabled=False):
            penalty = torch.stack([divergence(head(features), head(before)) for head in heads]).sum()
        return features, STRENGTH * penalty

    return forward
