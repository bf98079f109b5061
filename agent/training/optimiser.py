"""Update rules. The skeleton's recipe follows the ideas of Keller Jordan's cifar10-airbench."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lifelong.agent.networks.network import Network

MUON_RATE = 0.1
MUON_MOMENTUM = 0.6
SKELETON_ADAM_RATE = 0.02
ADAM_RATE = 3e-3
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised, on weights that may be kept at unit norm.

    torch's own Muon takes matrices only, does not renormalise, and uses bf16 even where that is slow.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        rate: float,
        bf16: bool,
        momentum: float = MUON_MOMENTUM,
        unit_norm: bool = True,
    ) -> None:
        super().__init__(weights, {"lr": rate})
        self._dtype = torch.bfloat16 if bf16 else torch.float32
        self._momentum, self._unit_norm = momentum, unit_norm

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["velocity"] = torch.zeros_like(weight)
            velocity = self.state[weight]["velocity"].mul_(self._momentum).add_(weight.grad)
            direction = weight.grad.add(velocity, alpha=self._momentum).to(self._dtype).movedim(1, -1)
            update = _orthogonalise(direction.flatten(1)).view(direction.shape).movedim(-1, 1)
            if self._unit_norm:
                weight.mul_(len(weight) ** 0.5 / weight.norm())
            weight.sub_(update.float().mul_(group["lr"]))


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def optimisers_for(
    networks: Sequence[Network], heads: nn.Module, body_scale: float, scale: float, bf16: bool
) -> list[torch.optim.Optimizer]:
    """Muon for the skeleton's filters, since it relies on their batch norm; Adam for everything else."""
    body = [weight for network in networks for weight in network.parameters() if weight.requires_grad]
    is_skeleton = bool(networks[0].architecture.cell)
    rate = scale * (SKELETON_ADAM_RATE if is_skeleton else ADAM_RATE)
    groups: list[dict[str, Any]] = [
        {
            "params": [weight for weight in body if not is_skeleton or weight.ndim != 4],
            "lr": rate * body_scale,
        },
        {"params": heads.parameters()},
    ]
    adam = torch.optim.Adam(groups, rate, betas=(0.85, 0.98), fused=True)
    if not is_skeleton:
        return [adam]
    filters = [weight for weight in body if weight.ndim == 4]
    return [Muon(filters, MUON_RATE * body_scale * scale, bf16), adam]
