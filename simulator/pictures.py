"""Generated images as a PNG."""

import io
from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.utils import save_image


def grid_png(rows: Sequence[Tensor], across: int | None = None) -> bytes:
    """A row for each batch of images, which run from 0 to 1. Of unusual channels, the first is drawn."""
    images, file = torch.cat(list(rows)), io.BytesIO()
    shown = images if images.shape[1] == 3 else images[:, :1]
    save_image(shown, file, "png", nrow=across or len(rows[0]), padding=1, pad_value=1)
    return file.getvalue()
