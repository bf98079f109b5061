"""An architecture as a value, and the network that it builds."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.cache import storable
from lifelong.agent.networks.adapter import Adapter
from lifelong.agent.networks.cell import DEFAULT_CELL, Cell
from lifelong.agent.networks.pretrained import channel_statistics, timm_model
from lifelong.agent.networks.skeleton import SMALLEST_SIDE, CellModule, Skeleton, patch_covariance
from lifelong.agent.plugins import load_object
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.errors import InputError

CALIBRATION_ROWS = 512
MOST_DEVIATIONS = 10
RAW_PIXEL_REACH = 0.55
PERCEPTRON_WIDTH, ADAPTER_WIDTH = 256, 128


@storable
class Architecture(BaseModel, frozen=True):
    """The skeleton around `cell`, a user's `model`, a `timm` model, an adapter, or else a perceptron.

    That is a classifier. The other families, `gan` and `tarnet`, are built by their own kinds of task.
    With a `backbone`, the node of a frozen network in memory, `shape` is that of its features.
    """

    family: str = "classifier"
    shape: tuple[int, ...]
    cell: str | None = None
    widths: tuple[int, ...] = ()
    model: str | None = None
    timm: str | None = None
    backbone: str | None = None

    def accepts(self, shape: Sequence[int]) -> bool:
        """Whether `conform` can bring inputs of this shape to the architecture's own."""
        if self.backbone and len(shape) == 3:
            return shape[0] in (1, 3)
        if len(shape) == len(self.shape) == 3:
            return shape[0] == self.shape[0] or {shape[0], self.shape[0]} == {1, 3}
        return tuple(shape) == self.shape


def architecture_for(shape: Sequence[int], settings: AgentSettings, cell: str | None = None) -> Architecture:
    if settings.model or len(shape) == 1:
        widths = (ADAPTER_WIDTH,) if settings.backbone else ()
        return Architecture(shape=tuple(shape), model=settings.model, widths=widths)
    return Architecture(
        shape=skeleton_shape(shape, settings), cell=cell or str(DEFAULT_CELL), widths=settings.skeleton_widths
    )


def skeleton_shape(shape: Sequence[int], settings: AgentSettings) -> tuple[int, ...]:
    """The shape at which the skeleton works on such images."""
    channels, *sides = shape
    scale = min(settings.max_side / max(sides), math.ceil(SMALLEST_SIDE / min(sides)))
    working = [max(SMALLEST_SIDE, round(side * scale)) for side in sides]
    # Grey images get three channels too, so that their expert can go on to learn colour.
    return (3 if channels == 1 else channels, *working)


def conform(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Inputs as floats of the given shape. Bytes in images are pixels, and come out between 0 and 1."""
    if x.ndim == 2:
        return x.float()
    x = x.float() if x.is_floating_point() else x / 255
    if shape[0] == 1 != x.shape[1]:
        x = x.mean(1, keepdim=True)
    if x.shape[2:] != tuple(shape[1:]):
        x = functional.interpolate(x, tuple(shape[1:]), mode="bilinear", antialias=True)
    return x.expand(-1, shape[0], -1, -1)


def column_statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and deviation, gaps aside. A constant column has a deviation of 1."""
    mean = x.double().nanmean(0).nan_to_num()
    deviation = (x - mean).square().nanmean(0).sqrt()
    return mean.float(), torch.where(deviation > 0, deviation, 1).float()


class Network(nn.Module):
    """Maps a task's raw inputs to features. Its state holds its preprocessing.

    `front` turns images into a backbone's features. It is shared, so it is no part of the state.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, body: nn.Module | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.front: Callable[[Tensor], Tensor] = lambda x: x
        self.body = _body(architecture) if body is None else body
        statistics = (architecture.shape[0], *[1] * (len(architecture.shape) - 1))
        self.register_buffer("mean", torch.zeros(statistics))
        self.register_buffer("deviation", torch.ones(statistics))
        is_fast = not architecture.model or _runs_channels_last(self.body, architecture.shape)
        self._layout = torch.channels_last if is_fast else torch.contiguous_format
        for weight in self.body.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=self._layout)

    def standardise(self, x: Tensor) -> Tensor:
        pixels = conform(self.front(x) if x.ndim == 4 else x, self.architecture.shape)
        x = (pixels - self.mean) / self.deviation
        if self.architecture.timm:  # A benchmark's own transform may have normalised its images already.
            is_raw = (pixels - 0.5).abs().amax((1, 2, 3), keepdim=True) < RAW_PIXEL_REACH
            return torch.where(is_raw, x, pixels)
        # A column that barely varied in training would otherwise swamp the rest when it does.
        return x.nan_to_num().clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS) if x.ndim == 2 else x

    def forward(self, x: Tensor) -> Tensor:
        x = self.standardise(x)
        features: Tensor = self.body(x.contiguous(memory_format=self._layout) if x.ndim == 4 else x)
        return features.flatten(1)

    @torch.no_grad()
    def calibrate(self, x: Tensor, runtime: Runtime) -> None:
        """Fit the preprocessing to training inputs."""
        if x.ndim == 2:
            self.mean[:], self.deviation[:] = column_statistics(x.float())
            return
        sample = conform(x[:CALIBRATION_ROWS].to(self.mean.device), self.architecture.shape)
        self.mean[:], self.deviation[:] = sample.mean(), float(sample.std(correction=0)) or 1
        if isinstance(self.body, Skeleton):
            with runtime.meter.count():
                self.body.whiten(patch_covariance(self.standardise(sample)))


def pretrained_network(name: str, side: int | None = None) -> Network:
    """A timm model with its published weights and normalisation, for pixels between 0 and 1."""
    body = timm_model(name, pretrained=True, side=side)
    size = body.pretrained_cfg["input_size"]
    shape = size if body.pretrained_cfg.get("fixed_input_size") else (size[0], size[1] // 2, size[2] // 2)
    network = Network(Architecture(shape=(size[0], side, side) if side else shape, timm=name), body)
    network.mean[:], network.deviation[:] = channel_statistics(body)
    return network.eval()


def _body(architecture: Architecture) -> nn.Module:
    if architecture.model:
        return _users_body(architecture.model, architecture.shape)
    if architecture.timm:
        body: nn.Module = timm_model(architecture.timm, pretrained=False, side=architecture.shape[1])
        return body
    if architecture.cell:
        return Skeleton(
            architecture.shape[0], architecture.widths, partial(CellModule, Cell.parse(architecture.cell))
        )
    if architecture.widths:
        return Adapter(architecture.shape[0], *architecture.widths)
    width = PERCEPTRON_WIDTH
    return nn.Sequential(
        nn.Linear(architecture.shape[0], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    )


def _users_body(address: str, shape: tuple[int, ...]) -> nn.Module:
    factory = load_object(address, "model")
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(f"agent.model {address} must be a function or class that makes a new network")
    parameters = inspect.signature(factory).parameters.values()
    takes_shape = any(p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD for p in parameters)
    try:
        body = factory(shape) if takes_shape else factory()
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"agent.model {address} must take the input's shape, or no argument: {error}"
        ) from None
    if not isinstance(body, nn.Module):
        raise InputError(f"agent.model {address} returned a {type(body).__name__}, not a torch.nn.Module")
    try:
        with torch.no_grad():
            output = body.eval()(torch.zeros(2, *shape))  # This also gives lazy layers their weights.
    except (RuntimeError, ValueError, AssertionError) as error:
        raise InputError(f"agent.model {address} fails on inputs shaped {shape}: {error}") from None
    if not isinstance(output, Tensor) or output.ndim < 2:
        raise InputError(
            f"agent.model {address} must return one tensor with a row of features for each input"
        )
    return body


def _runs_channels_last(body: nn.Module, shape: tuple[int, ...]) -> bool:
    """Networks that flatten with `view` fail on channels-last tensors."""
    try:
        with torch.no_grad():
            body(torch.zeros(2, *shape[1:], shape[0]).movedim(-1, 1))
    except RuntimeError:
        return False
    return shape[0] > 1  # With one channel the layouts coincide, so the trial shows nothing.
