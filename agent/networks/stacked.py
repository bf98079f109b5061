"""Many linear layers side by side, so that an ensemble trains as one network."""

import torch
from torch import Tensor, nn


class Stacked(nn.Module):
    """Maps rows × members × inputs to rows × members × outputs."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias[:, None], x.transpose(0, 1), self.weight).transpose(0, 1)
