"""Pretrained networks, through timm."""

from typing import Any

import torch

from lifelong.streams.errors import InputError


def timm_model(name: str, pretrained: bool, side: int | None = None) -> Any:
    """The model without its head. One with a fixed input size is rebuilt for `side`."""
    try:
        import timm
    except ImportError:
        raise InputError(
            f'{name} needs timm; install it with pip install ".[pretrained]" in the checkout'
        ) from None
    try:
        size = {"img_size": side} if side and _has_fixed_size(timm, name) else {}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **size)
    except (RuntimeError, OSError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"could not load the timm model {name!r}: {str(error).splitlines()[0]}") from None


def _has_fixed_size(timm: Any, name: str) -> bool:
    if ":" in name:  # A model from a hub or a folder is not in timm's registry.
        return bool(timm.create_model(name, pretrained=False).pretrained_cfg.get("fixed_input_size"))
    return bool(getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False))


def channel_statistics(model: Any) -> tuple[torch.Tensor, torch.Tensor]:
    mean, deviation = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    return mean, deviation
