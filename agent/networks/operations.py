"""The operations that a cell's edges can carry. Each keeps the shape of its input."""

from collections.abc import Callable

from torch import nn


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    """A 3×3 convolution whose first filters start as the identity."""
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def normalised_activation(width: int) -> list[nn.Module]:
    norm = nn.BatchNorm2d(width, momentum=0.3)
    norm.weight.requires_grad_(False)
    return [norm, nn.ReLU(inplace=True)]


OPERATIONS: dict[str, Callable[[int], nn.Module]] = {
    "dense3": lambda width: nn.Sequential(convolution(width, width), *normalised_activation(width)),
}
