"""A small conditional GAN. Its modes' label embeddings are kept apart from it, as a task's head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.network import Architecture, conform
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import INFERENCE_BATCH, Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Task

NOISE, EMBEDDING, FEATURES = 32, 16, 128
UPSCALING, SLOPE = 8, 0.2
GREY_WIDTH, COLOUR_WIDTH = 16, 24


@dataclass(frozen=True, eq=False)
class Modes:
    """A row for each mode. `critic` projects an image's features to realness, `classifier` to logits."""

    generator: Tensor
    critic: Tensor
    classifier: Tensor

    @classmethod
    def new(cls, count: int) -> "Modes":
        return cls(torch.randn(count, EMBEDDING), torch.zeros(count, FEATURES), torch.zeros(count, FEATURES))

    @classmethod
    def of(cls, tasks: Sequence[TaskRecord]) -> "Modes":
        heads = [task.under("head") for task in tasks]
        return cls(**{name: torch.cat([head[name] for head in heads]) for name in heads[0]})

    def __len__(self) -> int:
        return len(self.generator)

    def __add__(self, other: "Modes") -> "Modes":
        return Modes(*map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True)))

    def mixed(self, weights: Tensor) -> "Modes":
        """A new mode for each row of weights."""
        return Modes(*(weights @ part for part in vars(self).values()))

    def to(self, device: torch.device) -> "Modes":
        return Modes(*(part.detach().to(device, copy=True) for part in vars(self).values()))


class Generator(nn.Module):
    """From a code to an image between 0 and 1. The code also sets each layer's gains and biases."""

    def __init__(self, code: int, shape: Sequence[int], width: int) -> None:
        super().__init__()
        self._shape, self._widths = shape, [4 * width, 2 * width, width]
        self._grid = [math.ceil(side / UPSCALING) for side in shape[1:]]
        self.start = nn.Linear(code, math.prod(self._grid) * 4 * width)
        self.styles = nn.Linear(code, 2 * sum(self._widths))
        nn.init.zeros_(self.styles.weight)
        nn.init.zeros_(self.styles.bias)
        sizes = pairwise([*self._widths, shape[0]])
        self.layers = nn.ModuleList(nn.ConvTranspose2d(before, after, 4, 2, 1) for before, after in sizes)

    def forward(self, code: Tensor) -> Tensor:
        maps = self.start(code).view(len(code), *self._grid, -1).permute(0, 3, 1, 2)
        styles = self.styles(code)[:, :, None, None].split([2 * width for width in self._widths], 1)
        for layer, style in zip(self.layers, styles, strict=True):
            gain, bias = style.chunk(2, 1)
            # Unlike batch norm, this keeps no statistics for a new mode to disturb.
            maps = functional.layer_norm(maps.movedim(1, 3), maps.shape[1:2]).movedim(3, 1).to(gain.dtype)
            maps = layer(functional.leaky_relu(torch.addcmul(bias, maps, 1 + gain), SLOPE))
        image: Tensor = maps[:, :, : self._shape[1], : self._shape[2]].float().sigmoid()
        return image


class Discriminator(nn.Module):
    """Gives an image's features. The last of them is its realness, whatever its mode."""

    def __init__(self, shape: Sequence[int], width: int) -> None:
        super().__init__()
        height, breadth = (-side % UPSCALING for side in shape[1:])
        self._padding = (0, breadth, 0, height)
        cells = (shape[1] + height) * (shape[2] + breadth) // UPSCALING**2
        layers: list[nn.Module] = []
        for before, after in pairwise([shape[0], width, 2 * width, 4 * width]):
            layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(SLOPE)]
        self.body = nn.Sequential(
            *layers, nn.Flatten(), nn.Linear(4 * width * cells, FEATURES), nn.LeakyReLU(SLOPE)
        )
        self.realness = nn.Linear(FEATURES, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(2 * x - 1, self._padding).contiguous(memory_format=torch.channels_last)
        features = self.body(x)
        return torch.cat([features, self.realness(features)], 1).float()


def realness(features: Tensor, critic: Tensor) -> Tensor:
    """The log odds that an image is a real one of the mode whose row of `Modes.critic` is beside it."""
    return features[:, -1] + (features[:, :-1] * critic).sum(1)


class Gan(nn.Module):
    """`bounds` holds the input values that stand for black and white."""

    bounds: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, (width,) = architecture, architecture.widths
        self.generator = Generator(NOISE + EMBEDDING, architecture.shape, width)
        self.discriminator = Discriminator(architecture.shape, width)
        self.register_buffer("bounds", torch.tensor([0.0, 1.0]))
        self.to(memory_format=torch.channels_last)

    @classmethod
    def new(cls, task: Task, settings: AgentSettings, device: torch.device) -> "Gan":
        channels, *sides = task.shape
        scale = min(1, settings.generation.max_side / max(sides))
        shape = (channels, *(max(2, round(side * scale)) for side in sides))
        width = settings.generation.width or (GREY_WIDTH if channels == 1 else COLOUR_WIDTH)
        gan = cls(Architecture(family="gan", shape=shape, widths=(width,)))
        if task.train.x.is_floating_point():
            gan.bounds[:] = torch.stack([task.train.x.min().clamp(max=0), task.train.x.max().clamp(min=1)])
        return gan.to(device)

    @classmethod
    def of(cls, expert: Expert, device: torch.device) -> "Gan":
        with owned_randomness(0):
            gan = cls(expert.architecture)
        gan.load_state_dict(expert.tensors)
        return gan.to(device)

    def pixels(self, x: Tensor) -> Tensor:
        """A task's inputs as the discriminator takes them."""
        low, high = self.bounds.unbind()
        return ((conform(x.to(low.device), self.architecture.shape) - low) / (high - low)).clamp(0, 1)

    def forward(self, noise: Tensor, embeddings: Tensor) -> Tensor:
        image: Tensor = self.generator(torch.cat([noise, embeddings], 1))
        return image

    def sample(self, embedding: Tensor, count: int, seed: int, runtime: Runtime) -> Tensor:
        """Images of one mode, from 0 to 1. A seed gives the same noise for every mode and at every moment."""
        generator = torch.Generator().manual_seed(seed)
        noise = torch.cat(
            [
                torch.randn(INFERENCE_BATCH, NOISE, generator=generator)
                for _ in range(0, count, INFERENCE_BATCH)
            ]
        )
        codes = torch.cat([noise[:count], embedding.cpu().expand(count, -1)], 1)
        return runtime.features(self.generator, codes).view(count, *self.architecture.shape)

    def as_inputs(self, images: Tensor) -> Tensor:
        """Samples on the scale of the task's own inputs."""
        low, high = self.bounds.cpu().unbind()
        return low + images * (high - low)
