"""A network of your own: `lifelong run digits --set agent.model=examples/models.py:residual`."""

from torch import Tensor, nn


def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.down, self.branch = layer(inputs, outputs, stride=2), layer(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return x + self.branch(x)


def residual(shape: tuple[int, ...]) -> nn.Module:
    """Gets the shape of one input, and gives features; the agent adds a head for each task."""
    return nn.Sequential(
        Block(shape[0], 32), Block(32, 64), Block(64, 128), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
