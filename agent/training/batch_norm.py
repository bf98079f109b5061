"""Moves a network's batch-norm statistics to new data without changing what it computes."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from lifelong.agent.runtime import Runtime, evaluating

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)


@torch.no_grad()
def adopt_statistics(network: nn.Module, x: Tensor, runtime: Runtime) -> None:
    """Each layer takes the statistics of `x`, and its scale and shift absorb the difference.

    Training normalises by the new task's batches. Without this, its first step would already compute
    another function than the one that the old tasks rely on.
    """

    def rebase(layer: Any, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0].float().transpose(0, 1).flatten(1), 1, correction=0)
        slope = layer.weight / (layer.running_var + layer.eps).sqrt()
        layer.bias += slope * (mean - layer.running_mean)
        layer.weight.copy_(slope * (variance + layer.eps).sqrt())
        layer.running_mean.copy_(mean)
        layer.running_var.copy_(variance)

    with ExitStack() as hooks, evaluating(network), runtime.meter.count(), runtime.autocast():
        for layer in network.modules():
            if isinstance(layer, BATCH_NORMS) and layer.affine and layer.track_running_stats:
                hooks.enter_context(layer.register_forward_pre_hook(rebase))
        network(x.to(runtime.device))
