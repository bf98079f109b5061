"""Pretrained networks, through timm."""

from typing import Any

import torch

from lifelong.streams.errors import InputError


def timm_model(name: str, pretrained: bool) -> Any:
    """The model without its head."""
    try:
        import timm
    except ImportError:
        raise InputError(
            f'{name} needs timm; install it with pip install ".[pretrained]" in the checkout'
        ) from None
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0)
    except (RuntimeError, OSError, ValueError) as error:
        raise InputError(f"could not load the timm model {name!r}: {str(error).splitlines()[0]}") from None


def channel_statistics(model: Any) -> tuple[torch.Tensor, torch.Tensor]:
    mean, deviation = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    return mean, deviation
