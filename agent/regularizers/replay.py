"""Experience replay: each batch is joined by exemplars of the expert's old tasks."""

import torch
from torch import Tensor

from lifelong.agent.learners.lesson import Lesson, exemplars_of
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.batches import Batches
from lifelong.agent.training.classifier import Forward
from lifelong.agent.training.loss import classification_loss


def replay(lesson: Lesson, network: Network, runtime: Runtime) -> Forward:
    tasks, settings = lesson.old_tasks, lesson.settings
    heads = [task.head.to(runtime.device) for task in tasks]
    share = max(1, settings.batch_size // (2 * len(tasks)))
    streams = [
        Batches(exemplars_of(task), network.architecture.shape, settings, runtime.device, share)
        for task in tasks
    ]
    for stream, task in zip(streams, tasks, strict=True):
        stream.flip = task.mirror

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        old = [next(stream) for stream in streams]
        inputs = [x, *(batch.x for batch in old)]
        features, *recalled = network(torch.cat(inputs)).split([len(part) for part in inputs])
        with torch.autocast(runtime.device.type, enabled=False):
            losses = [
                classification_loss(head(f), batch.y)
                for head, f, batch in zip(heads, recalled, old, strict=True)
            ]
        return features, torch.stack(losses).mean()

    return forward
