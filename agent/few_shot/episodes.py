"""Episodic fine-tuning of an encoder on base classes."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.few_shot.base import BaseClass
from lifelong.agent.few_shot.centroids import TEMPERATURE
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.batches import shifted
from lifelong.agent.training.engine import train
from lifelong.agent.training.optimiser import optimisers_for

MOST_WAYS, ROWS_PER_CLASS, SHOTS = 16, 8, 2
RATE = 0.05


def fine_tune(
    network: Network, classes: Sequence[BaseClass], settings: AgentSettings, runtime: Runtime
) -> None:
    """Each step classifies an episode's queries by the centroids of its shots."""
    rows = min(ROWS_PER_CLASS, *(len(one.rows) for one in classes))
    ways, shots = min(MOST_WAYS, len({one.name for one in classes})), min(SHOTS, rows - 1)
    labels = torch.arange(ways, device=runtime.device).repeat_interleave(rows - shots)

    def episodes() -> Iterator[Tensor]:
        while True:
            # Two tasks may share a class, and an episode must not ask to tell it from itself.
            drawn = {classes[index].name: classes[index] for index in torch.randperm(len(classes)).tolist()}
            chosen = [drawn[name] for name in list(drawn)[:ways]]
            shape = network.architecture.shape
            x = torch.cat([one.images(torch.randperm(len(one.rows))[:rows], shape) for one in chosen])
            x = x.to(runtime.device)
            if x.ndim == 4 and settings.flip == "always":
                x = torch.where(torch.rand(len(x), 1, 1, 1).to(x.device) < 0.5, x.flip(3), x)
            yield shifted(x) if x.ndim == 4 and settings.shift else x

    def loss_of(x: Tensor) -> Tensor:
        with runtime.autocast():
            features = network(x)
        embedded = functional.normalize(features.float() - features.float().mean(0), dim=1).view(
            ways, rows, -1
        )
        centroids = functional.normalize(embedded[:, :shots].mean(1), dim=1)
        return functional.cross_entropy(TEMPERATURE * embedded[:, shots:].flatten(0, 1) @ centroids.T, labels)

    exemplars = sum(len(one.rows) for one in classes)
    steps = min(settings.few_shot.episodes, settings.steps(exemplars) // 4 + 1)
    optimisers = optimisers_for([network], nn.Identity(), RATE, settings.learning_rate_scale, runtime.bf16)
    network.train()
    train(loss_of, episodes(), optimisers, steps, runtime, "episodes")
    network.eval()
