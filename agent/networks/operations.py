"""The operations that a cell's edges can carry. Each keeps the shape of its input."""

from collections.abc import Callable

from torch import nn


def convolution(inputs: int, outputs: int, size: tuple[int, int] = (3, 3)) -> nn.Conv2d:
    """A convolution whose first filters start as the identity."""
    layer = nn.Conv2d(inputs, outputs, size, padding=(size[0] // 2, size[1] // 2), bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def normalised_activation(width: int) -> list[nn.Module]:
    norm = nn.BatchNorm2d(width, momentum=0.3)
    norm.weight.requires_grad_(False)
    return [norm, nn.ReLU(inplace=True)]


def _activated(width: int, *layers: nn.Module) -> nn.Module:
    return nn.Sequential(*layers, *normalised_activation(width))


def _separable(width: int, dilation: int) -> nn.Module:
    depthwise = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, groups=width, bias=False)
    # Noise around the identity gives the channels different filters from the first step.
    depthwise.weight.data[:, 0, 1, 1] += 1
    return _activated(width, depthwise, convolution(width, width, (1, 1)))


# `zero` is the absence of an edge, so it has no module.
OPERATIONS: dict[str, Callable[[int], nn.Module]] = {
    "skip": lambda width: nn.Identity(),
    "max3": lambda width: nn.MaxPool2d(3, 1, 1),
    "avg3": lambda width: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    "sep3": lambda width: _separable(width, 1),
    "dil3": lambda width: _separable(width, 2),
    "conv7": lambda width: _activated(
        width, convolution(width, width, (7, 1)), convolution(width, width, (1, 7))
    ),
    "dense3": lambda width: _activated(width, convolution(width, width)),
}
