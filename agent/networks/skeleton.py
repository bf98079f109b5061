"""The default body: a whitening stem, then three stages of convolution, pooling and a cell."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.cell import Cell, Edge
from lifelong.agent.networks.operations import OPERATIONS, convolution, normalised_activation

SMALLEST_SIDE = 16
WHITENING_FLOOR, UNSEEN_VARIANCE = 5e-4, 1e-5
IDENTITY_NOISE = 0.3


def _keyed(node: int, edges: Sequence[Edge]) -> Iterator[tuple[str, Edge]]:
    """Names that do not depend on a node's other edges, so that a supernet holds every cell's weights."""
    for index, edge in enumerate(edges):
        yield f"{node}_{edge.source}_{edge.operation}" + "_again" * edges[:index].count(edge), edge


class CellModule(nn.Module):
    def __init__(self, cell: Cell, width: int) -> None:
        super().__init__()
        self.cell = cell
        self.edges = nn.ModuleDict()
        for node, edges in cell.live().items():
            for key, edge in _keyed(node, edges):
                self.edges[key] = OPERATIONS[edge.operation](width)

    def forward(self, x: Tensor) -> Tensor:
        values = {0: x}
        for node, edges in self.cell.live().items():
            terms = (self.edges[key](values[edge.source]) for key, edge in _keyed(node, edges))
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
        # Grey images leave the stem's colour channels at zero. A pure copy of one would never train,
        # and batch norm would blow its rounding noise up into most of the network's Fisher.
        first = self.stages.get_parameter("0.0.weight").data[: 8 * channels]
        first += torch.randn_like(first) * IDENTITY_NOISE / first[0].numel() ** 0.5

    def forward(self, x: Tensor) -> Tensor:
        maps = self.stages(self.stem(x).relu_())
        return functional.max_pool2d(maps, maps.shape[2:]).flatten(1)

    def whiten(self, covariance: Tensor) -> None:
        """Set the stem to the ± whitening filters for 2×2 patches with this covariance."""
        variances, directions = torch.linalg.eigh(covariance.double().cpu())
        # A direction that these images lack, such as colour, is not amplified for a later task that has it.
        variances[variances < UNSEEN_VARIANCE] = 1
        filters = (directions / (variances + WHITENING_FLOOR).sqrt()).T
        self.stem.weight.copy_(torch.cat([filters, -filters]).reshape(self.stem.weight.shape))


def patch_covariance(images: Tensor) -> Tensor:
    patches = functional.unfold(images, 2).transpose(1, 2).flatten(0, 1)
    return patches.T @ patches / len(patches)
