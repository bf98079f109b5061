"""The fixed image changes that a scenario can ask for."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2.functional import resize, rotate

from lifelong.streams.errors import InputError
from lifelong.streams.schema import Transform

IMAGES_AT_ONCE = 256


class ImageChange:
    """Applies a `Transform` to one C×H×W image or to a batch, keeping the type."""

    def __init__(self, transform: Transform, shape: Sequence[int]) -> None:
        if len(shape) != 3:
            raise InputError("transform needs images, and this data holds vectors")
        self._transform = transform
        self._tints = bool(transform.colour or transform.background)
        if self._tints and shape[0] not in (1, 3):
            raise InputError(f"transform.colour needs grey or RGB images, not {shape[0]} channels")
        self._sides = [transform.resize or side for side in shape[1:]]
        if transform.permute is not None:
            generator = torch.Generator().manual_seed(transform.permute)
            self._pixel_order = torch.randperm(math.prod(self._sides), generator=generator)
        self._ink = torch.tensor(transform.colour or (1.0, 1.0, 1.0))[:, None, None]
        self._paper = torch.tensor(transform.background or (0.0, 0.0, 0.0))[:, None, None]

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim == 3:
            return self._changed(images)
        return torch.cat([self._changed(part) for part in images.split(IMAGES_AT_ONCE)])

    def _changed(self, image: Tensor) -> Tensor:
        white = 1 if image.is_floating_point() else 255
        changed: Tensor = resize(image.float(), self._sides)
        if self._transform.rotate:
            changed = rotate(changed, self._transform.rotate, InterpolationMode.BILINEAR)
        if self._transform.permute is not None:
            changed = changed.flatten(-2)[..., self._pixel_order].reshape(changed.shape)
        if self._transform.invert:
            changed = white - changed
        if self._tints:
            changed = changed * self._ink + (white - changed) * self._paper
        return changed if image.is_floating_point() else changed.round().byte()
