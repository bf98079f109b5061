"""Sums of squared per-sample gradients for common layers, from one batched pass.

Each rule takes a layer, its input and the gradient at its output.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.stacked import Stacked

Squares = dict[str, Tensor]
CACHED_FLOATS = 2**19


def linear_squares(x: Tensor, gradient: Tensor) -> Squares:
    squared = gradient.square()
    return {"weight": squared.T @ x.square(), "bias": squared.sum(0)}


def _stacked(layer: Stacked, x: Tensor, gradient: Tensor) -> Squares:
    squared = gradient.square()
    return {"weight": torch.einsum("nmi,nmo->mio", x.square(), squared), "bias": squared.sum(0)}


def _linear(layer: nn.Linear, x: Tensor, gradient: Tensor) -> Squares:
    if x.ndim == 2:
        return linear_squares(x, gradient)
    x, gradient = x.flatten(1, -2), gradient.flatten(1, -2)
    weight = _squared_products(gradient[:, :, None], x[:, :, None])  # One group.
    return {"weight": weight, "bias": gradient.sum(1).square().sum(0)}


def _convolution(layer: nn.Conv2d, x: Tensor, gradient: Tensor) -> Squares:
    mode = "constant" if layer.padding_mode == "zeros" else layer.padding_mode
    windows = functional.pad(x, layer._reversed_padding_repeated_twice, mode).permute(0, 2, 3, 1).contiguous()
    for axis, (size, stride, dilation) in enumerate(
        zip(layer.kernel_size, layer.stride, layer.dilation, strict=True), 1
    ):
        windows = windows.unfold(axis, dilation * (size - 1) + 1, stride)[..., ::dilation]
    # Sample, row, column, group, kernel row, kernel column, channel: channels last, so copies are long runs.
    windows = windows.unflatten(3, (layer.groups, -1)).permute(0, 1, 2, 3, 5, 6, 4)
    deltas = gradient.permute(0, 2, 3, 1).flatten(1, 2)
    squares = _squared_products(deltas.unflatten(2, (layer.groups, -1)), windows)
    weight = squares.reshape(layer.out_channels, *layer.kernel_size, -1).permute(0, 3, 1, 2)
    return {"weight": weight, "bias": deltas.sum(1).square().sum(0)}


def _squared_products(deltas: Tensor, inputs: Tensor) -> Tensor:
    """Σ over samples of (deltasᵀ inputs)², a few samples at a time so that the products stay in the cache."""
    _, positions, groups, outputs = deltas.shape
    width = inputs[0].numel() // (positions * groups)
    total = deltas.new_zeros(groups, outputs, width)
    step = max(1, CACHED_FLOATS // max(total.numel(), inputs[0].numel())) if deltas.is_cpu else len(deltas)
    for delta, part in zip(deltas.split(step), inputs.split(step), strict=True):
        products = delta.permute(0, 2, 3, 1) @ part.reshape(-1, positions, groups, width).transpose(1, 2)
        total += products.square_().sum(0)
    return total.flatten(0, 1)


def _batch_norm(layer: nn.BatchNorm2d, x: Tensor, gradient: Tensor) -> Squares:
    normalised = functional.batch_norm(x, layer.running_mean, layer.running_var, eps=layer.eps)
    products = torch.stack([_per_channel(gradient * normalised), _per_channel(gradient)])
    return dict(zip(("weight", "bias"), products.square().sum(1), strict=True))


def _per_channel(values: Tensor) -> Tensor:
    return values.sum(list(range(2, values.ndim))) if values.ndim > 2 else values


RULES: dict[type[nn.Module], Callable[[Any, Tensor, Tensor], Squares]] = {
    nn.Linear: _linear,
    Stacked: _stacked,
    nn.Conv2d: _convolution,
    nn.BatchNorm1d: _batch_norm,
    nn.BatchNorm2d: _batch_norm,
}
