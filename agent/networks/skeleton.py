"""The default body: a whitening stem, then three stages of convolution, pooling and a cell."""

from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.cell import Cell
from lifelong.agent.networks.operations import OPERATIONS, convolution, normalised_activation

SMALLEST_SIDE = 16
WHITENING_FLOOR = 5e-4


class CellModule(nn.Module):
    def __init__(self, cell: Cell, width: int) -> None:
        super().__init__()
        self.cell = cell
        self.edges = nn.ModuleDict()
        for node, edges in cell.live().items():
            for source, operation in edges:
                self.edges[f"{node}_{source}_{operation}"] = OPERATIONS[operation](width)

    def forward(self, x: Tensor) -> Tensor:
        values = {0: x}
        for node, edges in self.cell.live().items():
            terms = (
                self.edges[f"{node}_{source}_{operation}"](values[source]) for source, operation in edges
            )
            values[node] = reduce(torch.add, terms)
        return reduce(torch.add, (values[node] for node in self.cell.outputs()))


class Skeleton(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int], make_cell: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, 8 * channels, 2, bias=False).requires_grad_(False)
        self.stages = nn.Sequential(
            *(
                nn.Sequential(
                    convolution(before, width),
                    nn.MaxPool2d(2),
                    *normalised_activation(width),
                    make_cell(width),
                )
                for before, width in zip((8 * channels, *widths), widths, strict=False)
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        maps = self.stages(self.stem(x).relu_())
        return functional.max_pool2d(maps, maps.shape[2:]).flatten(1)

    def whiten(self, covariance: Tensor) -> None:
        """Set the stem to the ± whitening filters for 2×2 patches with this covariance."""
        variances, directions = torch.linalg.eigh(covariance.double().cpu())
        filters = (directions / (variances.clamp(min=0) + WHITENING_FLOOR).sqrt()).T
        self.stem.weight.copy_(torch.cat([filters, -filters]).reshape(self.stem.weight.shape))


def patch_covariance(images: Tensor) -> Tensor:
    patches = functional.unfold(images, 2).transpose(1, 2).flatten(0, 1)
    return patches.T @ patches / len(patches)
