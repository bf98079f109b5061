"""The Fisher of a classifier's body, with its head left out."""

from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.fisher.diagonal import diagonal_fisher
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.ridge import Head
from lifelong.streams.task import Examples

MOST_ROWS = 256


def body_fisher(network: nn.Module, head: Head, rows: Examples, runtime: Runtime) -> dict[str, Tensor]:
    """Scaled to unit trace."""
    head, rows = head.to(runtime.device), rows.spread(MOST_ROWS)

    def loss(features: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(head(features.flatten(1)), labels)

    fisher = diagonal_fisher(network, (rows.x, rows.y), loss, meter=runtime.meter)
    trace = sum(float(entries.sum()) for entries in fisher.values())
    return {name: entries / (trace or 1) for name, entries in fisher.items()}
