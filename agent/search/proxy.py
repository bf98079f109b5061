"""A narrow, short-lived network that stands in for a cell during a search."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import torch
from torch import Tensor, nn

from lifelong.agent.networks.network import Architecture
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import TrainableHead, new_network
from lifelong.agent.training.engine import train
from lifelong.agent.training.loss import classification_loss
from lifelong.agent.training.optimiser import optimisers_for
from lifelong.streams.task import Examples, Task


class Proxy:
    """It stays in training mode, since a supernet's running statistics would belong to no one cell."""

    def __init__(self, architecture: Architecture, task: Task, runtime: Runtime) -> None:
        self._runtime = runtime
        self.network = new_network(architecture, task, runtime)
        self.head = TrainableHead(self.network, task, runtime)

    def __call__(self, x: Tensor) -> Tensor:
        with self._runtime.autocast():
            features = self.network(x)
        logits: Tensor = self.head(features)
        return logits

    def loss(self, batch: Examples) -> Tensor:
        return classification_loss(self(batch.x), batch.y)

    @torch.no_grad()
    def score(self, rows: Examples) -> float:
        """The mean probability given to the right class: accuracy, with less noise."""
        with self._runtime.meter.count():
            probabilities = self(rows.x.to(self._runtime.device)).softmax(1).cpu()
        return float(probabilities.gather(1, rows.y[:, None]).mean())


def train_proxies(
    proxies: Sequence[Proxy],
    loss_of: Callable[[Examples], Tensor],
    batches: Iterator[Examples],
    steps: int,
    settings: AgentSettings,
    runtime: Runtime,
    label: str,
    cost_key: Callable[[], Hashable] = lambda: None,
) -> None:
    networks, heads = [proxy.network for proxy in proxies], nn.ModuleList(proxy.head for proxy in proxies)
    optimisers = optimisers_for(networks, heads, 1.0, settings.learning_rate_scale, runtime.bf16)
    train(loss_of, batches, optimisers, steps, runtime, label, cost_key)
