"""Brings inputs from any source to one layout and scale."""

from collections.abc import Callable

import torch
from torch import Tensor

from lifelong.streams.errors import InputError

MOST_CHANNELS = 4
DIMMEST_BYTE_RANGE = 16


def channels_first(x: Tensor) -> Tensor:
    """N×H×W and N×H×W×C images as N×C×H×W; vectors as they are."""
    if x.ndim == 3:
        return x[:, None]
    if x.ndim == 4:
        _, first, middle, last = x.shape
        if first > MOST_CHANNELS and (last <= MOST_CHANNELS or first == middle != last):
            return x.permute(0, 3, 1, 2)
    return x


def scale_for(train: Tensor) -> Callable[[Tensor], Tensor]:
    """How to convert every split, judged from training images alone.

    Pixels from 0 to 255 become bytes, or floats up to 1, so that tasks agree however they were saved.
    """
    if train.ndim == 4 and train.min() >= 0 and train.max() <= 255:
        if train.dtype == torch.uint8 or (train.max() > 1 and train.equal(train.round())):
            return lambda x: x if x.dtype == torch.uint8 else x.round().clamp(0, 255).byte()
        if train.max() > DIMMEST_BYTE_RANGE:
            return lambda x: x / 255
    return Tensor.float


def require_finite(x: Tensor, what: str) -> None:
    if x.is_floating_point() and len(bad := (~x.isfinite()).flatten(1).any(1).nonzero()):
        raise InputError(
            f"{what} has NaN or infinite values in {len(bad)} of its rows, first in row {int(bad[0])}"
        )
