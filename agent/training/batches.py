"""Endless shuffled batches, augmented on the device."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.networks.network import conform
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Examples

SHIFT_SHARE = 1 / 16


class Batches(Iterator[Examples]):
    """Batches of one size. While `flip` is set, each image is mirrored on every other visit."""

    def __init__(
        self,
        examples: Examples,
        shape: Sequence[int],
        settings: AgentSettings,
        device: torch.device,
        size: int = 0,
    ) -> None:
        self._examples = Examples(examples.x.to(device), examples.y.to(device))
        self._shape, self._device = shape, device
        self.size = min(size or settings.batch_size, len(examples))
        self._shift = settings.shift and len(shape) == 3
        self._generator = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        self._mirrored = torch.rand(len(examples), generator=self._generator) < 0.5
        self._queue = torch.empty(0, dtype=torch.int64)
        self.flip = False

    def __next__(self) -> Examples:
        if len(self._queue) < self.size:
            self._refill()
        rows, self._queue = self._queue[: self.size], self._queue[self.size :]
        batch = self._examples[rows.to(self._device)]
        x = conform(batch.x, self._shape)
        if self.flip:
            self._mirrored[rows] ^= True
            x = torch.where(self._mirrored[rows, None, None, None].to(self._device), x.flip(3), x)
        return Examples(shifted(x, self._generator) if self._shift else x, batch.y)

    def _refill(self) -> None:
        """Queue another epoch. Rows left from the last one come at its end, so no batch has a row twice."""
        epoch = torch.randperm(len(self._examples), generator=self._generator)
        waiting = torch.isin(epoch, self._queue)
        self._queue = torch.cat([self._queue, epoch[~waiting], epoch[waiting]])


def shifted(x: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Each image moved by its own few pixels."""
    height, width = x.shape[2:]
    reach = round(min(height, width) * SHIFT_SHARE)
    windows = functional.pad(x, (reach,) * 4, "reflect").unfold(2, height, 1).unfold(3, width, 1)
    top, left = torch.randint(2 * reach + 1, (2, len(x)), generator=generator).to(x.device)
    return windows[torch.arange(len(x), device=x.device), :, top, left]
