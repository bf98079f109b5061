"""The body of an expert that stands on a frozen backbone."""

from torch import Tensor, nn


class Adapter(nn.Module):
    """Starts as the identity, so an expert keeps what the backbone's features offer to other tasks."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(features, width), nn.Linear(width, features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        adapted: Tensor = x + self.up(self.down(x).relu())
        return adapted
